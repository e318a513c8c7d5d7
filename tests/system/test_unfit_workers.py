"""A worker that lacks something hands its tasks back, steps aside and is named."""

import resource
import socket
import sys

import psutil
import pytest

from tests.system.faults import agents, finish_all, named, wait_named
from tickover.testing import ScriptedModel, System, wait_until
from tickover_store.admin.verify import verify

CONFIG = (
    '[store]\nbackoff = "50ms"\n'
    '[models.default]\nbase_url = "$MODEL_URL"\nname = "scripted"\napi_key_env = "KEY"\n'
    '[models.open]\nbase_url = "$OPEN_URL"\nname = "open"\n'
    '[flows.sums]\nkind = "graph"\nnodes.add.call = "uses:add"\n'
    + agents("keyed", settings="concurrency = 8")
    + agents("tooled", settings='model = "open"\ntools = ["uses:look"]')
    + agents("plain", settings='model = "open"')
)
FILES = {
    "uses.py": "import package\ndef look() -> str:\n    return ''\ndef add(input, nodes):\n    return 2\n",
    "site/package.py": "",
}
SOUND = {"KEY": "the-right-key", "PYTHONPATH": "site"}


@pytest.fixture(scope="module")
def _system():
    with (
        ScriptedModel(api_key=SOUND["KEY"]) as keyed,
        ScriptedModel(host="127.0.0.2") as unkeyed,
        System(CONFIG.replace("$OPEN_URL", unkeyed.url), model=keyed, files=FILES, roles=[]) as system,
    ):
        system.start("worker", "--concurrency", 2, env=SOUND)
        yield system
        assert verify(system.store).problems == []


@pytest.fixture
def system(_system):
    yield _system
    for worker in _system.processes[1:]:
        if worker.alive:
            worker.stop()
    assert named(_system.store, "worker_unfit") == []


def ran_on(system, tasks):
    """The workers that finished them."""
    return {system.events("task.started", task=task)[-1].data["worker"] for task in tasks}


@pytest.mark.parametrize(
    ("lacks", "agent", "words"),
    [
        ({"KEY": ""}, "keyed", "KEY is not set"),
        ({"KEY": "a-stale-key"}, "keyed", "401"),
        ({"PYTHONPATH": ""}, "tooled", "No module named 'package'"),
        ({"PYTHONPATH": ""}, "sums", "No module named 'package'"),
    ],
)
def test_its_tasks_go_to_the_others_and_it_keeps_the_work_that_it_can_do(system, lacks, agent, words):
    unfit = system.start("worker", env=SOUND | lacks)
    tasks = []
    # A batch of flows may keep it so busy that it is given none of their steps.
    [problem] = wait_until(
        lambda: tasks.extend(finish_all(system, agent, 12)) or named(system.store, "worker_unfit")
    )
    assert {(task.state, task.attempts) for task in tasks} == {("done", 1)}
    assert [text for text in (f"pid {unfit.pid}", agent, words) if text not in problem] == []
    assert named(system.store, "worker_unfit", ["plain"]) == []
    [other] = ran_on(system, finish_all(system, "plain", 1))
    assert other in problem


def test_one_that_cannot_reach_a_model_which_answers_the_others_steps_aside(system):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        bypass = {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        unfit = system.start("worker", env=SOUND | bypass | {"http_proxy": proxy, "HTTP_PROXY": proxy})
        tasks = []
        wait_until(
            lambda: tasks.extend(finish_all(system, "plain", 4)) or named(system.store, "worker_unfit")
        )
        assert {task.state for task in tasks} == {"done"}
        assert f"pid {unfit.pid}" in wait_named(system.store, "worker_unfit")


@pytest.mark.skipif(sys.platform != "linux", reason="it lowers another process's limit")
def test_one_with_six_descriptors_left_takes_nothing_and_fails_its_health_check(system):
    unfit = system.start("worker", env=SOUND)
    finish_all(system, "plain", 1)
    process = psutil.Process(unfit.pid)
    process.rlimit(resource.RLIMIT_NOFILE, (process.num_fds() + 6,) * 2)
    assert {(task.state, task.attempts) for task in finish_all(system, "keyed", 20)} == {("done", 1)}
    assert f"pid {unfit.pid}" in wait_named(system.store, "worker_unfit")
    assert "stepped aside" in system.run("status").stdout
    assert system.cli("health", "worker")["healthy"]
    system.worker.stop()
    assert "ulimit" in system.cli("health", "worker", status=1)["text"]
    system.worker.start()


def test_work_that_no_worker_can_run_is_reported_and_waits_for_one_that_can(system):
    finish_all(system, "keyed", 1)
    system.worker.stop()
    system.start("worker", env=SOUND | {"KEY": ""})
    task = system.wait(system.submit("keyed", "Patient."), "scheduled")
    assert "No other worker can either" in wait_named(system.store, "worker_unfit")
    wait_until(lambda: system.cli("why", task.id)["cause"] == "worker")
    system.worker.start()
    assert system.wait(task).state == "done"
