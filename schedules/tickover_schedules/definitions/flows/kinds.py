"""Graphs, swarms and runners as tickover.toml writes them, and the union of all four kinds."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from tickover_schedules.definitions.fields import (
    CASELESS,
    NUMERIC,
    Count,
    Duration,
    Many,
    Name,
    Reference,
    Section,
    Size,
    added,
    quoted,
    refusal,
    suggest,
    tidy,
)
from tickover_schedules.definitions.flows.sop import Sop
from tickover_schedules.definitions.flows.topology import Topology, topology

ACTIONS = ("agent", "call", "flow", "ask")
CODE_TIMEOUT = 600.0


class Node(Section):
    """One step of a graph. It has exactly one of `agent`, `call`, `flow` and `ask`."""

    agent: Name | None = None
    """The agent that does it."""
    call: Reference | None = None
    """A function of yours, called as `call(input, nodes)`."""
    flow: Name | None = None
    """Another flow to run."""
    ask: str | None = None
    """A question for a person, whose answer is the output."""
    prompt: str = ""
    """What the agent is to do."""
    output_schema: dict[str, JsonValue] | None = None
    """A JSON Schema that the agent's answer must fit. The output is then the parsed JSON."""
    input: str | None = None
    """A CEL expression whose value the node gets in place of the flow's input."""
    each: str | None = None
    """A CEL expression that gives a list. The node runs for each item, and gives a list of outputs."""
    on_item_failure: Annotated[Literal["stop", "finish", "skip"], CASELESS] = added("stop")
    """With `each`: fail at once, fail once the other items have finished, or go on without the item."""
    uses: Many[Name] = ()
    """Earlier nodes whose outputs it gets as well as its predecessors'."""
    max_attempts: Count | None = None
    """By default the agent's own, and 1 for other nodes."""
    timeout: Duration | None = None
    """For each attempt. By default the agent's own, 10 minutes for a function, and none otherwise."""
    on_failure: Name | None = None
    """The node to go to when this one has failed, instead of failing the flow."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        actions = [key for key in ACTIONS if getattr(self, key) is not None]
        if len(actions) != 1:
            found = f"This one has {' and '.join(actions)}." if actions else "This one has none."
            raise ValueError(f"A node needs exactly one of agent, call, flow and ask. {found}")
        for key in ("prompt", "output_schema"):
            if getattr(self, key) and self.agent is None:
                raise refusal([((key,), "Only a node with an `agent` takes this. Remove it.")])
        if self.on_item_failure != "stop" and self.each is None:
            raise refusal([(("on_item_failure",), "Only a node with `each` takes this. Remove it.")])
        return self


class Edge(Section):
    """Leads from one node to another, always or when its condition holds."""

    source: Name = Field(alias="from")
    to: Name
    when: str | None = None
    """A CEL condition over `input` and `nodes`. Without one, the edge is always taken."""


class _Described(Section):
    """What every kind of flow has."""

    description: str = ""
    deliver: Many[Name] = ()
    """The sinks that get its result, its failure and its questions."""


class _RunsCode(_Described):
    """A flow that may run the operator's code."""

    env: Many[str] = ()
    """The only environment variables that your code gets."""
    memory_limit: Size | None = None
    """For each process that runs your code."""


class Graph(_RunsCode):
    """Nodes joined by edges, with branches, joins and loops."""

    kind: Literal["graph"] = "graph"
    nodes: dict[Name, Node] = Field(min_length=1, max_length=1_000)
    edges: Many[Edge] = ()
    start: Many[Name] = ()
    """By default, the nodes that nothing leads to."""
    output: Name | None = None
    """The node whose output is the flow's. By default, the one at which the run ended."""
    max_steps: Count | None = None
    """How many node runs the flow may take. By default ten for each node, and at least 50."""

    @property
    def step_limit(self) -> int:
        return self.max_steps or max(50, 10 * len(self.nodes))

    @property
    def links(self) -> tuple[tuple[str, str], ...]:
        """Every way from one node to another: the edges and the failure routes."""
        routes = [(name, node.on_failure) for name, node in self.nodes.items() if node.on_failure]
        return (*((edge.source, edge.to) for edge in self.edges), *routes)

    @property
    def entries(self) -> tuple[str, ...]:
        reached = {to for source, to in self.links if source != to}
        return self.start or tuple(name for name in self.nodes if name not in reached)

    def topology(self) -> Topology:
        return topology(self.entries, self.links)


class Swarm(_Described):
    """Agents that pass one task among themselves."""

    kind: Literal["swarm"] = "swarm"
    agents: Many[Name] = Field(min_length=1)
    """The first one starts."""
    max_handoffs: Count = 20
    ping_pong: Annotated[int, Field(ge=0), NUMERIC] = 6
    """The flow fails at this many handoffs in a row between the same two agents. 0 allows any number."""


class Runner(_RunsCode):
    """Your own orchestration, in one process."""

    kind: Literal["runner"] = "runner"
    runner: Reference
    """An async generator of events, called as `runner(input)`."""
    timeout: Duration = CODE_TIMEOUT
    """For each attempt."""


_KINDS: dict[str, type[Graph | Swarm | Sop | Runner]] = {
    "graph": Graph,
    "swarm": Swarm,
    "sop": Sop,
    "runner": Runner,
}


def parse(table: object) -> Graph | Swarm | Sop | Runner:
    """Choosing the class here keeps the union's tag out of the places that errors name."""
    if isinstance(table, Graph | Swarm | Sop | Runner):
        return table
    if not isinstance(table, dict):
        raise ValueError("It must be a table of keys and values.")
    if "kind" not in table:
        raise refusal([(("kind",), f"This key is required. Choose from: {', '.join(_KINDS)}.")])
    kind = tidy(str(table["kind"]))
    if kind not in _KINDS:
        raise refusal([(("kind",), f"{quoted(table['kind'])} is no kind of flow. {suggest(kind, _KINDS)}")])
    return _KINDS[kind].model_validate({**table, "kind": kind})


Flow = Annotated[Graph | Swarm | Sop | Runner, Field(discriminator="kind"), BeforeValidator(parse)]
