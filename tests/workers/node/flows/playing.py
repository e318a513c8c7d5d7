"""Run planners by hand, with no store: a test supplies each step's result."""

from tickover_schedules.definitions.flows import parse
from tickover_store.model.task import TaskError
from tickover_workers.node.flows import planning
from tickover_workers.node.flows.plans import PlanInput
from tickover_workers.node.flows.progress import Progress, StepResult
from tickover_workers.node.flows.specs import FlowSpec


class Play:
    def __init__(self, table, input="go", progress=None, models=None, **others):
        flows = {name: parse(each).model_dump(mode="json") for name, each in {"f": table, **others}.items()}
        self.spec, self.input, self.models = FlowSpec(flow="f", flows=flows), input, models or {}
        self.flow = self.spec.definition()
        self.progress = progress or Progress()
        self.steps = []

    @property
    def plan(self):
        return planning.plan(
            self.flow, PlanInput("runs/t1", self.spec, self.input, self.progress, self.models)
        )

    @property
    def pending(self):
        return {step.name: step for step in self.plan.pending}

    def end(self, name, output=None, error=None):
        self.steps.append(self.pending[name])
        result = StepResult(output=output, error=error and TaskError(code="raised", message=error))
        self.progress = self.progress.model_copy(update={"results": self.progress.results | {name: result}})

    def run(self, answer, choose=lambda steps: steps[0]):
        while pending := self.plan.pending:
            step = choose(pending)
            try:
                self.end(step.name, answer(step))
            except ValueError as error:
                self.end(step.name, error=str(error))
        return self.plan

    def renew(self):
        renewals = (*self.progress.renewals, self.plan.failure.limit)
        self.progress = self.progress.model_copy(update={"renewals": renewals})


def graph(links, nodes=None, **keys):
    """From links such as "a>b; b>c:condition". Each node is an agent by default."""
    edges, found = [], {}
    for link in filter(None, links.split(";")):
        ends, _, when = link.strip().partition(":")
        source, to = ends.split(">")
        edges.append({"from": source, "to": to} | ({"when": when} if when else {}))
        found |= {source: {"agent": "ops"}, to: {"agent": "ops"}}
    return {"kind": "graph", "nodes": found | (nodes or {}), "edges": edges, **keys}


def ended(text="", tool=None, **arguments):
    return {"text": text, "tool": tool, "arguments": arguments or None}
