"""Has a scripted model call tools through a real worker."""

import json
import uuid

from tests.paths import FIXTURES
from tickover.testing import ToolUse, by_turn

ZETT = FIXTURES / "zett"


def agent(name, tools, *settings):
    lines = [f"[agents.{name}]", 'instructions = "Work."', f"tools = {json.dumps(tools)}", "max_turns = 60"]
    return "\n".join([*lines, *settings, ""])


def call(tool, /, **arguments):
    return ToolUse(tool, arguments)


def begin(system, name, *calls):
    marker = uuid.uuid4().hex
    system.model.play(by_turn(*calls, "done"), when=marker)
    return system.submit(name, marker)


def results(system, task):
    """What the model was told of each call, parsed if it is JSON."""
    finished = system.wait(task, timeout=150)
    assert (finished.state, finished.attempts) == ("done", 1), finished
    return [_parsed(text) for text in system.model.seen(task.input)[-1].results]


def use(system, name, *calls):
    """One call a turn."""
    return results(system, begin(system, name, *calls))


def refused(result, words):
    return isinstance(result, str) and result.startswith("Error:") and words in result


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
