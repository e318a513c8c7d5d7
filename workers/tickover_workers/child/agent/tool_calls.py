"""Running the tool calls of one reply, each at most once unless it is idempotent."""

import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from tickover_store.model.entries import Note, Reply, ToolCall, ToolResult, ToolStarted
from tickover_store.model.errors import StoreUnavailable, TickoverError
from tickover_store.model.outcomes import HANDED_BACK, Deferred, Waiting
from tickover_workers.child.agent import approvals, arguments
from tickover_workers.child.agent.journal import Journal
from tickover_workers.child.tools import results
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.tool import Call, Suspend, Tool, ToolError
from tickover_workers.protocol.agent import AgentJob

_THREADS = 16
_SUSPENDED = "call.suspended"


@dataclass(frozen=True)
class _ReadyCall:
    """A call whose arguments fit and that needs no further approval."""

    id: str
    tool: Tool
    call: Call
    resumed: bool
    """It ran before and asked to wait, so its start is in the log already."""


class ToolCallRunner:
    """Checks, journals and runs the tool calls of each reply."""

    def __init__(self, job: AgentJob, journal: Journal, context: ToolContext) -> None:
        self._job = job
        self._journal = journal
        self._context = context
        self._toolbox = context.toolbox
        self._waits: list[Waiting] = []

    def run(self, reply: Reply) -> Waiting | Deferred | None:
        """Run every call that has no result yet. If some must wait, the others still finish first."""
        self._waits = []
        returned = self._journal.results()
        batch: list[_ReadyCall] = []
        for asked in reply.tool_calls:
            if asked.id in returned or (ready := self._admit(asked, reply)) is None:
                continue
            if ready.tool.serial:
                if not (self._run_together(batch) and self._run_together([ready])):
                    return HANDED_BACK
                batch = []
            else:
                batch.append(ready)
        if not self._run_together(batch):
            return HANDED_BACK
        # Children carry on while a person is asked, so the person comes first.
        return min(self._waits, key=lambda wait: wait.request is None, default=None)

    def _admit(self, asked: ToolCall, reply: Reply) -> _ReadyCall | None:
        try:
            return self._prepare(asked, cut=reply.finish_reason == "length" and asked is reply.tool_calls[-1])
        except ToolError as error:
            self._journal.add(self._failure(asked.id, asked.name, error))
        except Suspend as suspend:
            self._waits.append(suspend.waiting)
        return None

    def _prepare(self, asked: ToolCall, *, cut: bool) -> _ReadyCall:
        latest = self._latest(asked.id)
        known = self._toolbox.get(asked.name)
        if isinstance(latest, ToolStarted) and not (known and known.idempotent):
            raise ToolError(
                "The call was cut off while it ran, so its outcome is unknown: it may or may not have "
                "taken effect. Check before you repeat it."
            )
        # A native API gives "{}" for arguments that were cut off before they began.
        if cut and (asked.arguments == "{}" or not asked.arguments.rstrip().endswith("}")):
            raise ToolError(
                "The tool did not run, because your reply reached its length limit and the arguments "
                "were cut off. Call it again with less."
            )
        tool, checked = self._toolbox.check(asked.name, arguments.parse(asked.arguments))
        key = self._job.key(asked.id)
        # Masked again because parsing can unescape a secret, and what is shown must be what runs.
        call = Call(self._toolbox.mask(checked), key, self._journal.decision(key))
        call = approvals.admit(
            tool, call, self._journal, self._job, self._context, started=latest is not None
        )
        return _ReadyCall(asked.id, tool, call, resumed=isinstance(latest, Note) and tool.idempotent)

    def _run_together(self, batch: list[_ReadyCall]) -> bool:
        """False if the worker is stopping: calls that it might have to cut off are left to the next."""
        if not batch:
            return True
        starts = [
            ToolStarted(call=ready.id, name=ready.tool.name, arguments=ready.call.arguments)
            for ready in batch
            if not ready.resumed
        ]
        if not self._journal.start_tools(starts):
            return False
        if len(batch) == 1:
            self._journal.add(self._invoke(batch[0]))
            return True
        with ThreadPoolExecutor(min(len(batch), _THREADS)) as pool:
            running = [pool.submit(self._invoke, ready) for ready in batch]
            for count, finished in enumerate(as_completed(running), start=1):
                self._journal.add(finished.result())
                if count < len(batch):  # the last result goes with the next write
                    self._journal.save()
        return True

    def _invoke(self, ready: _ReadyCall) -> ToolResult | Note:
        name = ready.tool.name
        try:
            text = results.as_text(self._toolbox.run(ready.tool, ready.call), self._toolbox.mask)
        except Suspend as suspend:
            self._waits.append(suspend.waiting)
            return Note(name=_SUSPENDED, data={"call": ready.id})
        except (MemoryError, StoreUnavailable):
            raise  # neither is for the model to work around
        except BaseException as error:  # such as SystemExit or CancelledError
            if not isinstance(error, ToolError | TickoverError):
                traceback.print_exc()  # for the worker's log
            return self._failure(ready.id, name, error)
        return ToolResult(call=ready.id, name=name, content=text)

    def _failure(self, call: str, name: str, error: BaseException) -> ToolResult:
        return ToolResult(
            call=call, name=name, content=results.error_text(error, self._toolbox.mask), ok=False
        )

    def _latest(self, call: str) -> ToolStarted | Note | None:
        for entry in reversed(self._journal.entries):
            if isinstance(entry, ToolStarted) and entry.call == call:
                return entry
            if isinstance(entry, Note) and entry.name == _SUSPENDED and entry.data["call"] == call:
                return entry
        return None
