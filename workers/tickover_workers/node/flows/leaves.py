"""Tasks of kind "flow" that have no steps beneath them: a function, a question, and a runner."""

import json

from pydantic_core import to_jsonable_python

from tickover_schedules.definitions.flows import Runner
from tickover_schedules.definitions.flows.kinds import CODE_TIMEOUT
from tickover_store.model import limits, owners
from tickover_store.model.outcomes import Deferred, Done, Failed, Outcome, Waiting
from tickover_store.model.task import Request
from tickover_store.model.text import as_text
from tickover_workers.common.masks import Mask
from tickover_workers.node.attempt import Attempt, Interrupted
from tickover_workers.node.flows.notes import event, totals
from tickover_workers.node.flows.sharing import SharedValues
from tickover_workers.node.flows.specs import FlowSpec, FunctionPart, QuestionPart
from tickover_workers.node.handlers.task import TASK
from tickover_workers.node.jobs import run_job
from tickover_workers.node.machine import MachineFault
from tickover_workers.process.environment import granted
from tickover_workers.process.exits import (
    Crashed,
    NotLoaded,
    NotStarted,
    OutOfMemory,
    Raised,
    Returned,
    ServerDied,
    TimedOut,
)
from tickover_workers.protocol.base import Answer, Job, parse_answer
from tickover_workers.protocol.flows import FlowCode, FlowRunnerJob, FunctionJob


def call_function(attempt: Attempt, spec: FlowSpec, function: FunctionPart) -> Outcome:
    job = FunctionJob(code=_code(attempt, spec, function))
    exited = _run_code(attempt, spec, job, function, spec.timeout or CODE_TIMEOUT)
    return Done(output={"output": exited.value}) if isinstance(exited, Returned) else exited


def ask_person(attempt: Attempt, spec: FlowSpec, question: QuestionPart) -> Outcome:
    text = SharedValues(attempt).in_text(as_text(attempt.task.input))
    request = Request(id=f"{attempt.task.id}.{attempt.task.attempts}", question=text)
    message = next((message for message in attempt.inbox if message.request == request.id), None)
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


def run_runner(attempt: Attempt, spec: FlowSpec, runner: Runner) -> Outcome:
    """Every turn is the runner's beginning, so it logs a `flow_start` that tells readers to start over."""
    attempt.record(event("flow_start", {"flow": spec.flow, "kind": "runner", "resumed": False}))
    code = FunctionPart(reference=runner.runner, env=runner.env, memory_limit=runner.memory_limit)
    job = FlowRunnerJob(code=_code(attempt, spec, code))
    exited = _run_code(attempt, spec, job, code, spec.timeout or runner.timeout)
    if isinstance(exited, Returned):
        report = exited.value
        if report.error is None:
            sums = totals(attempt.task, report.steps, attempt.retry_while_unavailable(attempt.store.now))
            attempt.buffer(event("flow_done", {**report.final, **report.result, **sums}))
            return Done(output=report.result)
        exited = Failed(code="runner_error", message=report.error, retry=spec.retry)
    if isinstance(exited, Failed):
        attempt.buffer(event("error", {"code": exited.code, "message": exited.message, "node": None}))
    return exited


def _code(attempt: Attempt, spec: FlowSpec, part: FunctionPart) -> FlowCode:
    secrets = tuple(granted(part.env))
    return FlowCode(
        reference=part.reference,
        task=attempt.task,
        round=attempt.round,
        nodes=SharedValues(attempt).resolve(spec.nodes),
        secrets=secrets,
    )


def _run_code(
    attempt: Attempt, spec: FlowSpec, job: Job[Answer], code: FunctionPart, timeout: float
) -> Returned[Answer] | Failed | Deferred:
    secrets = granted(code.env)
    mask = Mask(secrets)
    exited = run_job(
        attempt.fork_server,
        job,
        serve=TASK.serving(attempt),
        env=secrets,
        timeout=timeout,
        memory_limit=code.memory_limit,
        stop=attempt.stop,
    )
    match exited:
        case Returned(value):
            plain = to_jsonable_python(value)
            if len(json.dumps(plain)) <= limits.FILE_BYTES:
                return Returned(parse_answer(job, mask(plain)))
            cause, why = "too_large", f"gave over {limits.FILE_BYTES >> 20} MiB. Return a reference instead."
        case NotStarted(message):
            raise MachineFault(message)
        case NotLoaded(message):
            return owners.outcome_of("cannot_load", mask(message), shown_as="raised")
        case Raised(message):
            cause, why = "raised", f"failed: {message}"
        case Crashed(message):
            cause, why = "crashed", f"crashed: {message}"
        case TimedOut():
            cause, why = "timeout", f"took over {timeout:g} s. Raise its timeout."
        case OutOfMemory():
            cause, why = "out_of_memory", "ran out of memory. Raise the flow's memory_limit."
        case _:
            raise Interrupted
    lost = isinstance(exited, ServerDied)
    return Failed(code=cause, message=mask(f"{code.reference} {why}"), retry=spec.retry, lost=lost)
