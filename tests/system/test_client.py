import asyncio
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tickover import AsyncClient, Client, Conflict, Invalid, NotFound
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn, wait_until

CONFIG = """
[agents.ops]
instructions = "Help."
tools = ["people", "delegate", "memory"]
approve = ["remember"]
delegates = ["helper"]
[agents.helper]
instructions = "Assist."
"""
NEVER = datetime(2100, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, roles=["worker"]) as system:
        yield system


@pytest.fixture
def client(system):
    with Client(system.url) as client:
        yield client


def test_importing_the_client_loads_neither_celery_nor_the_definitions():
    code = "import sys; from tickover import Client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"celery", "kombu", "httpx", "tickover_schedules.definitions"} & set(loaded.split())


def test_the_two_clients_are_twins():
    def surface(kind):
        return {
            name: inspect.signature(getattr(kind, name)).parameters for name in vars(kind) if name[0] != "_"
        }

    assert surface(AsyncClient) == surface(Client)


def test_a_key_gives_one_task_and_refusals_are_typed(client):
    task = client.submit("ops", "once", key="order-7")
    assert client.wait(task.id, timeout=60).output == "OK"
    assert (
        client.submit("ops", "once", key="order-7") == client.get(task.id) == client.wait(task.id, timeout=0)
    )
    assert task.id in [each.id for each in client.tasks(agent="ops", state="done")]
    assert [client.signal("helper", "deployed", key="d1").created for _ in range(2)] == [True, False]
    with pytest.raises(Conflict):
        client.submit("ops", "twice", key="order-7")
    with pytest.raises(Invalid, match="not both"):
        client.submit("ops", "text", input={})
    for wrong in ({"kind": "job"}, {"limit": -1}):
        with pytest.raises(Invalid):
            client.tasks(**wrong)
    with pytest.raises(NotFound):
        client.wait("nothing")
    with pytest.raises(NotFound):
        next(client.stream("nothing"))


def test_a_wrongly_typed_argument_is_refused_by_name(system, client):
    task = client.submit("ops", "typed", at=NEVER)
    for wrong, cause in [
        (lambda: client.submit("ops", "x", key=7), "`key` must be str, not int"),
        (lambda: client.submit("ops", "x", at="tomorrow"), "`at` must be datetime"),
        (lambda: client.submit("ops", "x", priority="1"), "`priority` must be int"),
        (lambda: client.signal("ops", b"x"), "`text` must be str, not bytes"),
        (lambda: client.signal("ops", "x", urgent="no"), "`urgent` must be bool"),
        (lambda: client.wait(task), "not Task. Pass its `id`"),
        (lambda: client.stream(task.id, timeout="1m"), "`timeout` must be float or int"),
        (lambda: client.say(task.id, None), "`text` must be str"),
        (lambda: Client(6379), "`url` must be str"),
    ]:
        with pytest.raises(Invalid, match=cause):
            wrong()

    async def twin():
        async with AsyncClient(system.url) as other:
            for method in (other.get, other.wait):
                with pytest.raises(Invalid, match="Pass its `id`"):
                    await method(task)

    asyncio.run(twin())
    assert client.cancel(task.id).state == "cancelled"


def test_waiting_times_out_and_returns_a_cancelled_task(client):
    task = client.submit("ops", "later", at=NEVER)
    with pytest.raises(TimeoutError, match=task.id):
        client.wait(task.id, timeout=0.05)
    with pytest.raises(TimeoutError, match=task.id):
        list(client.stream(task.id, timeout=0.05))
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(client.wait, task.id, 60) for _ in range(3)]
        client.cancel(task.id)
        assert [wait.result().state for wait in waits] == ["cancelled"] * 3


def test_a_person_steers_a_task_through_the_client(system, client):
    remember = ToolUse("remember", {"key": "k", "text": "t"})
    system.model.play(
        by_turn(remember, remember, ToolUse("ask_human", {"question": "Which?"}), "done"), when="steer"
    )
    task = client.submit("ops", "steer")
    client.reject(system.wait(task, "waiting").id, "not yet")
    client.approve(task.id, request=system.wait(task, "waiting").request.id, by="dana")
    assert system.wait(task, "waiting").request.question == "Which?"
    client.say(task.id, "and hurry")
    client.answer(task.id, "the blue one")
    assert client.wait(task.id, timeout=60).output == "done"
    assert all(
        words in system.model.seen("steer")[-1].text for words in ("not yet", "and hurry", "the blue one")
    )


