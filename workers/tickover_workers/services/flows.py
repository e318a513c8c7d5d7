"""How a runner's events reach the log."""

import json

from pydantic import JsonValue

from tickover_store.model import limits
from tickover_store.model.entries import Note
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def relay(run: Run, type: str, data: dict[str, JsonValue]) -> None:
    limits.check_size("runner's event", json.dumps(data, ensure_ascii=False), limits.TASK_BYTES)
    limits.check_nesting("runner's event", data)
    run.record(Note(name="relayed", event=type.replace(".", "_"), data=data))
