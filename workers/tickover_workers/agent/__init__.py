"""The agent loop. `execute` runs in the worker, and the rest in the task's own process.

The two sides import different things, and the fork server should hold only its own.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tickover_store.model.outcomes import Outcome
    from tickover_workers.attempts.run import Run


def execute(run: "Run") -> "Outcome":
    """Make one attempt at a task or a tick."""
    from tickover_workers.agent.attempt import attempt

    return attempt(run)


def warm() -> None:
    """Do once, in the fork server, what every task's process would otherwise do first."""
    # httpx would load click, rich and pygments for a command of its own, and every fork would carry them.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from tickover_workers.agent.rehearsal import rehearse

    rehearse("memory", "people", "delegate")


def warm_workspace_tools() -> None:
    """The same for the larger groups, where some agent has one. It follows `warm`."""
    from tickover_workers.agent.rehearsal import rehearse
    from tickover_workers.toolsmith import warming

    warming.warm()
    rehearse("files", "shell", "http", "toolsmith")
