"""What a group of tools knows of the attempt that it serves."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.task import Task
from tickover_workers.child.tools.toolbox import Toolbox
from tickover_workers.protocol.base import WorkerApi
from tickover_workers.protocol.tools import GetDefinitions


class ToolContext:
    """Lives in the task's process. The agent's name is `task.agent`.

    `agent` already holds what a flow step overrides, such as the workspace. `secrets` holds the
    variables that its `env` grants, and no model key.
    """

    def __init__(
        self,
        task: Task,
        agent: Agent,
        folder: Path,
        worker: WorkerApi,
        secrets: Mapping[str, str],
        toolbox: Toolbox,
    ) -> None:
        self.task = task
        self.agent = agent
        self.folder = folder
        self.worker = worker
        self.secrets = secrets
        self.toolbox = toolbox
        self.readable: tuple[Path, ...] = ()
        """The folders that its sandbox may read besides the workspace."""
        self.lingers = False
        """Whether there is anything to do on exit."""
        self._exits = ExitStack()

    @cached_property
    def definitions(self) -> Definitions:
        """Fetched from the worker on first use, since most attempts never look."""
        return self.worker.ask(GetDefinitions())

    def enter_own_code(self) -> None:
        """The operator's code is about to see this task, and may keep some of it or change anything."""
        if self.agent.process != "reuse":
            self.worker.retire_process()

    def on_exit(self, function: Callable[[], object]) -> None:
        """Call this when the attempt ends by itself, latest first. A killed one takes its processes along."""
        self.lingers = True
        self._exits.callback(function)

    def close(self) -> None:
        self._exits.close()
