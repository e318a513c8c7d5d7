"""A worker's death shows by its connection, long before its leases run out."""

import threading
from urllib.parse import urlsplit

import pytest

from tests.system.faults import agents, forgetful_proxy
from tickover.testing import Answer, System, wait_until
from tickover_store.redis.scripts import script
from tickover_store.tasks import workers


@pytest.fixture
def busy():
    """One worker is in the middle of a task, and another has joined."""
    gate = threading.Event()
    config = '[store]\nlease = "30s"\n' + agents("ops")
    with System(config, model=Answer("Done.", gate=gate), roles=["worker"]) as system:
        holder, task = system.worker, system.submit("ops", "Work.")
        wait_until(lambda: system.model.requests)
        system.start("worker")
        wait_until(lambda: signs(system) == ["open", "open"])
        yield system, holder, task, gate


def signs(system):
    store = system.store
    return [store.redis.hget(store.keys.worker(each.name), "sign") for each in workers.live(store)]


def test_a_killed_workers_task_resumes_on_another(busy):
    system, holder, task, gate = busy
    holder.kill()
    gate.set()
    assert (system.wait(task).output, system.wait(task).attempts) == ("Done.", 1)
    [retried] = system.events("task.retried", task=task)
    assert (retried.data["disconnected"], len(workers.live(system.store))) == (True, 1)


def test_a_worker_that_is_frozen_or_only_loses_its_connection_keeps_its_task(busy):
    system, holder, task, gate = busy

    holder.freeze()
    until = system.store.now() + 4000
    wait_until(lambda: int(system.store.redis.hget(system.store.keys.meta, "swept")) > until)
    holder.thaw()
    system.store.redis.client_kill_filter(_type="pubsub")
    until = system.store.now() + 4000
    wait_until(lambda: system.store.now() > until and signs(system) == ["open", "open"])
    gate.set()
    assert (system.wait(task).output, system.events("task.retried", task=task)) == ("Done.", [])


def test_a_task_that_was_claimed_in_a_lost_reply_is_run_all_the_same():
    gate = threading.Event()
    config = '[store]\nlease = "1h"\n' + agents("ops", settings="concurrency = 1")
    with System(config, model=Answer("Done.", gate=gate), roles=[]) as system:
        port = urlsplit(system.url).port
        with forgetful_proxy(port, b'"next":') as (own_port, dropped):
            system.store.redis.script_load(script("tasks/finish").source)
            system.start("worker", env={"TICKOVER_REDIS_URL": system.url.replace(f":{port}", f":{own_port}")})
            tasks = [system.submit("ops", text) for text in ("First.", "Second.")]
            gate.set()
            assert [system.wait(task).output for task in tasks] == ["Done.", "Done."]
            assert (dropped.is_set(), system.events("task.retried")) == (True, [])
