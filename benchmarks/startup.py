"""How long `tickover tasks` takes from start to exit, beside importing the two libraries that it needs."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import parser, report
from tickover.testing import System
from tickover_store.redis import embedded

BASELINE = [sys.executable, "-c", "import redis, pydantic"]
TASKS = [str(Path(sys.executable).with_name("tickover")), "tasks"]


def milliseconds(system: System, command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=system.folder, env=system.env, capture_output=True, check=True)
    return (time.perf_counter() - start) * 1000


def compare(system: System, what: str, rounds: int) -> None:
    milliseconds(system, TASKS)  # fills the caches of byte code and of the disk
    pairs = [(milliseconds(system, BASELINE), milliseconds(system, TASKS)) for _ in range(rounds)]
    report('python -c "import redis, pydantic"', [baseline for baseline, _ in pairs], "ms")
    report(f"tickover tasks, {what}", [ours for _, ours in pairs], "ms")
    report("their ratio", [ours / baseline for baseline, ours in pairs], "times", under=4)


def measure(quick: bool) -> None:
    rounds = 3 if quick else 21
    with System('[agents.ops]\ninstructions = "Work."', roles=(), embedded=True) as system:
        for number in range(50):
            system.submit("ops", f"Task {number}")
        compare(system, "with the store running", rounds)
        embedded.release(system.folder / ".tickover")
        compare(system, "starting the embedded store", rounds)


if __name__ == "__main__":
    measure(parser(__doc__).parse_args().quick)
