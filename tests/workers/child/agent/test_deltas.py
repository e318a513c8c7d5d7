from queue import SimpleQueue
from types import SimpleNamespace

from tickover_workers.child.agent.deltas import DeltaWriter
from tickover_workers.common.masks import Mask


def test_the_start_of_a_secret_is_held_back_and_the_tail_follows_at_the_end():
    sent = SimpleQueue()
    with DeltaWriter(SimpleNamespace(ask=sent.put), Mask({"TOKEN": "hunter22"})) as deltas:
        deltas.add("content", "It is hunt")
        assert sent.get(timeout=60).text == "It is "
        deltas.add("content", "er22, not hunt")
    assert "".join(sent.get().text for _ in range(sent.qsize())) == "[secret:TOKEN], not hunt"
