"""What the agent tests share."""

from pathlib import Path

from tickover.testing import System
from tickover_store.model.task import Task

FILES = {"shop.py": Path(__file__).with_name("shop_tools.py").read_text()}


def work(system: System, agent: str, script, *states, text: str = "Do it.") -> Task:
    """Give the agent a task, with the model playing this script from a clean slate, and wait."""
    system.model.requests.clear()
    system.model.play(script)
    return system.wait(system.submit(agent, text), *states)


def echo(request) -> str:
    """Ends a task with the results that the model was shown."""
    return " | ".join(request.results)


def effects(system: System, task: Task) -> list[list[str]]:
    """What the shop's tools did for this task, each with the key that it saw."""
    path = system.folder / f"{task.id}.effects"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def release(system: System, task: Task) -> None:
    system.write(f"{task.id}.go", "")
