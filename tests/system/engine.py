"""What the engine's scenarios share."""

from pathlib import Path

from tickover.testing import by_turn, wait_until
from tickover.testing.processes import living
from tickover_store.admin.verify import verify

FILES = {"mischief.py": Path(__file__).with_name("mischief.py").read_text()}
_TOOLS = [f"mischief:{name}" for name in ("effect", "linger", "linger_safely", "die", "spin", "hog", "shout")]


def agent(name, *settings):
    """The table of an agent that has every tool of mischief.py and works only on tasks."""
    levels = [f"{level}.enabled = false" for level in ("hour", "day")]
    return "\n".join(
        [f"[agents.{name}]", 'instructions = "Work."', f"tools = {_TOOLS}", *levels, *settings, ""]
    )


_scripts = {}


def play(system, text, script):
    """Go by the task's own text: its history, which is in the request too, names other tasks."""
    _scripts[text] = script
    system.model.play(lambda request: _scripts.get(request.prompt, "OK"))


def ask(system, name, text, *steps):
    play(system, text, by_turn(*steps))
    return system.submit(name, text)


def asked(system, text):
    return [request for request in system.model.seen() if request.prompt == text]


def traces(system, name):
    path = system.folder / f"{name}.trace"
    return path.read_text().split() if path.exists() else []


def lingering(system, name, times=1):
    """Wait until `linger` has been called that often, and return its processes."""
    wait_until(lambda: len(traces(system, name)) >= 2 * times, f"the tool to linger in {name}")
    return [int(pid) for pid in traces(system, name)]


def let_go(system, name):
    system.write(f"{name}.go", "")


def wait_gone(processes):
    wait_until(lambda: not living(processes), f"{processes} to end")


def assert_sound(system):
    assert verify(system.store).problems == []
