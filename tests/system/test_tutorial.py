"""Follows docs/tutorial.md step by step, with a scripted model in place of the reader's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pages import DOCS, blocks
from tickover.testing import System, ToolUse, by_turn, wait_until

READERS_MODEL = "http://localhost:11434/v1"


def script(request):
    if request.prompt.endswith("The checkout service is stuck."):
        return by_turn(ToolUse("restart", {"service": "checkout"}), "Checkout is back.")(request)
    return "All is well."


class Reader:
    def __init__(self, system):
        self.system = system
        self.printed = {}

    def save(self, text):
        name = text.splitlines()[0].split()[-1]
        with (self.system.folder / name).open("a") as file:
            file.write(f"\n{text}")

    def type(self, command):
        system = self.system
        if command == "tickover up":
            system.start("up")
            return
        self.pause_before(command)
        line = command.replace(READERS_MODEL, system.model.url)
        if line.endswith(" ID"):
            line = line.replace("ID", system.events("task.waiting")[0].task)
        env = system.env | {"PATH": f"{Path(sys.executable).parent}:{system.env['PATH']}"}
        done = subprocess.run(line, shell=True, cwd=system.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done
        self.printed[command] = done.stdout

    def pause_before(self, command):
        """A person is slower than a test, and finds these things done."""
        events = self.system.events
        if command == "tickover tasks":
            wait_until(lambda: events("task.waiting"), "the request for approval")
        elif command == "tickover show ID":
            self.system.wait(events("task.waiting")[0].task)
        elif command == "mkdir alerts":
            store = self.system.store
            wait_until(lambda: ":state" in str(store.redis.hkeys(store.keys.probes("ops"))), "the first look")
        elif command.startswith("tickover events"):
            wait_until(lambda: len(events("task.done", agent="ops")) > 1, "the tick for the alert")


@pytest.mark.timeout(400)
def test_the_tutorial_works_as_written():
    with System("", model=script, roles=(), embedded=True) as system:
        (system.folder / "tickover.toml").unlink()
        reader = Reader(system)
        for block in blocks(DOCS / "tutorial.md"):
            if block.language == "sh":
                for command in block.text.splitlines():
                    reader.type(command)
            else:
                reader.save(block.text)

    printed = reader.printed
    assert re.search(r"waiting .* approval: restart", printed["tickover tasks"])
    assert "checkout is running again" in printed["tickover show ID"]
    assert re.search(r"signal\.received .*disk\.txt", printed["tickover events --agent ops"])
    assert re.search(r"assistant +default +1 ", printed["tickover usage"])
    assert "All is well." in printed["tickover report ops"]
    assert printed["python ask.py"] == "All is well.\n"
