"""Celery messages that tell a worker to claim a task.

redis/lib/doorbell.lua writes them. That costs no second round trip, works when Redis is full, and spares a
command or a client the import of Celery, which would take longer than everything else that it does.
"""

RUN = "tickover.run"


def task_of(message_id: str) -> str:
    return message_id.partition(".")[0]
