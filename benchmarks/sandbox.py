"""What the sandbox adds to a tool call, through a real worker and the durable store.

Each figure is the time from one model request to the next with that call in between, less the median
for an operator's Python tool that does nothing.
"""

import statistics
import uuid
from itertools import pairwise

from benchmarks.harness import parser, report
from tickover.testing import System, ToolUse, by_turn

SETUPS = {
    "bubblewrap": 'sandbox = "bubblewrap"',
    "landlock": 'sandbox = "landlock"',
    "bubblewrap-net": 'sandbox = "bubblewrap"\nnetwork = true',
    "landlock-net": 'sandbox = "landlock"\nnetwork = true',
}
SOURCES = (
    '@tool\ndef plain(n: int) -> int:\n    "Echo."\n    return n',
    '@tool\nasync def awaited(n: int) -> int:\n    "Echo."\n    return n',
    'from datetime import date\n@tool\ndef typed(day: date) -> int:\n    "Parse."\n    return day.day',
    "from pydantic import BaseModel\nclass Item(BaseModel):\n    n: int\n"
    '@tool\ndef modelled(item: Item) -> int:\n    "Parse."\n    return item.n',
)
CALLS = {
    "shell": ToolUse("shell", {"command": "true"}),
    "written tool": ToolUse("plain", {"n": 1}),
    "async written tool": ToolUse("awaited", {"n": 1}),
    "written tool that takes a date": ToolUse("typed", {"day": "2030-01-02"}),
    "written tool that imports pydantic": ToolUse("modelled", {"item": {"n": 1}}),
}


def turns(system: System, agent: str, calls: list[ToolUse]) -> list[float]:
    """The milliseconds that each call's turn took."""
    marker = uuid.uuid4().hex
    system.model.play(by_turn(*calls, "done"), when=marker)
    system.wait(system.submit(agent, marker), timeout=300)
    requests = system.model.seen(marker)
    if len(requests) <= len(calls) or any(result.startswith("Error") for result in requests[-1].results):
        raise RuntimeError(f"{agent}: {requests[-1].results[-1:]}")
    return [(after.time - before.time) * 1000 for before, after in pairwise(requests)]


def main() -> None:
    tasks, calls = (1, 4) if parser(__doc__).parse_args().quick else (5, 10)
    tools = 'instructions = "Work."\ntools = ["shell", "toolsmith", "idle:nothing"]'
    config = "".join(f"[agents.{name}]\n{tools}\n{settings}\n" for name, settings in SETUPS.items())
    files = {"idle.py": "def nothing() -> int:\n    return 0\n"}
    with System(config, files=files, roles=["worker"], embedded=True) as system:
        for name in SETUPS:
            try:
                turns(system, name, [ToolUse("create_tool", {"source": source}) for source in SOURCES])
            except RuntimeError as error:
                print(error)
                continue
            base = statistics.median(turns(system, name, [ToolUse("nothing", {})] * 2 * calls))
            for what, call in CALLS.items():
                runs = [[ms - base for ms in turns(system, name, [call] * calls)] for _ in range(tasks)]
                report(f"{name}: {what}", [ms for run in runs for ms in run], "ms", under=100)
                if what == "shell":
                    report(f"{name}: an attempt's first call", [run[0] for run in runs], "ms", under=100)


if __name__ == "__main__":
    main()
