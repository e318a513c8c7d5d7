"""Plan a procedure: each step is submitted, judged, and tried again until it passes."""

from collections import defaultdict

from pydantic import JsonValue

from tickover_schedules.definitions.flows.sop import ModelChoice, Seat, SessionSettings, Sop, SopStep
from tickover_store.model.entries import Message
from tickover_store.model.task import Value
from tickover_store.model.text import as_text
from tickover_workers.node.flows import prompts, workspaces
from tickover_workers.node.flows.plans import FlowFailure, Plan, PlanInput, Step, numbered
from tickover_workers.node.flows.progress import StepResult, step_output
from tickover_workers.node.flows.specs import FlowSpec, QuestionPart
from tickover_workers.protocol.steps import OutputTool, StepOptions

_SUBMIT_VERDICT = OutputTool(
    name="submit_verdict",
    description="Give your verdict on the submission. This ends your turn.",
    parameters={
        "type": "object",
        "properties": {
            "passed": {"type": "boolean"},
            "message": {"type": "string", "description": "Why. On a rejection, what must change."},
        },
        "required": ["passed", "message"],
    },
)


class Verdict(Value):
    """A verifier's judgement of one submission."""

    passed: bool
    message: str = ""


class _Unfinished(Exception):
    """The walk has come to a step that has yet to run, or to one that is out of attempts."""


def plan_procedure(sop: Sop, inputs: PlanInput) -> Plan:
    walk = _ProcedureWalk(sop, inputs)
    given: list[prompts.Part] = [("Input", inputs.input), *prompts.outputs(inputs.spec.nodes)]
    try:
        for number, step in enumerate(sop.steps, 1):
            submission = walk.perform(number, step, given)
            given = [("Result of the previous step", submission)]
            walk.plan.output = {"output": submission}
    except _Unfinished:
        walk.plan.output = {}
    return walk.plan


def node_name(number: int) -> str:
    return f"step-{number}"


class _ProcedureWalk:
    """One pass over a procedure's steps, as far as its known results go."""

    def __init__(self, sop: Sop, inputs: PlanInput) -> None:
        self.sop, self.inputs, self.plan = sop, inputs, Plan()
        self.sessions: dict[str, list[Message]] = defaultdict(list)

    def perform(self, number: int, step: SopStep, given: list[prompts.Part]) -> str:
        node = node_name(number)
        work = f"Step {number} of {len(self.sop.steps)}: {step.subject}\n{step.description}".strip()
        text = prompts.compose(f"{work}\n\nYour final answer is your submission.", given)
        attempts = self.inputs.progress.allowance(node, step.max_attempts)
        for attempt in range(1, attempts + 1):
            submission = step_output(self._converse(node, attempt, step.executor, text).output).text
            if submission.strip():
                shown = [("The step", work), *given, ("Submission", submission)]
                verdict = self._judge(f"{node}-verdict", attempt, step, shown)
            else:
                verdict = Verdict(passed=False, message="You submitted nothing.")
            if verdict.passed:
                return submission
            lead = f"Your submission for {step.subject!r} was rejected. Submit it again, whole and mended."
            text = prompts.compose(lead, [("Feedback", verdict.message or "No reason was given.")])
        why = (
            f"Step {number} ({step.subject}) was rejected on all {attempts} of its max_attempts. "
            f"The last feedback: {verdict.message[:500] or 'none'}"
        )
        self.plan.failure = FlowFailure("rejected", why, node, limit=node)
        raise _Unfinished

    def _judge(self, node: str, attempt: int, step: SopStep, shown: list[prompts.Part]) -> Verdict:
        if step.verifier is None:
            return Verdict(passed=True)
        if seat := step.verifier.seat:
            criteria = step.verifier.criteria or "It does what the step asks."
            lead = "Judge this submission, then call submit_verdict."
            text = prompts.compose(lead, [("Criteria", criteria), *shown])
            ended = step_output(self._converse(node, attempt, seat, text, _SUBMIT_VERDICT).output)
            if ended.tool is None:
                return Verdict(passed=False, message=f"The verifier gave no verdict. {ended.text}".strip())
            return Verdict.model_validate(ended.arguments)
        # Each attempt asks through a task of its own, so a late verdict cannot reach the next one.
        name, flow = numbered(node, attempt), self.inputs.spec.flow
        if result := self.plan.take(self.inputs.progress, name, node):
            return Verdict.model_validate(result.output)
        question = QuestionPart(text=step.verifier.question or "Does this submission pass?", verdict=True)
        text = prompts.compose(question.text, shown)
        self.plan.pending.append(Step(name, node, flow, text, FlowSpec(flow=flow, part=question), 1))
        raise _Unfinished

    def _converse(self, node: str, attempt: int, seat: Seat, text: str, *tools: OutputTool) -> StepResult:
        name = numbered(node, attempt)
        result = self.plan.take(self.inputs.progress, name, node)
        if result is None:
            self.plan.pending.append(Step(name, node, seat.agent_id, text, self._options(seat, tools)))
            raise _Unfinished
        ended = step_output(result.output)
        verdict = f"\nMy verdict: {as_text(ended.arguments)}" if ended.tool else ""
        self.sessions[seat.session_key] += [
            Message(role="user", content=text),
            Message(role="assistant", content=(ended.text + verdict).strip() or "(no answer)"),
        ]
        return result

    def _options(self, seat: Seat, tools: tuple[OutputTool, ...]) -> StepOptions:
        """No permission mode grants anything: those that would leave the agent as it is."""
        settings = self.sop.session_settings.get(seat.session_key, SessionSettings())
        model, params = self._model(settings.chat_model_config)
        fallback, fallback_params = self._model(settings.fallback_chat_model_config)
        return StepOptions(
            history=tuple(self.sessions[seat.session_key]),
            endings=tools,
            model=model,
            params=params,
            fallback=fallback,
            fallback_params=fallback_params,
            read_only=settings.permission_mode == "explore",
            unattended=settings.permission_mode == "dont_ask",
            workspace=self._workspace(seat.session_key),
        )

    def _model(self, choice: ModelChoice | None) -> tuple[str | None, dict[str, JsonValue]]:
        table = choice.among(self.inputs.models) if choice else None
        return (table, choice.params) if choice and table else (None, {})

    def _workspace(self, key: str) -> str:
        run = self.inputs.workspace
        return run if self.sop.workspace_grain == "run" else workspaces.of_session(run, key)
