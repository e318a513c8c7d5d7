"""The operations that change an agent's tools. Each is all or nothing, and safe to repeat."""

import ast
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from tickover_store.model.tools import ToolChange
from tickover_workers.child.tools.tool import Call, ToolError
from tickover_workers.child.toolsmith import records
from tickover_workers.child.toolsmith.records import Written
from tickover_workers.child.toolsmith.registry import RESERVED, ToolRegistry
from tickover_workers.child.toolsmith.sandboxed import WrittenToolError
from tickover_workers.child.toolsmith.snapshot import PythonTool, TextTool, explain

Outcome = dict[str, str]
_Tool = TypeVar("_Tool", PythonTool, TextTool)


class ToolEditor:
    """The toolsmith's operations that change tools. Their docstrings are what the model reads."""

    def __init__(self, registry: ToolRegistry) -> None:
        self._registry = registry

    def operations(self) -> list[Callable[..., Outcome]]:
        return [self.create_tool, self.update_tool, self.unload_tool, self.load_tool]

    def create_tool(
        self,
        call: Call,
        source: str,
        name: str | None = None,
        kind: Literal["python", "text"] = "python",
        files: dict[str, str] | None = None,
        description: str | None = None,
        entrypoint: str | None = None,
    ) -> Outcome:
        '''Write a tool for yourself. You can call it from your next turn, and in every later task.

        A Python tool is one function with annotated parameters and a docstring:

        @tool
        def word_count(text: str) -> int:
            """Count the words in a text."""
            return len(text.split())

        `tool` and `harness` need no import. Call another tool with harness.call_tool_sync("name", arg=1),
        or `await harness.call_tool(...)` in an async function. Each call runs afresh in a sandbox, in your
        workspace, so keep any state in files there. A text tool is Markdown instructions to read later.

        Args:
            source: Python, or Markdown for a text tool.
            name: The tool's name. For Python it must be the function's.
            files: More modules by path, such as "parse.py", for `source` to import relatively.
            description: When to use it. A text tool needs one.
            entrypoint: Which variable holds the tool, if the source declares several.
        '''
        if done := self._done(call):
            return done
        self._check_free(name)
        if kind == "text":
            tool: Written = _text_tool(name, source, description, files or entrypoint)
        else:
            tool = self._described(_draft(name, source, files or {}), name, entrypoint, description)
            self._check_free(tool.name)
        return self._keep(tool, call, loaded=True, follows=0)

    def update_tool(
        self,
        call: Call,
        name: str,
        source: str | None = None,
        files: dict[str, str] | None = None,
        remove: list[str] | None = None,
        description: str | None = None,
        entrypoint: str | None = None,
    ) -> Outcome:
        """Change a tool that you wrote. What you leave out stays, and on an error nothing changes.

        Args:
            source: The whole new source.
            files: Modules to add or replace, by path.
            remove: Paths of modules to delete.
        """
        if done := self._done(call):
            return done
        entry, old = self._registry.read(name)
        if source is None and not (files or remove or description or entrypoint):
            raise ToolError("Nothing would change. Give `source`, `files`, `remove` or `description`.")
        source = old.source if source is None else source
        if isinstance(old, TextTool):
            tool: Written = _text_tool(
                name, source, description or old.description, files or remove or entrypoint
            )
            return self._keep(tool, call, loaded=entry.loaded, follows=entry.version)
        if unknown := [path for path in remove or () if path not in old.files]:
            raise ToolError(f"{name} has no module {unknown[0]!r} to remove. inspect_tool lists them.")
        kept = {path: text for path, text in old.files.items() if path not in (remove or ())}
        draft = _draft(name, source, kept | (files or {}))
        if entry.loaded:
            tool = self._described(
                draft, name, entrypoint or _still_there(old, source), description, old.description
            )
        else:  # unloaded source never runs, so it is described when it is loaded
            _check_syntax(draft)
            given = {
                "entrypoint": entrypoint or old.entrypoint,
                "description": description or old.description,
            }
            tool = _valid(PythonTool, **{**dict(old), "source": source, "files": draft.files, **given})
        return self._keep(tool, call, loaded=entry.loaded, follows=entry.version)

    def unload_tool(self, call: Call, name: str) -> Outcome:
        """Make a tool uncallable, also by other tools. Its source is kept."""
        if done := self._done(call):
            return done
        self._registry.status(name)
        if entry := self._registry.entries.get(name):
            return self._save(ToolChange(name=name, loaded=False, follows=entry.version), call)
        return self._save(records.change(name, loaded=False, follows=0), call)

    def load_tool(self, call: Call, name: str) -> Outcome:
        """Make an unloaded tool callable again."""
        if done := self._done(call):
            return done
        registry = self._registry
        origin, status = registry.origin(name), registry.status(name)
        if origin == "base" and name not in registry.base:
            raise ToolError(f"{name} cannot be loaded, because the host does not supply it to this agent.")
        if status == "unavailable":
            raise ToolError(f"{name} cannot be loaded, because the host supplies a tool of that name.")
        if status == "loaded":
            return {"name": name, "status": status}
        if origin != "base":
            entry, tool = registry.read(name)
            if isinstance(tool, PythonTool):
                tool = self._described(tool, name, _still_there(tool, tool.source), None, tool.description)
            return self._keep(tool, call, loaded=True, follows=entry.version)
        return self._save(ToolChange(name=name, loaded=True, follows=registry.entries[name].version), call)

    def _done(self, call: Call) -> Outcome | None:
        """The outcome, if an attempt that was cut off has made this change already."""
        self._registry.refresh()
        for entry in self._registry.entries.values():
            if call.key in entry.keys:
                return {"name": entry.name, "status": self._registry.status(entry.name)}
        return None

    def _check_free(self, name: str | None) -> None:
        if name is not None and (self._registry.knows(name) or name in RESERVED):
            raise ToolError(f"A tool named {name} exists already. Use update_tool, or choose another name.")

    def _described(
        self, draft: PythonTool, name: str | None, entrypoint: str | None, given: str | None, former: str = ""
    ) -> PythonTool:
        try:
            found = self._registry.calls.describe(records.modules(draft), name, entrypoint)
        except WrittenToolError as error:
            raise ToolError(f"The source could not be loaded, so nothing changed. {error}") from None
        about = found if isinstance(found, dict) else {}
        if name is not None and about.get("name") != name:
            raise ToolError(f"The source declares {about.get('name')}, not {name}. Name the function {name}.")
        description = given or about.get("description") or former
        if not description:
            raise ToolError("The function needs a docstring that says what it does.")
        told = {"description": description, "guidelines": about.get("guidelines") or [description]}
        return _valid(PythonTool, **{**about, **told, "source": draft.source, "files": draft.files})

    def _keep(self, tool: Written, call: Call, *, loaded: bool, follows: int) -> Outcome:
        fields = tool.model_dump(mode="json")
        if self._registry.context.toolbox.mask(fields) != fields:
            raise ToolError("The source holds a secret. Read it from os.environ when the tool runs.")
        return self._save(records.change(tool, loaded=loaded, follows=follows), call)

    def _save(self, change: ToolChange, call: Call) -> Outcome:
        self._registry.save(change, call.key)
        return {"name": change.name, "status": self._registry.status(change.name)}


def _valid(kind: type[_Tool], /, **fields: Any) -> _Tool:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise ToolError(explain(error)) from None


def _draft(name: str | None, source: str, files: dict[str, str]) -> PythonTool:
    """A stand-in, so that the name and the paths are checked before anything runs."""
    unknown = {"entrypoint": "-", "description": "-", "parameters": {}, "guidelines": ["-"]}
    return _valid(PythonTool, name="-" if name is None else name, source=source, files=files, **unknown)


def _text_tool(name: str | None, source: str, description: str | None, python_only: object) -> TextTool:
    if name is None or description is None or python_only:
        raise ToolError("A text tool takes `name`, `source` and `description`, and nothing else.")
    return _valid(TextTool, name=name, source=source, description=description)


def _still_there(old: PythonTool, source: str) -> str | None:
    """The variable to look in first, which matters only where the tool's name does not tell."""
    return old.entrypoint if old.entrypoint != old.name and old.entrypoint in source else None


def _check_syntax(tool: PythonTool) -> None:
    for path, text in records.modules(tool).items():
        try:
            ast.parse(text, path)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ToolError(f"The source is not valid Python, so nothing changed. {error}") from None
