"""Which code runs a task, and what its ways of going wrong come to."""

from collections.abc import Callable
from importlib import import_module

import structlog

from tickover_store.model.errors import LeaseLost, StoreLost, StoreUnavailable, TickoverError
from tickover_store.model.outcomes import Deferred, Failed, Outcome
from tickover_workers.attempts.run import Interrupted, Run

log = structlog.get_logger()


def execute(run: Run) -> Outcome:
    try:
        return _executor(run)(run)
    except Interrupted:
        return Deferred(reason="Its worker was stopping, and handed it back.")
    except StoreUnavailable:
        return Deferred(reason="The store was out of reach.", seconds=0.5)
    except (LeaseLost, StoreLost):
        raise
    except TickoverError as error:
        return Failed(code="refused", message=str(error))
    except Exception as error:
        log.exception("attempt broke")
        message = f"Tickover itself failed with {type(error).__name__}. The worker's log has the details."
        return Failed(code="internal", message=message, retry=True)


def _executor(run: Run) -> Callable[[Run], Outcome]:
    if run.task.kind == "flow":
        module = "tickover_workers.flows"
    elif run.task.level and run.agent.level(run.task.level).flow:
        module = "tickover_workers.attempts.level_flow"
    else:
        module = "tickover_workers.agent"
    executor: Callable[[Run], Outcome] = import_module(module).execute
    return executor
