"""Whatever ends a run, nothing that it started is left."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tickover.testing import wait_until
from tickover.testing.processes import living
from tickover_workers.process import trees
from tickover_workers.process.exits import Crashed, Returned, Stopped, StopSignal, TimedOut

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can track orphans")


def alive(pids):
    return [process.pid for process in living(pids)]


def sprawl(server, then="stay", meanwhile=lambda pids: None, **options):
    pids = {}

    def serve(name, arguments):
        pids.update(arguments, guardian=psutil.Process(arguments["server"]).ppid())
        meanwhile(pids)

    return server.run("jobs:sprawl", then, serve=serve, **options), pids


def test_the_deadline_kills_the_tree(server):
    ending, pids = sprawl(server, timeout=2)
    assert ending == TimedOut()
    assert not alive(pids["tree"])


def test_a_stop_kills_the_tree(server):
    stop = StopSignal()
    ending, pids = sprawl(server, meanwhile=lambda _: stop.set(), stop=stop)
    assert ending == Stopped()
    assert not alive(pids["tree"])


def test_a_crash_leaves_nothing(server):
    ending, pids = sprawl(server, "crash")
    assert isinstance(ending, Crashed)
    assert not alive(pids["tree"])


def test_a_run_that_returns_leaves_nothing_and_spares_the_daemons_of_others(server):
    def meanwhile(mine):
        ending, theirs = sprawl(server, "return")
        assert ending == Returned(None)
        wait_until(lambda: not alive(theirs["tree"]))
        assert alive(mine["tree"]) == mine["tree"]

    assert sprawl(server, "return", meanwhile)[0] == Returned(None)


@pytest.mark.parametrize("victim", ["server", "guardian"])
def test_a_dead_fork_server_takes_its_trees_along_and_is_replaced(folder, make_server, victim):
    server = make_server(folder)
    ending, pids = sprawl(server, meanwhile=lambda pids: os.kill(pids[victim], signal.SIGKILL))
    assert isinstance(ending, Crashed)
    wait_until(lambda: not alive([*pids["tree"], pids["server"]]))
    assert server.run("jobs:echo", 1) == Returned(1)


def test_closing_stops_the_runs(folder, make_server):
    server = make_server(folder)
    ending, pids = sprawl(server, meanwhile=lambda _: server.close())
    assert ending == server.run("jobs:echo") == Stopped()
    assert not alive([*pids["tree"], pids["server"], pids["guardian"]])


def test_a_retired_server_ends_after_its_runs(folder, make_server):
    server = make_server(folder)
    ending, pids = sprawl(server, "return", meanwhile=lambda _: server.retire())
    assert ending == Returned(None)
    wait_until(lambda: not alive([*pids["tree"], pids["server"], pids["guardian"]]))


def test_a_tree_is_found_where_proc_does_not_list_children(server, monkeypatch):
    def meanwhile(pids):
        monkeypatch.setattr(trees, "_proc_lists_children", lambda: False)
        assert sorted(trees.members(pids["tree"][0])) == sorted(pids["tree"])

    assert sprawl(server, "return", meanwhile)[0] == Returned(None)


@contextmanager
def worker(folder, timeout):
    script = f"""
import json
from tickover_workers.process.forkserver import ForkServer
serve = lambda name, pids: print(json.dumps(pids), flush=True)
print(ForkServer({str(folder)!r}).run("jobs:sprawl", "stay", timeout={timeout}, serve=serve), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


def test_a_killed_worker_leaves_nothing(folder):
    with worker(folder, None) as (process, pids):
        everything = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        assert set(pids["tree"]) < set(everything)
        process.kill()
        wait_until(lambda: not alive(everything))


def test_the_deadline_holds_while_the_worker_is_frozen(folder):
    with worker(folder, 2) as (process, pids):
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: not alive(pids["tree"]))
        process.send_signal(signal.SIGCONT)
        assert process.stdout.readline() == "TimedOut()\n"
