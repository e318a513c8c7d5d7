"""The .env file beside tickover.toml."""

import io
import os
import re
from collections.abc import MutableMapping
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from tickover_store.common import files
from tickover_store.model.errors import Invalid

_CURLY_VALUE = re.compile(
    r"^(?P<key>[^=#\n]*+=[ \t]*+)"
    r"(?:[\u201c\u201d\u201e](?P<double>[^\u201c\u201d\"\n]*+)[\u201c\u201d]"
    r"|\u2018(?P<single>[^\u2019'\n]*+)\u2019)",
    re.MULTILINE,
)


def load_env(path: Path, environment: MutableMapping[str, str]) -> None:
    """Add the file's variables to the environment. One that is already set there wins."""
    if path.exists() and not path.is_dir():  # a folder of this name is somebody's virtual environment
        for name, value in read_env(path).items():
            environment.setdefault(name, value)


def read_env(path: Path) -> dict[str, str]:
    text = _CURLY_VALUE.sub(_straighten, files.read_text(path, lenient=True))
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string
        line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        name = (binding.key or "").strip("\ufeff\u200b")
        if binding.error or (binding.value is not None and not re.fullmatch(r"[\w.-]+", name)):
            raise Invalid(f"{path}, line {line}: write it as NAME=value, and close any quotes.")
        if binding.value is None:
            continue
        files.check_decoded(name + binding.value, str(path), line=line)
        value = binding.value
        if "${" in value and not re.match(r"[^=]*=\s*'", written):
            known = values | dict(os.environ)
            value = "".join(part.resolve(known) for part in parse_variables(value))
        if len(value) > 100_000:  # Linux starts no program whose environment has a longer one
            raise Invalid(f"{path}, line {line}: the value is longer than the limit of 100,000 characters.")
        values[name.upper() if name.upper().startswith("TICKOVER_") else name] = value
    return values


def _straighten(match: re.Match[str]) -> str:
    value = f"'{match['single']}'" if match["double"] is None else f'"{match["double"]}"'
    return match["key"] + value
