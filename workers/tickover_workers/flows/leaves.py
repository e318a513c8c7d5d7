"""Tasks of kind "flow" that have no steps beneath them: a function, a question, and a runner."""

import json

from pydantic import JsonValue

from tickover_schedules.definitions.flows import Runner
from tickover_schedules.definitions.flows.kinds import CODE_TIMEOUT
from tickover_store.model import limits
from tickover_store.model.outcomes import Done, Failed, Outcome, Waiting
from tickover_store.model.task import Request, Value
from tickover_store.model.text import as_text
from tickover_workers.agent.grants import granted
from tickover_workers.attempts.run import Run
from tickover_workers.flows.hosted import Order
from tickover_workers.flows.ledger import event, totals
from tickover_workers.flows.specs import Function, Question, Spec
from tickover_workers.isolation import Crashed, Raised, Returned, TimedOut
from tickover_workers.tools.masks import Mask


class _Report(Value):
    result: dict[str, JsonValue]
    steps: int
    error: str | None
    final: dict[str, JsonValue]


def call(run: Run, spec: Spec, function: Function) -> Outcome:
    ending = _host(run, spec, "call_function", function, spec.timeout or CODE_TIMEOUT)
    return Done(output={"output": ending.value}) if isinstance(ending, Returned) else ending


def ask(run: Run, spec: Spec, question: Question) -> Outcome:
    request = Request(id=f"{run.task.id}.{run.task.attempts}", question=as_text(run.task.input))
    message = next((message for message in run.inbox if message.request == request.id), None)
    if message is None:
        return Waiting(
            waiting_for="approval" if question.verdict else "answer",
            reason=question.text,
            request=request,
            seconds=spec.timeout,
        )
    if message.type == "expired":
        return Failed(code="timeout", message="Nobody answered in time.", retry=spec.retry)
    if question.verdict:
        return Done(output={"output": {"passed": message.type == "approve", "message": message.text}})
    if message.type == "reject":
        return Failed(code="rejected", message=f"A person declined to answer. {message.text}".strip())
    return Done(output={"output": message.text})


def stream(run: Run, spec: Spec, runner: Runner) -> Outcome:
    """Every turn is the runner's beginning, so it logs a `flow_start` that tells readers to start over."""
    run.record(event("flow_start", {"flow": spec.flow, "kind": "runner", "resumed": False}))
    code = Function(reference=runner.runner, env=runner.env, memory_limit=runner.memory_limit)
    ending = _host(run, spec, "run_runner", code, spec.timeout or runner.timeout)
    if isinstance(ending, Returned):
        report = _Report.model_validate(ending.value)
        if report.error is None:
            sums = totals(run.task, report.steps, run.persistently(run.store.now))
            run.hold(event("flow_done", {**report.final, **report.result, **sums}))
            return Done(output=report.result)
        ending = Failed(code="runner_error", message=report.error, retry=spec.retry)
    if isinstance(ending, Failed):
        run.hold(event("error", {"code": ending.code, "message": ending.message, "node": None}))
    return ending


def _host(run: Run, spec: Spec, entry: str, code: Function, timeout: float) -> Returned | Failed:
    secrets = granted(code.env)
    mask, name = Mask(secrets), code.reference
    ending = run.isolated(
        f"tickover_workers.flows.hosted:{entry}",
        Order(reference=name, task=run.task, round=run.round, nodes=spec.nodes, secrets=tuple(secrets)),
        env=secrets,
        timeout=timeout,
        memory_limit=code.memory_limit,
    )
    match ending:
        case Returned(value) if len(json.dumps(value)) <= limits.FILE_BYTES:
            return Returned(mask(value))
        case Returned():
            cause, why = "too_large", f"gave over {limits.FILE_BYTES >> 20} MiB. Return a reference instead."
        case Raised(message):
            cause, why = "raised", f"failed: {message}"
        case Crashed(message):
            cause, why = "crashed", f"crashed: {message}"
        case TimedOut():
            cause, why = "timeout", f"took over {timeout:g} s. Raise its timeout."
        case _:
            cause, why = "out_of_memory", "ran out of memory. Raise the flow's memory_limit."
    return Failed(code=cause, message=mask(f"{name} {why}"), retry=spec.retry)
