"""A process serves a second job only if nothing can tell that it had a first."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from structlog.testing import capture_logs

from tickover.testing import wait_until
from tickover.testing.processes import living
from tickover_workers.process import idle
from tickover_workers.process.exits import (
    Crashed,
    OutOfMemory,
    Raised,
    Returned,
    Stopped,
    StopSignal,
    TimedOut,
)

MB = 1 << 20
SLEEP = "time.sleep(600)"


@pytest.fixture
def run(server, request):
    def run(source="", **options):
        return server.run("jobs:pid_after", source, **{"reuse": request.node.name} | options)

    return run


def gone(pid):
    return wait_until(lambda: not living([pid]), "the process to end")


@pytest.mark.parametrize(
    "other",
    [
        {"reuse": "another"},
        {"reuse": None},
        {"env": {"A": "b"}},
        {"secrets": ["key"]},
        {"memory_limit": 1 << 30},
    ],
    ids=str,
)
def test_only_a_job_of_the_same_kind_gets_the_process(run, other):
    first = run()
    assert run(**other) != first
    assert run() == first


@pytest.mark.parametrize(
    "source",
    [
        "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
        "_daemon()",
        "subprocess.Popen(['sleep', '600'])",
        "channel.reusable = False",
        "b'x' * (100 << 20)",
    ],
)
def test_a_job_that_leaves_something_ends_its_process(run, source):
    pid = run().value
    assert run(source) == Returned(pid)
    gone(pid)
    assert run() != Returned(pid)


def test_what_a_job_started_dies_with_it(run):
    heard = {}
    run("channel.call('pid', pid=_daemon())", serve=lambda _, arguments: heard.update(arguments))
    assert gone(heard["pid"])


@pytest.mark.parametrize(
    ("source", "limits", "ending"),
    [
        (SLEEP, {"timeout": 0.2}, TimedOut),
        (f"held = b'x' * {400 * MB}; {SLEEP}", {}, OutOfMemory),
        ("1 / 0", {}, Raised),
        ("channel.tell('hello'); os._exit(3)", {}, Crashed),
    ],
)
def test_a_later_job_ends_as_a_first_would(run, source, limits, ending):
    pid = run(memory_limit=200 * MB, timeout=600).value
    assert isinstance(run(source, memory_limit=200 * MB, **limits), ending)
    assert gone(pid)


def test_a_later_job_has_its_own_deadline_and_can_be_stopped(run):
    run()
    run(timeout=2)
    pid, stop = run("time.sleep(2.1)", timeout=600).value, StopSignal()
    assert run(f"channel.call('stop'); {SLEEP}", stop=stop, serve=lambda *_: stop.set()) == Stopped()
    assert gone(pid)


def test_stopping_an_earlier_job_does_not_reach_a_later_one(run):
    earlier = StopSignal()
    first = run(stop=earlier)
    assert run("channel.call('stop')", serve=lambda *_: earlier.set()) == first


@pytest.mark.parametrize("victim", ["process", "server"])
def test_a_process_that_dies_while_idle_costs_no_job(folder, make_server, victim):
    server = make_server(folder, modules=["jobs"])
    pid = server.run("jobs:pid_after", reuse="a").value
    doomed = pid if victim == "process" else psutil.Process(pid).ppid()
    os.kill(pid, signal.SIGSTOP)

    def payload():  # made after the process was chosen
        os.kill(doomed, signal.SIGKILL)
        gone(pid)

    assert server.run("jobs:pid_after", payload, reuse="a").value != pid


def test_a_process_serves_only_so_many_jobs_and_waits_only_so_long(server, run, monkeypatch):
    monkeypatch.setattr(idle, "MOST_JOBS", 3)
    pids = [run().value for _ in range(4)]
    assert [pids.count(pid) for pid in pids] == [3, 3, 3, 1]
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0)
    server.idle.expire()
    assert gone(pids[-1])


def test_each_job_prints_under_its_own_name(run):
    logs = []
    for word in ("one", "two"):
        with capture_logs() as lines:
            run(f"print({word!r}, end='')")
        logs.append([line["text"] for line in lines if line["event"] == "task.printed"])
    assert logs == [["one"], ["two"]]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_order_no_process_serves_two_kinds_and_few_stay(folder, make_server, seed, monkeypatch):
    monkeypatch.setattr(idle, "MOST_IDLE", 4)
    server, kinds = make_server(folder, modules=["jobs"]), random.Random(seed).choices("abcdef", k=60)
    with ThreadPoolExecutor(4) as pool:
        pids = list(pool.map(lambda kind: server.run("jobs:pid_after", reuse=kind).value, kinds))
    assert len(set(zip(pids, kinds, strict=True))) == len(set(pids)) < len(pids)
    wait_until(lambda: len(living(list(set(pids)))) <= 4)
    server.retire()
    wait_until(lambda: not living(pids))


def test_a_later_job_starts_in_the_projects_folder(run, folder):
    assert run("os.chdir('/')") == run(f"assert os.path.samefile('.', {str(folder)!r})")
