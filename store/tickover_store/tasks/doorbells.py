"""Celery messages that tell a worker to claim a task.

redis/lib/doorbell.lua writes them. That costs no second round trip, works when Redis is full, and spares a
command or a client the import of Celery, which would take longer than everything else that it does.
"""

from tickover_store.model.task import Lease

RUN = "tickover.run"


def run_id(lease: Lease) -> str:
    """An attempt's id in Flower, which starts as a doorbell's does."""
    return f"{lease.task}.{lease.token[:6]}"


def task_of(message_id: str) -> str:
    return message_id.partition(".")[0]
