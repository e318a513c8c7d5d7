"""Celery messages that tell a worker to claim a task.

They are written in Celery's protocol 2 by hand, because importing Celery would cost a command or a client
more time than everything else that it does.
"""

import base64
import json
import os
from typing import Any

from tickover_store.keys import doorbell_queue

RUN = "tickover.run"

_UNHEARD_SECONDS = 60
_UNHEARD_MOST = 10_000


def task_of(message_id: str) -> str:
    return message_id.partition(".")[0]


def send(broker: Any, namespace: str, rings: list[list[str]]) -> None:
    """Each ring is a worker, a task and the name that Flower shows."""
    pipeline = broker.pipeline(transaction=False)
    queues = set()
    for worker, task, name in rings:
        queue = doorbell_queue(namespace, worker)
        pipeline.lpush(queue, _message(queue, task, name))
        queues.add(queue)
    for queue in queues:
        pipeline.ltrim(queue, 0, _UNHEARD_MOST)
        pipeline.expire(queue, _UNHEARD_SECONDS)
    pipeline.execute()


def _message(queue: str, task: str, name: str) -> str:
    message_id = f"{task}.{os.urandom(3).hex()}"
    return json.dumps(
        {
            "body": base64.b64encode(json.dumps([[task], {}, {}]).encode()).decode(),
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": {
                "lang": "py",
                "task": RUN,
                "id": message_id,
                "shadow": name,
                "argsrepr": repr((task,)),
                "kwargsrepr": "{}",
                "ignore_result": True,
            },
            "properties": {
                "correlation_id": message_id,
                "delivery_tag": message_id,
                "delivery_mode": 2,
                "delivery_info": {"exchange": "", "routing_key": queue},
                "priority": 0,
                "body_encoding": "base64",
            },
        }
    )
