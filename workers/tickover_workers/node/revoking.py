"""Revoking a run, in Flower or with `celery control`, cancels its task.

Celery's own revoke would only drop a doorbell, which the sweep sends again, and it cannot stop a thread.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery.worker.control import control_command

from tickover_store.model.errors import NotFound, Refused, StoreUnavailable
from tickover_store.tasks import doorbells


def install(cancel: Callable[[str], None]) -> None:
    def revoke(state: Any, task_id: str | list[str], **options: Any) -> Any:
        """Cancel the Tickover task of each run."""
        runs = [task_id] if isinstance(task_id, str) else task_id
        try:
            for run in runs:
                # Every worker hears this, and only the first has work to do.
                with suppress(NotFound, Refused):
                    cancel(doorbells.task_of(run))
        except StoreUnavailable as error:
            return {"error": str(error)}
        return {"ok": f"cancelled if unfinished: {', '.join(map(doorbells.task_of, runs))}"}

    control_command(name="revoke", variadic="task_id", signature="[id1 [id2 [... [idN]]]]")(revoke)
    control_command(
        name="terminate", variadic="task_id", args=[("signal", str)], signature="<signal> [id1 ...]"
    )(revoke)
