"""Reading files as people really save them, and writing them so that a failure leaves the old one whole."""

import codecs
import json
import math
import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tickover_store.model import limits
from tickover_store.model.errors import Invalid, LimitExceeded

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_RESAVE = "Save it as UTF-8."


def read_text(path: str | Path, *, lenient: bool = False) -> str:
    """A user's text file, with plain line ends. Raises Invalid, naming the cause, if it cannot be read.

    `lenient` keeps bytes that are not UTF-8 as surrogates, for formats where they may be in a comment.
    The caller passes whatever it does use to `check_decoded`.
    """
    data = read_bytes(path, limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise Invalid(f"{path} is larger than the limit of {limits.FILE_BYTES >> 20} MiB for a file.")
    return _plain_lines(decode(data, str(path), lenient=lenient)).removesuffix("\x1a")


def read_start(path: str | Path) -> str:
    """The first 64 KiB as text, however large or damaged the file is."""
    data = read_bytes(path, 64 << 10)
    return data.decode(_encoding(data), "replace").lstrip("\ufeff")


def read_bytes(path: str | Path, size: int) -> bytes:
    """At most that many. Raises Invalid, naming the cause, if the file cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None


def _plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, what: str, *, lenient: bool = False) -> str:
    """Text from UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict").lstrip("\ufeff")
    except UnicodeDecodeError:
        raise Invalid(f"{what} is cut short or damaged: it is not valid {encoding}. {_RESAVE}") from None
    if "\0" in text:
        raise Invalid(f"{what} holds NUL bytes, so it is not text. {_RESAVE}")
    if not lenient:
        check_decoded(text, what)
    return text


def check_decoded(text: str, what: str, *, line: int = 1) -> None:
    """Refuse bytes of a legacy code page. They do not say which, and a wrong guess would go unnoticed."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        line += _plain_lines(text[: error.start]).count("\n")
        raise Invalid(
            f"{what}, line {line}: the byte 0x{ord(text[error.start]) & 0xFF:02X} is not UTF-8. "
            f"It has a legacy encoding, such as Windows-1252 or Latin-1, and does not say which. {_RESAVE}"
        ) from None


def _encoding(data: bytes) -> str:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    # Our formats start with ASCII, so the zero bytes around it give a wide encoding away.
    shape = "".join("x" if byte else "0" for byte in data[:4])
    wide = {"x000": "utf-32-le", "000x": "utf-32-be", "x0x0": "utf-16-le", "0x0x": "utf-16-be"}
    return wide.get(shape, "utf-8")


def unfenced(text: str) -> str:
    """Without the Markdown code fence that comes along when a whole file is copied from a chat or a page."""
    opening, rest = re.match(r"(\s*+)```\w*+[ \t]*+(?=\n)", text), text.rstrip()
    if opening and rest.endswith("\n```"):
        return opening[1] + rest[opening.end() : -3]
    return text


def read_json(path: str | Path) -> Any:
    return parse_json(unfenced(read_text(path)), str(path))


def parse_json(text: str, what: str) -> Any:
    """Strict JSON within the limits on size and nesting. `what` names the text in errors."""
    if len(text) > limits.FILE_BYTES:
        raise Invalid(f"{what} is larger than the limit of {limits.FILE_BYTES >> 20} MiB.")
    if not text.strip():
        raise Invalid(f"{what} is empty; it should hold JSON.")
    try:
        value = json.loads(
            text.lstrip("\ufeff"), parse_float=_finite, parse_constant=_finite, object_pairs_hook=_table
        )
    except json.JSONDecodeError as error:
        curly = text[error.pos : error.pos + 1] in tuple("\u201c\u201d\u201e\u2018\u2019")
        why = 'curly quotes must be straight ones (")' if curly else error.msg
        raise Invalid(f"{what}, line {error.lineno}, column {error.colno}: not valid JSON: {why}.") from None
    except RecursionError:
        raise too_deep(what) from None
    except Invalid as error:
        raise Invalid(f"{what} {error}") from None
    except ValueError:
        raise Invalid(f"{what} holds a number that is too large.") from None
    check_depth(value, what)
    return value


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise Invalid(f"holds {digits[:20]}, which is too large or not a number. Use a plain number or null.")
    return number


def _table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise Invalid(f"gives the key {key[:80]!r} two values in one object. Keep one.")
        found[key] = value
    return found


def too_deep(what: str) -> Invalid:
    return Invalid(f"{what} is nested deeper than the limit of {limits.NESTING} levels. Flatten it.")


def check_depth(value: object, what: str) -> None:
    try:
        limits.check_nesting(what, value)
    except LimitExceeded:
        raise too_deep(what) from None


@contextmanager
def replacing(path: str | Path, *, mode: int | None = None) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once it is whole and on disk.

    Without `mode` it keeps the old file's permissions. A link is followed, not replaced. Raises OSError.
    """
    target = Path(os.path.realpath(path))
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device cannot be replaced, and a folder fails here with the right error.
        with Path(path).open("wb") as stream:
            yield stream
        return
    if mode is None and target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if mode is not None:
                draft.chmod(mode)
            yield file
            file.flush()
            os.fsync(descriptor)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def make_folders(folder: Path, mode: int = 0o777) -> None:
    """Make a folder and any above it, so that they outlast a power cut. Raises OSError."""
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomic(path: str | Path, content: str | bytes, *, mode: int | None = None) -> None:
    """Replace a file all at once. Raises Invalid, naming the cause, if it cannot be written."""
    data = content.encode() if isinstance(content, str) else content
    try:
        with replacing(path, mode=mode) as file:
            file.write(data)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from None
