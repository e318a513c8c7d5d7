"""Calls of written tools, the calls that they make in turn, and the measuring of both."""

import itertools
import time
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from tickover_store.model.errors import Refused, StoreUnavailable
from tickover_store.model.tools import CallRecord, CallStatus
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.sandboxing import SandboxAccess
from tickover_workers.child.tools.tool import Call, Suspend, Tool, ToolError
from tickover_workers.child.toolsmith import pages, records, sandboxed
from tickover_workers.child.toolsmith.sandboxed import WrittenToolError
from tickover_workers.child.toolsmith.snapshot import OPERATIONS, PythonTool
from tickover_workers.protocol.tools import RecordToolCall

DEPTH = 32
_STATUSES: dict[str, CallStatus] = {"Rejection": "rejected", "Misfit": "rejected", "Stopped": "cancelled"}


class Rejection(ToolError):
    """The call was turned away before the tool ran."""


class _CallingTool(NamedTuple):
    """The written tool on whose behalf a nested call is made."""

    name: str
    depth: int
    deadline: float


_caller: ContextVar[_CallingTool | None] = ContextVar("caller", default=None)


class _Registry(Protocol):
    """What a call needs to know of the `ToolRegistry` that it belongs to."""

    context: ToolContext

    def refresh(self) -> None: ...
    def knows(self, name: str) -> bool: ...
    def status(self, name: str) -> records.Status: ...
    def origin(self, name: str) -> str: ...


class WrittenToolCaller:
    """Runs written tools in the sandbox, and serves the calls that they make."""

    def __init__(self, registry: _Registry) -> None:
        self._registry = registry
        self._context = registry.context
        self._sandbox = SandboxAccess(registry.context)

    def describe(self, modules: dict[str, str], name: str | None, entrypoint: str | None) -> JsonValue:
        def refuse(name: str, arguments: object) -> JsonValue:
            raise WrittenToolError("Tools cannot be called while the source is being loaded.", "Refused")

        found = sandboxed.run(
            self._sandbox.policy, modules, name=name, entrypoint=entrypoint, arguments=None, nested=refuse
        )
        return self._context.toolbox.mask(found)  # a default may have been read from the environment

    def run(self, tool: PythonTool, call: Call) -> JsonValue:
        """Nested calls share the time limit of the outermost."""
        numbers = itertools.count(1)
        try:
            policy, outer = self._sandbox.policy, _caller.get()
            deadline = outer.deadline if outer else time.monotonic() + policy.limits.time
            if outer:
                left = max(0.0, round(deadline - time.monotonic(), 2))
                policy = replace(policy, limits=replace(policy.limits, time=left))
            token = _caller.set(_CallingTool(tool.name, outer.depth + 1 if outer else 1, deadline))
            try:
                return sandboxed.run(
                    policy,
                    records.modules(tool),
                    name=tool.name,
                    entrypoint=tool.entrypoint,
                    arguments=call.arguments,
                    nested=lambda name, arguments: self._nested(
                        name, arguments, f"{call.key}.{next(numbers)}"
                    ),
                )
            finally:
                _caller.reset(token)
        except Refused as error:
            raise Rejection(str(error)) from None

    def measured(self, tool: Tool) -> Tool:
        def run(call: Call) -> JsonValue:
            started = time.monotonic()
            try:
                result = tool.run(call)
            except Suspend:
                raise
            except Exception as error:
                self._note(tool.name, call, started, error=error)
                raise
            self._note(tool.name, call, started, output_chars=pages.size(result))
            return result

        return replace(tool, run=run)

    def cleared(self, name: str, arguments: dict[str, JsonValue]) -> tuple[Tool, dict[str, JsonValue]]:
        """For a call that does not come from the model: the tool, and the arguments to run it with."""
        registry, toolbox = self._registry, self._context.toolbox
        if name not in toolbox:
            registry.refresh()
        status = registry.status(name)
        if status in ("unloaded", "missing"):
            raise ToolError(f"{name} is {status}, so it cannot be called.")
        if (tool := toolbox.get(name)) and status == "loaded" and registry.origin(name) == "python":
            return tool, arguments  # its own annotations coerce and check them
        return toolbox.check(name, arguments)

    def _nested(self, name: str, arguments: dict[str, JsonValue], key: str) -> JsonValue:
        toolbox = self._context.toolbox
        try:
            self._check_nestable(name)
            tool, checked = self.cleared(name, arguments)
        except ToolError as error:
            if self._registry.knows(name):
                self._note(name, Call(arguments, key), time.monotonic(), error=Rejection(error))
            raise WrittenToolError(str(error), "Refused") from None
        try:
            return toolbox.mask(toolbox.run(tool, Call(checked, key)))
        except (WrittenToolError, StoreUnavailable):
            raise
        except Exception as error:
            base = next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
            raise WrittenToolError(str(toolbox.mask(str(error))), type(error).__name__, base=base) from None

    def _check_nestable(self, name: str) -> None:
        if name in OPERATIONS:
            raise ToolError(f"Only the model can call {name}, directly.")
        self._context.toolbox.check_nestable(name)
        if (caller := _caller.get()) and caller.depth >= DEPTH:
            raise ToolError(f"Calls are nested {DEPTH} deep, which is the limit.")

    def _note(
        self, name: str, call: Call, started: float, *, output_chars: int = 0, error: Exception | None = None
    ) -> None:
        caller, mask = _caller.get(), self._context.toolbox.mask
        kind = error.kind if isinstance(error, WrittenToolError) else type(error).__name__
        measured = CallRecord(
            name=name,
            call_id=call.key,
            status=_STATUSES.get(kind, "failed") if error else "completed",
            duration_ms=round((time.monotonic() - started) * 1000, 3),
            input_chars=pages.size(call.arguments),
            output_chars=output_chars,
            caller_tool_name=caller.name if caller else None,
            error_type=str(mask(kind)) if error else None,
        )
        self._context.worker.tell(RecordToolCall(measured, mask(str(error)) if error else None))
