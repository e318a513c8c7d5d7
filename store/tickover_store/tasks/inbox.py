"""What people send to a task: a decision that it waits for, or a message while it works."""

from tickover_store.model import limits
from tickover_store.model.entries import TaskMessage
from tickover_store.model.errors import Invalid
from tickover_store.model.task import Task
from tickover_store.redis.scripts import pairs
from tickover_store.redis.store import Store
from tickover_store.tasks.records import to_task


def send(store: Store, task_id: str, message: TaskMessage) -> Task:
    """A decision that is sent twice counts once. One sent to a flow goes to its only waiting step."""
    if message.type in ("say", "answer") and not message.text.strip():
        raise Invalid("The message is empty. Say something.")
    limits.check_size("message", message.text, limits.SIGNAL_BYTES)
    return to_task(pairs(store.act("tasks/send_message", task=task_id, message=message.model_dump())))


def read(store: Store, task_id: str) -> list[TaskMessage]:
    """Every message so far. Positions do not change."""
    with store.reaching():
        return [
            TaskMessage.model_validate_json(line)
            for line in store.redis.lrange(store.keys.mail(task_id), 0, -1)
        ]