def test_a_stream_gives_descendants_and_deltas_in_order_and_resumes_anywhere(system, client):
    system.model.play(
        by_turn(ToolUse("delegate", {"agent": "helper", "text": "count-up"}), "all done"), when="lead-on"
    )
    words = Answer("one two three four five", pace=0.08)
    system.model.play(lambda request: "all done" if request.results else words, when="count-up")
    task = client.submit("ops", "lead-on")
    client.submit("helper", "unrelated")
    seen = list(client.stream(task.id, timeout=60))

    [child] = client.tasks(parent=task.id)
    assert {event.task for event in seen} == {task.id, child.id}
    assert (seen[0].type, seen[-1].type, seen[-1].task) == ("task.submitted", "task.done", task.id)
    own = [event for event in seen if event.task == child.id]
    assert "".join(event.data["text"] for event in own if event.type == "model.delta") == words.text
    assert list(dict.fromkeys(event.type for event in own)) == [
        *("task.submitted", "task.started", "model.delta", "model.replied", "task.done")
    ]
    logged = [event.id for event in seen if event.type != "model.delta"]
    for place, event in enumerate(seen):
        rest = list(client.stream(task.id, after=event.id, timeout=60))
        assert [e.id for e in rest if e.id in logged] == [e.id for e in seen[place + 1 :] if e.id in logged]
        assert not {e.id.partition("_")[2] for e in rest} & {
            e.id.partition("_")[2] for e in seen[: place + 1]
        } - {""}


def test_a_stream_runs_past_a_failure_that_was_requeued(system, client):
    system.model.play([HttpError(401), "mended"], when="flaky")
    task = client.submit("ops", "flaky")
    assert client.wait(task.id, timeout=60).state == "failed"
    client.requeue(task.id)
    kinds = [event.type for event in client.stream(task.id, timeout=60) if event.type.startswith("task.")]
    assert kinds[2:] == ["task.failed", "task.requeued", "task.started", "task.done"]


def test_events_are_filtered_and_paged(client):
    task = client.wait(client.submit("helper", "page").id, timeout=60)
    first, second, last = client.events(task=task.id, type="task.*")
    assert list(client.events(task=task.id, type="task.*", limit=2)) == [second, last]
    assert list(client.events(task=task.id, after=first.id, limit=1)) == [second]
    assert not list(client.events(task=task.id, agent="ops"))


def test_many_async_waits_share_one_thread(system):
    async def main():
        async with AsyncClient(system.url) as client:
            held = [await client.submit("ops", f"held {n}", at=NEVER) for n in range(100)]
            before = set(threading.enumerate())
            waits = asyncio.gather(*(client.wait(task.id, timeout=60) for task in held))
            with pytest.raises(TimeoutError):
                await client.wait(held[0].id, timeout=0.1)
            assert [thread.name for thread in set(threading.enumerate()) - before].count("tickover-wait") == 1
            for task in held:
                await client.cancel(task.id)
            assert [task.id for task in await waits] == [task.id for task in held]
            return [event.type async for event in client.stream(held[0].id)]

    assert asyncio.run(main()) == ["task.submitted", "task.cancelled"]


def test_waits_streams_and_followers_ride_out_a_restart_of_redis():
    with System(CONFIG, roles=[]) as system, Client(system.url) as client, ThreadPoolExecutor() as pool:
        task = client.submit("ops", "later", at=NEVER)
        stream, follower = client.stream(task.id, timeout=60), client.events(task=task.id, follow=True)
        assert next(stream) == next(follower)
        readers = [
            pool.submit(client.wait, task.id, 60),
            pool.submit(list, stream),
            pool.submit(next, follower),
        ]
        wait_until(lambda: system.store.redis.info("clients")["blocked_clients"] == 3)
        system.redis.kill()
        with pytest.raises(TimeoutError):
            client.wait(task.id, timeout=0.3)
        system.redis.start()
        client.cancel(task.id)
        finished, [streamed], followed = (reader.result() for reader in readers)
        assert (finished.state, streamed.type, followed) == ("cancelled", "task.cancelled", streamed)


def test_a_priority_may_be_any_kind_of_integer(client):
    assert client.submit("ops", "Later.", at=NEVER, priority=True).priority == 1
