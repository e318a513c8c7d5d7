"""An agent's tools as a file, in zett's snapshot formats 1 and 2. Nothing here runs their source."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from tickover_schedules.definitions.tools import GROUPS
from tickover_store.common.files import decode, parse_json, read_json, write_atomic
from tickover_store.model.errors import Invalid

ROOT = "__init__.py"
OPERATIONS = GROUPS["toolsmith"]
_MODULE = re.compile(r"(?:[A-Za-z_]\w*/){0,3}[A-Za-z_]\w*\.py", re.ASCII)


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"{name[:80]!r} is not a tool name: use 1 to 64 letters, digits, _ and -")
    if name in OPERATIONS:
        raise ValueError(f"{name} is the name of a toolsmith operation: choose another")
    return name


def _check_filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


def _check_path(path: str) -> str:
    if path == ROOT:
        raise ValueError(f"`source` is the package's {ROOT}, so leave that out of `files`")
    if len(path) > 96 or not _MODULE.fullmatch(path):
        raise ValueError(
            "a module's path is relative, like text/split.py, with at most 4 parts and 96 characters, "
            "each part a Python identifier"
        )
    return path


def _check_version(version: object) -> object:
    if isinstance(version, bool) or version not in (1, 2):
        raise ValueError(f"this release reads formats 1 and 2, as numbers, not {str(version)[:20]!r}")
    return version


Name = Annotated[str, AfterValidator(_check_name)]
Filled = Annotated[str, AfterValidator(_check_filled)]
Modules = dict[
    Annotated[str, AfterValidator(_check_path)],
    Annotated[str, Field(max_length=200_000), AfterValidator(_check_filled)],
]


class _StrictRecord(BaseModel):
    """Refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class PythonTool(_StrictRecord):
    """A written tool that is a function."""

    name: Name
    source: Filled
    entrypoint: Filled
    """The variable that holds the decorated function."""
    description: Filled
    parameters: dict[str, JsonValue]
    guidelines: Annotated[tuple[str, ...], Field(min_length=1)]
    snippet: str = ""
    execution_mode: Literal["parallel", "serial"] = "parallel"
    files: Annotated[Modules, Field(max_length=32)] = Field(default_factory=dict)


class TextTool(_StrictRecord):
    """A written tool that is instructions for the model to read."""

    name: Name
    source: Filled
    description: Annotated[str, Field(max_length=512), AfterValidator(_check_filled)]


class ToolSnapshot(_StrictRecord):
    """The source and descriptions of an agent's tools, without credentials or history.

    Reading one runs none of its code, and the host's tools that it names need not exist.
    """

    format_version: Annotated[Literal[1, 2], BeforeValidator(_check_version)] = 1
    tools: tuple[PythonTool, ...] = ()
    text_tools: tuple[TextTool, ...] = ()
    base_tools: tuple[Name, ...] = ()
    """Names of tools that the host supplies."""
    unloaded_tools: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = Counter([*(t.name for t in self.tools), *(t.name for t in self.text_tools), *self.base_tools])
        for counts in (names, Counter(self.unloaded_tools)):
            if twice := [name for name, count in counts.items() if count > 1]:
                raise ValueError(f"the name {twice[0]} is given more than once")
        if strangers := [name for name in self.unloaded_tools if name not in names]:
            raise ValueError(f"unloaded_tools names {strangers[0]}, which is not one of its tools")
        if self.format_version == 1 and any(tool.files for tool in self.tools):
            raise ValueError("a tool has `files`, so format_version must be 2")
        return self

    def to_json(self) -> str:
        """Indented, with sorted keys, so that two snapshots compare well."""
        data = self.model_dump()
        for tool in data["tools"]:
            if not tool["files"]:
                del tool["files"]
        return json.dumps(data, ensure_ascii=False, indent=2, sort_keys=True) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        what = "The snapshot"
        return cls._parse(parse_json(text if isinstance(text, str) else decode(text, what), what), what)

    def save(self, path: str | Path) -> None:
        """Write the file all at once. If that fails, the old one is left whole."""
        write_atomic(path, self.to_json())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls._parse(read_json(path), str(path))

    @classmethod
    def _parse(cls, data: Any, what: str) -> Self:
        try:
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise Invalid(f"{what} holds half of a surrogate pair or an infinite number.") from None
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid(f"{what} is not a tool snapshot. {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """The first few faults, each with its place."""
    plain = {
        "extra_forbidden": "there is no such field",
        "missing": "it is missing",
        "model_type": "it must be a JSON object",
        "tuple_type": "it must be a list",
    }
    faults = []
    for fault in error.errors(include_input=False)[:3]:
        place = ".".join(str(part)[:100] for part in fault["loc"] if part != "[key]")
        why = plain.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place}: {why}." if place else f"{why[0].upper()}{why[1:]}.")
    return " ".join(faults)
