"""With a model that takes one second, how much more do four workers finish than one?"""

import time

from benchmarks.harness import parser, report
from tickover.testing import Answer, System

SLOTS = 8
FILE = '[agents.ops]\ninstructions = "Work."\nconcurrency = 1000\n'


def tasks_a_second(workers: int, waves: int) -> float:
    """Each slot gets the same number of tasks, timed from the first submission to the last result."""
    model = Answer("OK", delay=1)
    roles = ["beat", "projector", *["worker"] * workers]
    with System(FILE, model=model, roles=roles, concurrency=SLOTS, embedded=True) as system:
        for task in [system.submit("ops", "Warm up") for _ in range(workers * SLOTS)]:
            system.wait(task)
        began = time.time()
        submitted = [system.submit("ops", "Work") for _ in range(workers * SLOTS * waves)]
        finished = [system.wait(task, "done", timeout=600).finished for task in submitted]
    return len(finished) / (max(filter(None, finished)).timestamp() - began)


def main() -> None:
    rounds, waves = (1, 2) if parser(__doc__).parse_args().quick else (3, 15)
    rates = [(tasks_a_second(1, waves), tasks_a_second(4, waves)) for _ in range(rounds)]
    report(f"One worker with {SLOTS} slots", [one for one, _ in rates], "tasks/s")
    report(f"Four workers with {SLOTS} slots each", [four for _, four in rates], "tasks/s")
    report("Four workers against one", [four / one for one, four in rates], "times", at_least=3.6)


if __name__ == "__main__":
    main()
