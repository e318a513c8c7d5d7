"""`tickover watch` in a real terminal, on a running system."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tickover.testing import Answer, System, ToolUse, wait_until
from tickover.testing.processes import with_variable

CONFIG = """
[agents.support]
instructions = "Help."
tools = ["people"]
"""
SLOW = "It ships on Monday. " + "Thank you for waiting. " * 400


class Terminal:
    def __init__(self, system, socket):
        self._system, self._socket = system, socket

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *words]
        system = self._system
        return subprocess.check_output(command, env=system.env, cwd=system.folder, encoding="utf-8")

    def sees(self, *texts, without="\0"):
        def shown():
            self.screen = self.tmux("capture-pane", "-p")
            return all(text in self.screen for text in texts) and without not in self.screen

        try:
            wait_until(shown)
        except TimeoutError:
            pytest.fail(f"{texts}, without {without!r}:\n{self.screen}")

    def types(self, *keys):
        self.tmux("send-keys", *keys)


@pytest.fixture(scope="module")
def system():
    with System(CONFIG) as system:
        yield system


@pytest.fixture
def terminal(system, request):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(system, str(Path(folder, "tmux")))
        command = getattr(request, "param", "watch")
        script = f'"$0" -m tickover {command}; echo "left with $?"; read _'
        terminal.tmux("new", "-d", "-x", "80", "-y", "24", "sh", "-c", script, sys.executable)
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server")


def test_a_person_answers_watches_the_reply_and_rides_out_an_outage(system, terminal):
    system.model.play(
        [ToolUse("ask_human", {"question": "Which day?"}), Answer(SLOW, pace=0.1)], when="parcel"
    )
    terminal.sees("✓ healthy", "1 worker", "support", "q quit")
    task = system.submit("support", "Find the parcel")
    terminal.sees("1 for you")
    terminal.types("i")
    terminal.sees("Which day?", "a answer")
    terminal.types("a", "Monday", "Enter")
    terminal.sees("Nothing waits for you.")
    terminal.types("i", "Home", "Down", "Down")
    terminal.sees("Thank you for waiting.", "▍", "c cancel")
    terminal.types("c")
    terminal.sees("descendants?")
    terminal.types("y")
    terminal.sees("⊘ Find the parcel", "ask_human", "✓ done", "Monday")
    assert system.wait(task).state == "cancelled"

    system.model.play("Hello.", when="parcel")
    system.redis.kill()
    terminal.sees("The store is unreachable.", "Find the parcel")
    system.redis.start()
    system.submit("support", "Say hello")
    terminal.sees("✓ Say hello", without="unreachable")
    assert (terminal.screen.count("Say hello"), terminal.screen.count("ask_human")) == (1, 1)

    system.redis.freeze()
    try:
        terminal.sees("The store is unreachable.")
        terminal.types("?")
        terminal.sees("esc closes this")
        terminal.types("?")
    finally:
        system.redis.thaw()
    terminal.sees("✓ Say hello", without="unreachable")

    terminal.types("q")
    terminal.sees("left with 0", without="Overview")


@pytest.mark.parametrize("terminal", ["demo --watch"], indirect=True)
def test_the_demo_opens_in_the_view_and_quitting_leaves_nothing_behind(system, terminal):
    scratch = Path(system.env["TMPDIR"])
    terminal.sees("Overview", "1 agent", " tick")
    demos = set(scratch.glob("tickover-*/project/tickover.toml"))
    assert len(demos) == 1
    terminal.types("q")
    terminal.sees("left with 0", without="Traceback")
    assert not any(file.exists() for file in demos)
    assert not with_variable("TMPDIR", str(demos.pop().parent.with_name("tmp")))


def test_without_a_terminal_it_points_to_json(system):
    refused = system.run("watch")
    assert (refused.returncode, "--json" in refused.stderr) == (2, True)

    task = system.wait(system.submit("support", "Hello"))
    rows = system.rows("watch")
    assert (rows[0]["agent"], rows[0]["task"]) == ("support", None)
    assert {"agent": "support", "task": task.id, "parent": None, "state": "done", "error": None} in rows
