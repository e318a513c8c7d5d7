"""Which code runs a task, and what its ways of going wrong come to."""

from collections.abc import Callable

import structlog

from tickover_store.model.errors import LeaseLost, StoreLost, StoreUnavailable, TickoverError
from tickover_store.model.outcomes import Deferred, Failed, Outcome
from tickover_workers.node import agent_executor
from tickover_workers.node.attempt import Attempt, Interrupted
from tickover_workers.node.flows import executor as flow_executor
from tickover_workers.node.flows import level_flow

log = structlog.get_logger()


def execute(attempt: Attempt) -> Outcome:
    try:
        return _executor(attempt)(attempt)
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


def _executor(attempt: Attempt) -> Callable[[Attempt], Outcome]:
    task = attempt.task
    if task.kind == "flow":
        return flow_executor.execute
    if task.level and attempt.agent.level(task.level).flow:
        return level_flow.execute
    return agent_executor.execute
