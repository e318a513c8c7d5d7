"""What the tests of the three rules share."""

from tickover.testing import wait_until
from tickover_store.admin import health

POISON = "forbidden-words"


def agents(*names, settings=""):
    levels = "hour.enabled = false\nday.enabled = false"
    return "".join(f'[agents.{name}]\ninstructions = "Work."\n{levels}\n{settings}\n' for name in names)


def named(store, kind, agents=None):
    """The texts of the problems of this kind."""
    return [problem.text for problem in health.status(store, agents).details if problem.kind == kind]


def wait_named(store, kind, agents=None):
    return wait_until(lambda: " ".join(named(store, kind, agents)), f"status to name {kind}")


def finish_all(system, agent, count, text="Job"):
    tasks = [system.submit(agent, f"{text} {number}.") for number in range(count)]
    return [system.wait(task) for task in tasks]
