import json
import socket

from tickover_workers.child.agent.deltas import DeltaWriter
from tickover_workers.common.masks import Mask
from tickover_workers.process.channel import Channel
from tickover_workers.protocol.base import WorkerApi


def test_the_start_of_a_secret_is_held_back_and_the_tail_follows_at_the_end():
    near, far = socket.socketpair()
    with near, far, far.makefile() as worker:
        far.settimeout(60)
        with DeltaWriter(WorkerApi(Channel(near)), Mask({"TOKEN": "hunter22"})) as deltas:
            deltas.add("content", "It is hunt")
            assert json.loads(worker.readline())[-1]["text"] == "It is "
            deltas.add("content", "er22, not hunt")
        near.shutdown(socket.SHUT_WR)
        assert "".join(json.loads(line)[-1]["text"] for line in worker) == "[secret:TOKEN], not hunt"
