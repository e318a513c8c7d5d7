"""How commands speak. Results go to standard output, and remarks and errors to standard error.

Whatever passes through here is shown as text: escape codes are made visible and markup is never read.
"""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TextIO, TypeVar

from rich.cells import cell_len, set_cell_size

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_STATE_STYLES = {
    "done": "green",
    "failed": "red",
    "cancelled": "dim",
    "running": "cyan",
    "waiting": "yellow",
    "scheduled": "blue",
}
_LEAST_WIDTH = 16
_Item = TypeVar("_Item")


class Styled(NamedTuple):
    """Text with a style: bold, dim or a colour. It is plain where there is no terminal."""

    text: object
    style: str


def safe(text: object) -> str:
    """Text that cannot steer a terminal. Line ends and tabs stay."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def _paint(part: object, stream: TextIO) -> str:
    if not isinstance(part, Styled):
        return safe(part)
    plain = not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if plain or part.style not in _CODES:
        return safe(part.text)
    return f"\x1b[{_CODES[part.style]}m{safe(part.text)}\x1b[0m"


def line(*parts: object, end: str = "\n") -> None:
    """Print the parts, joined by spaces."""
    print(*(_paint(part, sys.stdout) for part in parts), end=end, flush=True)


def remark(text: object) -> None:
    """Tell the person something that is not the result."""
    print(_paint(text if isinstance(text, Styled) else Styled(text, "dim"), sys.stderr), file=sys.stderr)


def error(text: str) -> None:
    print(_paint(Styled("error:", "red"), sys.stderr), safe(text), file=sys.stderr)


def emit(value: object) -> None:
    """Print one line of JSON. Pydantic models, dataclasses and datetimes may be anywhere in `value`."""
    from pydantic_core import to_jsonable_python  # noqa: PLC0415 (18 ms, which `--help` need not pay)

    text = json.dumps(value, default=to_jsonable_python)
    if "NaN" in text or "Infinity" in text:  # JSON has no such numbers, so they become strings
        text = json.dumps(json.loads(text, parse_constant=str))
    print(text, flush=True)


def result(value: object, as_json: bool, *parts: object) -> None:
    """One object for a script, or one line for a person."""
    if as_json:
        emit(value)
    else:
        line(*parts)


def listing(
    items: Iterable[_Item], as_json: bool, columns: Mapping[str, Callable[[_Item], object]], *, empty: str
) -> None:
    """One object per line for a script, or a table with a cell from each of `columns` for a person."""
    if as_json:
        for item in items:
            emit(item)
    elif rows := [[cell(item) for cell in columns.values()] for item in items]:
        table(list(columns), rows)
    else:
        remark(empty)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line to a row.

    A header that starts with ">" aligns its column to the right. One that ends with "~" marks prose, which
    is cut to fit; the other columns, ids among them, never are. A column with nothing in it is left out.
    """
    titles = [Styled(header.strip(">~").upper(), "dim") for header in headers]
    body = [[_cell(value) for value in row] for row in rows]
    used = [n for n in range(len(headers)) if any(row[n].text for row in body)]
    widths = {n: max(cell_len(str(row[n].text)) for row in [titles, *body]) for n in used}
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    prose = [n for n in used if headers[n].endswith("~")]
    for _ in range(sum(widths.values()) + 2 * (len(used) - 1) - room if prose else 0):
        widest = max(prose, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _LEAST_WIDTH
    for row in [titles, *body]:
        cells = []
        for n in used:
            text = str(row[n].text)
            if cell_len(text) > widths[n]:
                text = set_cell_size(text, widths[n] - 3) + "..."
            painted, gap = _paint(Styled(text, row[n].style), sys.stdout), " " * (widths[n] - cell_len(text))
            cells.append(gap + painted if headers[n].startswith(">") else painted + gap)
        print("  ".join(cells).rstrip())


def _cell(value: object) -> Styled:
    text, style = value if isinstance(value, Styled) else (value, "")
    return Styled(brief(text, 1000), style)


def fields(pairs: Mapping[str, object]) -> None:
    """Labelled values, one under another. Those that are None or empty are left out."""
    shown = {label: value for label, value in pairs.items() if value is not None and value != ""}
    width = max(map(len, shown), default=0)
    for label, value in shown.items():
        hanging(Styled(label.ljust(width + 1), "dim"), value)


def hanging(label: Styled, value: object) -> None:
    """A label, and beside it text whose lines all start in one column. A terminal gets it wrapped."""
    text, style = value if isinstance(value, Styled) else (value, "")
    indent = len(str(label.text)) + 1
    lines = safe(as_text(text)).split("\n")
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns - indent, _LEAST_WIDTH)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [piece for whole in lines for piece in wrapper.wrap(whole) or [""]]
    line(label, Styled(("\n" + " " * indent).join(lines), style))


def as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def brief(value: object, length: int = 200) -> str:
    """The start of a value, on one line."""
    text = as_text(value)
    short = safe(" ".join(text[: length * 4].split()))
    return short if len(short) <= length and len(text) <= length * 4 else f"{short[: length - 3]}..."


def state(name: str) -> Styled:
    return Styled(name, _STATE_STYLES.get(name, ""))
