"""What a docstring says of a function and of each parameter, in the Google, NumPy or Sphinx style."""

import ast
import re
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from griffe import DocstringSection

_PARAMETERS = ("parameters", "other parameters")
# griffe wants a blank line above a heading and none below it, and people write neither with care.
_HEADING = re.compile(
    r"\n*^((?:Keyword )?(?:Args|Arguments)|Param(?:eter)?s|Returns|Yields|Raises):\s*\n(?=[ \t])",
    re.MULTILINE,
)
_STYLES: dict[Any, dict[str, bool]] = {
    "google": {"returns_multiple_items": False, "returns_named_value": False},
    "numpy": {},
    "sphinx": {},
}


def warm(*modules: str) -> None:
    """Read the docstrings of these modules of the project in the fork server, without running them."""
    for module in modules:
        with suppress(OSError, SyntaxError, ValueError):  # a task reads what is elsewhere or unreadable
            tree = ast.parse(Path(*module.split(".")).with_suffix(".py").read_bytes())
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    split(ast.get_docstring(node) or "")


@cache
def split(docstring: str) -> tuple[str, dict[str, str]]:
    """The docstring without its parameters, and what it says of each."""
    if "\n" not in docstring and not docstring.startswith(":"):
        return docstring, {}
    import griffe  # noqa: PLC0415 (slow to import, and only a model's request needs it)

    spaced = griffe.Docstring("\n" + _HEADING.sub(r"\n\n\1:\n", docstring))
    for style, options in _STYLES.items():
        sections = griffe.parse(spaced, style, warnings=False, **options)
        notes = {
            parameter.name: " ".join(parameter.description.split())
            for section in sections
            if section.kind.value in _PARAMETERS
            for parameter in section.value
        }
        if notes:
            rest = (_as_text(section) for section in sections if section.kind.value not in _PARAMETERS)
            return "\n\n".join(filter(None, rest)), notes
    return docstring, {}


def _as_text(section: "DocstringSection") -> str:
    kind, value = section.kind.value, section.value
    if kind == "text":
        return str(value).strip()
    if kind == "examples":
        lines = [text for _, text in value]
    elif isinstance(value, list):
        lines = [_entry(each) for each in value]
    else:
        lines = [value.description]
    return f"{section.title or kind.capitalize()}:\n" + textwrap.indent("\n".join(lines), "    ")


def _entry(element: Any) -> str:
    """One value that is returned, or one exception that is raised."""
    parts = (getattr(element, "name", None), element.annotation, element.description)
    return ": ".join(str(part) for part in parts if part)
