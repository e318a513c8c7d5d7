"""A reply's pieces reach the store only while somebody watches."""

from itertools import islice

import pytest

from tests.system.faults import agents
from tickover import Client
from tickover.testing import Answer, System, wait_until

WORDS = " ".join(f"word{number}" for number in range(12))


@pytest.fixture(scope="module")
def system():
    with System(agents("ops"), roles=["worker"]) as system:
        wait_until(lambda: system.store.redis.pubsub_numsub(system.store.keys.viewers())[0][1])
        system.wait(system.submit("ops", "Warm up."))
        yield system


def test_a_reply_that_nobody_watches_is_never_published(system):
    system.model.play(Answer(WORDS, pace=0.05))
    task = system.wait(system.submit("ops", "Speak."))
    assert (task.output, system.store.redis.exists(system.store.keys.deltas(task.id))) == (WORDS, 0)


def test_a_viewer_who_joins_a_reply_that_has_paused_sees_all_of_it(system):
    system.model.play(Answer(WORDS, pace=0.02, fault="drip"))
    task = system.submit("ops", "Speak, and then think for ever.")
    wait_until(lambda: any("for ever" in request.prompt for request in system.model.requests))
    system.model.play(Answer(WORDS, pace=0.1), when="Meanwhile")
    system.wait(system.submit("ops", "Meanwhile."))
    with Client(system.url) as client:
        seen = ""
        for event in islice(client.stream(task.id, timeout=60), 100):
            if (seen := seen + event.data.get("text", "")) == WORDS:
                break
        client.cancel(task.id)
    assert seen == WORDS
