"""The decorator `tool` that written source uses, with the same options as zett's."""

import re
from enum import StrEnum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_HEADING = r"(?m)^[ \t]*(Args|Arguments|Snippet|Guidelines|Returns|Raises|Examples?|Notes?):[ \t]*$"


class ToolExecutionMode(StrEnum):
    """Whether a tool may run beside the other calls of its turn."""

    PARALLEL = "parallel"
    SERIAL = "serial"


class Declared:
    """A function that is marked as a tool. Its own module may still call it directly."""

    def __init__(
        self,
        function: "Callable[..., Any]",
        *,
        name: str | None = None,
        snippet: str | None = None,
        guidelines: "str | Sequence[str] | None" = None,
        execution_mode: str = ToolExecutionMode.PARALLEL,
        deferred: bool = False,  # zett's hints for tool search, which have no meaning here
        local_tool_search: bool = False,
    ) -> None:
        self.function = function
        self.name = name or function.__name__
        self.execution_mode = ToolExecutionMode(execution_mode)
        self._snippet = snippet
        self._guidelines = [guidelines] if isinstance(guidelines, str) else guidelines

    def __call__(self, *positional: object, **named: object) -> object:
        return self.function(*positional, **named)

    def documentation(self) -> "tuple[dict[str, Any], dict[str, str]]":
        """What the docstring and the options say of the tool, and of each parameter."""
        from inspect import cleandoc

        opening, *rest = re.split(_HEADING, cleandoc(self.function.__doc__ or ""))
        sections = {heading: cleandoc(text) for heading, text in zip(rest[::2], rest[1::2], strict=True)}
        lines = self._guidelines or [
            line.strip().removeprefix("- ") for line in sections.get("Guidelines", "").splitlines()
        ]
        notes = re.findall(
            r"(?m)^(\w+)(?: *\(.*?\))?:(.*(?:\n[ \t]+.*)*)",
            sections.get("Args") or sections.get("Arguments", ""),
        )
        about = {
            "name": self.name,
            "description": " ".join(re.split(r"\n\s*\n", opening.strip())[0].split()),
            "snippet": sections.get("Snippet", "").strip() if self._snippet is None else self._snippet,
            "guidelines": [line.strip() for line in lines if line.strip()],
            "execution_mode": self.execution_mode.value,
        }
        return about, {name: " ".join(text.split()) for name, text in notes}


def tool(function: "Callable[..., Any] | None" = None, **options: "Any") -> "Any":
    if function is None:
        return lambda function: Declared(function, **options)
    if not callable(function):
        raise TypeError('@tool takes its options by name, as in @tool(name="word_count")')
    return Declared(function, **options)
