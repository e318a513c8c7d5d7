"""One turn of a flow's task: collect what has ended, plan, spawn what is missing, and wait."""

import structlog
from pydantic import JsonValue

from tickover_schedules.definitions.flows import Flow, Runner, Sop
from tickover_store.common.batches import batched
from tickover_store.model.entries import Note
from tickover_store.model.errors import Invalid, LimitExceeded, NotFound
from tickover_store.model.inputs import encode_input
from tickover_store.model.outcomes import Done, Failed, Outcome, Waiting
from tickover_store.model.task import FINISHED, Task
from tickover_store.tasks import leases, records
from tickover_workers.attempts.run import Run
from tickover_workers.flows import leaves, planning, workspaces
from tickover_workers.flows.ledger import Ledger, event, result_of, totals
from tickover_workers.flows.plans import Halt, Plan, Situation, Step
from tickover_workers.flows.specs import Function, Map, Question, Spec

log = structlog.get_logger()

_BATCH = 200
"""A large map must not hold up the store for everyone else."""


def advance(run: Run) -> Outcome:
    spec = Spec.model_validate(run.spec)
    if isinstance(spec.part, Function):
        return leaves.call(run, spec, spec.part)
    if isinstance(spec.part, Question):
        return leaves.ask(run, spec, spec.part)
    flow = spec.definition()
    if isinstance(flow, Runner):
        return leaves.stream(run, spec, flow)
    return _Turn(run, spec, flow).take()


class _Turn:
    def __init__(self, run: Run, spec: Spec, flow: Flow) -> None:
        self.run, self.spec, self.flow = run, spec, flow
        self.ledger = Ledger.read(run.journal, spec.saved)
        self.mapping = isinstance(spec.part, Map)
        self.models = {table: model.name for table, model in run.definitions.models.items()}
        self.notes: list[Note] = []

    def take(self) -> Outcome:
        starting = self.run.task.attempts != self.ledger.attempt
        if starting:
            self._start()
        children = self.run.persistently(
            records.steps, self.run.store, self.run.task.id, list(self.ledger.open)
        )
        failure = self._collect(children, starting)
        if failure:
            return self._fail(failure)
        progress = self.ledger.progress()
        workspace = workspaces.of_run(self.run.store.namespace, self.run.task.id, self.run.round)
        situation = Situation(workspace, self.spec, self.run.task.input, progress, self.models)
        plan = planning.plan(self.flow, situation)
        if halt := plan.halt or _unfit([step for step in plan.wanted if step.name not in children]):
            return self._fail(halt)
        if not plan.wanted:
            return self._finish(plan)
        left = self._time_left()
        if left is not None and left <= 0:
            return self._fail(
                Halt("timeout", f"It took over {self.spec.timeout:g} s. Raise its node's timeout.")
            )
        try:
            self._launch(plan.wanted, children)
        except (Invalid, LimitExceeded, NotFound) as refusal:
            return self._fail(Halt("step_refused", f"A step could not start. {refusal}"))
        names = ", ".join(step.name for step in plan.wanted[:5]) + (", ..." if plan.wanted[5:] else "")
        return Waiting(
            waiting_for="children", reason=names, until="all" if self.mapping else "any", seconds=left
        )

    def _start(self) -> None:
        resumed = bool(self.ledger.attempt or self.spec.saved)
        start: dict[str, JsonValue] = {"flow": self.spec.flow, "kind": self.flow.kind, "resumed": resumed}
        self._note("flow_start", start | {"attempt": self.run.task.attempts, "at": self._now()})
        if isinstance(self.flow, Sop):
            keep = self.run.definitions.store.keep
            self.run.persistently(workspaces.sweep, self.run.store, self.run.folder, keep)
            for warning in self.flow.missing_models(self.models):
                log.warning(warning, flow=self.spec.flow)
                self._note("warning", {"message": warning})

    def _collect(self, children: dict[str, Task], starting: bool) -> Halt | None:
        """Note each result. On a new start, the steps that did not finish are left to be revived."""
        setbacks = []
        for name, child in sorted(children.items(), key=lambda item: item[1].finished or item[1].created):
            node = self.ledger.open[name]
            if child.state not in FINISHED or (starting and child.state != "done"):
                continue
            if child.error and not planning.survives(self.flow, node):
                why = f"Step {name!r} (task {child.id}) ended as {child.state}: {child.error.message}"
                code = "step_cancelled" if child.state == "cancelled" else child.error.code
                setbacks.append(Halt(code, why, node))
                continue
            result = result_of(child).model_dump(mode="json")
            self._note("node_done", {"node": node, "step": name, "task": child.id, **result})
        return next(iter(setbacks), None)

    def _launch(self, wanted: list[Step], children: dict[str, Task]) -> None:
        # Steps are revived before the start is written: after it, a failed one counts as a new failure.
        stopped = [child.id for step in wanted if (child := children.get(step.name)) and child.error]
        for batch in batched(stopped, _BATCH):
            self.run.persistently(leases.revive, self.run.store, self.run.lease, batch)
        for step in wanted:
            if step.name not in self.ledger.open:
                self._note("node_start", {"node": step.node, "step": step.name})
        self._write()
        for steps in batched((step for step in wanted if step.name not in children), _BATCH):
            self.run.persistently(leases.spawn, self.run.store, self.run.lease, list(map(self._child, steps)))

    def _child(self, step: Step) -> leases.ChildTask:
        spec = step.spec
        if isinstance(spec, Spec) and (saved := self.ledger.saved.inside.get(step.name)):
            spec = spec.model_copy(update={"saved": saved})
        return leases.ChildTask(
            agent=step.agent,
            kind="flow" if isinstance(spec, Spec) else "task",
            input=step.input,
            step=step.name,
            spec=spec.model_dump(mode="json"),
            max_attempts=step.max_attempts,
        )

    def _now(self) -> int:
        return self.run.persistently(self.run.store.now)

    def _time_left(self) -> float | None:
        if self.spec.timeout is None:
            return None
        return self.spec.timeout - (self._now() - self.ledger.began) / 1000

    def _finish(self, plan: Plan) -> Done:
        sums = totals(self.run.task, len(plan.finished), self._now())
        self._end("flow_done", {"output": plan.output["output"], **sums})
        return Done(output=plan.output)

    def _fail(self, halt: Halt) -> Failed:
        self._end(
            "error", {"code": halt.code, "message": halt.message, "node": halt.node, "limit": halt.limit}
        )
        return Failed(code=halt.code, message=halt.message, retry=self.spec.retry)

    def _end(self, name: str, data: dict[str, JsonValue]) -> None:
        """The last notes are written with the outcome, so the log never tells of an end that did not hold."""
        if len(self.notes) > _BATCH:
            self._write()
        self._note(name, data)
        self.run.hold(*self.notes)

    def _note(self, name: str, data: dict[str, JsonValue]) -> None:
        """A map is one step of its graph, so it adds no events of its own."""
        note = Note(name=name, data=data) if self.mapping else event(name, data)
        self.ledger.add(note)
        self.notes.append(note)

    def _write(self) -> None:
        for batch in batched(self.notes, _BATCH):
            self.run.record(*batch)
        self.notes = []


def _unfit(steps: list[Step]) -> Halt | None:
    for step in steps:
        try:
            encode_input(step.input)
        except (Invalid, LimitExceeded) as refusal:
            return Halt("step_refused", f"Step {step.name!r} could not start. {refusal}", step.node)
    return None
