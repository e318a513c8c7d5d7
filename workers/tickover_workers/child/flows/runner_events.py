"""A runner's events, put into one shape and added up to a result."""

import re
from dataclasses import dataclass, field

from pydantic import JsonValue

from tickover_store.model.errors import Invalid
from tickover_store.model.runner_events import AGENT, TEXT, first, flattened
from tickover_workers.child.tools.returns import as_json

Event = dict[str, JsonValue]

# The engine's own types all hold a dot, so a runner cannot pass one of its events off as those.
_LOGGABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOKEN_PAIRS = [("input_tokens", "output_tokens"), ("prompt_tokens", "completion_tokens")]


def read_event(raw: object) -> Event:
    """From a dict, a dataclass or a pydantic model that has a `type`, or an `event` and its `data`."""
    event = as_json(raw)
    if isinstance(event, dict) and "type" not in event and "event" in event:
        event["type"] = event.pop("event")
    if not isinstance(event, dict) or not isinstance(event.get("type"), str):
        raise Invalid(f'The runner yielded {str(raw)[:80]!r}. Yield a dict with a "type" for each event.')
    return event


def log_type(event: Event) -> str:
    return name if _LOGGABLE.fullmatch(name := str(event["type"])) else "runner_event"


@dataclass
class EventTotals:
    """Adds a runner's events up to its output, reasoning and tokens."""

    agent: str = "agent"
    chunks: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, JsonValue] = field(default_factory=dict)
    """In the order in which the agents last spoke."""
    reasoning: list[str] = field(default_factory=list)
    tokens: int = 0
    steps: int = 0
    final: Event = field(default_factory=dict)
    error: str | None = None

    def add(self, event: Event) -> None:
        fields = flattened(event)
        named = first(fields, *AGENT)
        agent, text = str(named or self.agent), first(fields, *TEXT)
        match event["type"]:
            case "agent_start":
                self.agent = agent = str(named or fields.get("name") or agent)
                self._close(agent, None)
            case "agent_message":
                self.chunks.setdefault(agent, []).append(str(text or ""))
            case "reasoning":
                self.reasoning.append(str(text or ""))
            case "agent_done":
                self._close(agent, fields.get("output", text))
                self.tokens += _tokens(fields)
                self.steps += 1
            case "flow_done":
                self.final = fields
            case "error":
                self.error = str(text or fields.get("error") or "The runner reported an error.")

    def result(self) -> dict[str, JsonValue]:
        for agent in list(self.chunks):
            self._close(agent, None)
        return {
            "output": self.final.get("output", next(reversed(self.outputs.values()), None)),
            "reasoning": "".join(self.reasoning),
            "agent_outputs": self.outputs,
            "tokens": _tokens(self.final) or self.tokens,
        }

    def _close(self, agent: str, output: JsonValue) -> None:
        chunks = self.chunks.pop(agent, None)
        if output is not None or chunks is not None:
            self.outputs.pop(agent, None)
            self.outputs[agent] = "".join(chunks or ()) if output is None else output


def _tokens(fields: Event) -> int:
    """A count, or a usage object as the common model interfaces write it."""
    usage = first(fields, "tokens", "usage", "total_tokens")
    if not isinstance(usage, dict):
        return usage if isinstance(usage, int) else 0
    for keys in [("total_tokens",), ("total",), *_TOKEN_PAIRS, ("input", "output")]:
        if counts := [count for key in keys if isinstance(count := usage.get(key), int)]:
            return sum(counts)
    return 0
