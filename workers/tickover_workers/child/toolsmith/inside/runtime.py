"""One request to a written tool: describe yourself, or take this call."""

import os
import re
import sys
from types import CoroutineType

from tickover_workers.child.toolsmith.inside import loading, parameters
from tickover_workers.child.toolsmith.inside.harness import Harness, TaskChannel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MESSAGE_CHARS = 5000  # more than the task keeps: it masks before it cuts
_MAY_NEED_A_LOOP = r"asyncio|\basync\b(?! def)|\bawait\b(?! harness\.call_tool\()"


def main(channel: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    line = TaskChannel(channel)
    request = line.receive()
    process = os.getpid()
    try:
        result = _serve(request, Harness(line))
        if os.getpid() == process:  # a fork that it left behind has no say
            line.ask({"result": result})
    except BaseException as error:
        if os.getpid() == process:
            line.ask(_failure(error, request["modules"]))


def _serve(request: "dict[str, Any]", harness: Harness) -> object:
    root = loading.load(request["modules"], harness)
    entrypoint, declared = loading.find(root, request["entrypoint"], request["name"])
    if request["arguments"] is None:
        about, notes = declared.documentation()
        return {**about, "entrypoint": entrypoint, "parameters": parameters.schema(declared.function, notes)}
    arguments = parameters.bind(declared.function, request["arguments"])
    result = declared.function(**arguments)
    return (
        _finish(result, "".join(request["modules"].values())) if isinstance(result, CoroutineType) else result
    )


def _finish(coroutine: "CoroutineType[Any, Any, object]", source: str) -> object:
    """Importing asyncio doubles the cost of a call, and code that only awaits the harness needs no loop."""
    if "asyncio" not in sys.modules and not re.search(_MAY_NEED_A_LOOP, source):
        try:
            coroutine.send(None)
        except StopIteration as ended:
            return ended.value
        raise RuntimeError("the tool awaited something other than the harness: import asyncio in it")
    import asyncio

    return asyncio.run(coroutine)


def _failure(error: BaseException, modules: dict[str, str]) -> dict[str, str]:
    place, frame = "", error.__traceback__
    while frame:
        if (file := frame.tb_frame.f_code.co_filename) in modules:
            place = f"{file}, line {frame.tb_lineno}"
        frame = frame.tb_next
    message = f"it called exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    return {
        "error": type(error).__name__,
        "base": next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins"),
        "message": message[:_MESSAGE_CHARS],
        "place": place,
    }
