"""Function nodes for the flow tests, and ways to watch a flow's steps."""

from collections import Counter

from tickover.testing.waiting import wait_until
from tickover_store.tasks import records

# Each input names a trail: a file to which every function appends its name when it runs.
CODE = """
import asyncio, os, time, tickover
from pathlib import Path

def mark(input, name):
    with open(f"{input['trail']}.trail", "a") as file:
        file.write(name + "\\n")
    return name

def first(input, nodes):
    return mark(input, "first")

async def second(input, nodes):
    return mark(input, "second")

def last(input, nodes):
    mark(input, "last")
    return nodes

def fragile(input, nodes):
    mark(input, "fragile")
    mark({"trail": f"{input['trail']}-keys"}, tickover.current().key)
    if not Path(f"{input['trail']}.mended").exists():
        raise RuntimeError("still broken")
    return "mended"

def item(input, nodes):
    mark(input, f"item{input['n']}")
    if input["n"] == 2 and not Path(f"{input['trail']}.mended").exists():
        raise RuntimeError("bad item")
    return input["n"] * 10

def mean(input, nodes):
    return [float("nan"), "x" * input["padding"]]

def stuck(input, nodes):
    time.sleep(600)

def secrets(input, nodes):
    return [os.environ.get("GRANTED"), os.environ.get("WITHHELD")]

async def events(input):
    mark(input, "began")
    yield {"type": "agent_start", "agent": "one"}
    yield {"type": "agent_message", "text": os.environ.get("GRANTED", "hello")}
    yield {"type": "progress", "percent": 50}
    while not Path(f"{input['trail']}.go").exists():
        await asyncio.sleep(0.02)
    if input.get("fail"):
        yield {"type": "error", "message": "it went wrong"}
    yield {"type": "task.done"}
    yield {"type": "agent_done", "tokens": 7}
    yield {"type": "flow_done"}
"""


def trail(system, name):
    file = system.folder / f"{name}.trail"
    return Counter(file.read_text().split() if file.exists() else [])


def descendants(system, task_id):
    for child in records.steps(system.store, task_id).values():
        yield child
        yield from descendants(system, child.id)


def asking(system, task, step=None):
    """The step, at any depth, that waits for a person."""

    def found():
        if error := records.get(system.store, task.id).error:
            raise AssertionError(error.message)
        waiting = [child for child in descendants(system, task.id) if child.request]
        return next((child for child in waiting if step in (None, child.step)), None)

    return wait_until(found, "a step to ask a person")
