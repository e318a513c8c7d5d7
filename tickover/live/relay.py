"""A flow runner's events, as blocks of its conversation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import JsonValue

from tickover.live.blocks import LONGEST, Block, MessageBlock, ToolCard, cut, reports_failure
from tickover_store.model.runner_events import AGENT, TEXT, first, flattened
from tickover_store.model.text import encode

Fields = Mapping[str, JsonValue]


class _Half(NamedTuple):
    """A call or a result whose other half has yet to come."""

    agent: str
    id: str
    name: str
    place: int


class Relay:
    """Turns a runner's events into blocks, pairing each tool call with its result."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._agent = ""
        self._calls: list[_Half] = []
        self._results: list[_Half] = []

    def add(self, type: str, event: Fields) -> None:
        fields = flattened(event)
        named = _text(fields, *AGENT)
        if type == "agent_start":
            self._agent = named or _text(fields, "name") or self._agent
        if type in ("agent_message", "reasoning"):
            self._say(named or self._agent, _text(fields, *TEXT), type == "reasoning")
        elif type in ("tool_call", "tool_result"):
            id, name = (
                _text(fields, "id", "call_id", "tool_call_id"),
                _text(fields, "tool", "tool_name", "name"),
            )
            half = _Half(named or self._agent, id, name, len(self._blocks))
            if type == "tool_call":
                self._call(half, fields)
            else:
                self._result(half, fields, anyones=not named)
        else:
            rest = {key: value for key, value in event.items() if (key, value) != ("type", type)}
            self._blocks.append(MessageBlock("notice", cut(encode(rest)), by=type))

    def _say(self, agent: str, piece: str, reasoning: bool) -> None:
        """Pieces join up until any other event comes between."""
        said, last = MessageBlock("assistant", "", by=agent), self._blocks[-1] if self._blocks else None
        if (
            isinstance(last, MessageBlock)
            and (last.role, last.by) == (said.role, agent)
            and len(last.text) < LONGEST
        ):
            said = last
            self._blocks.pop()
        if reasoning:
            self._blocks.append(replace(said, reasoning=(said.reasoning + cut(piece))[-LONGEST:]))
        else:
            self._blocks.append(replace(said, text=said.text + cut(piece)))

    def _call(self, call: _Half, fields: Fields) -> None:
        arguments = cut(_text(fields, "arguments", "args", "input"))
        if earlier := _take(self._calls, call, by_name=False):  # the runner has started again
            self._blocks[earlier.place] = replace(self._card(earlier), status="cut off")
        if result := _take(self._results, call, by_name=False):
            card = self._card(result)
            self._blocks[result.place] = replace(card, name=call.name or card.name, arguments=arguments)
        else:
            self._calls.append(call)
            self._blocks.append(ToolCard(call.name or "tool", arguments, "running", by=call.agent))

    def _result(self, result: _Half, fields: Fields, *, anyones: bool) -> None:
        call = _take(self._calls, result) or (_take(self._calls, result, anyones=True) if anyones else None)
        if call is None:
            call = result
            self._results.append(result)
            self._blocks.append(ToolCard(result.name or "tool", by=result.agent))
        text = _text(fields, "result", "output", "content", "error")
        failed = reports_failure(encode(fields)) or reports_failure(text)
        card = replace(self._card(call), result=cut(text))
        self._blocks[call.place] = replace(card, status="failed" if failed else "done")

    def _card(self, half: _Half) -> ToolCard:
        card = self._blocks[half.place]
        assert isinstance(card, ToolCard)
        return card


def _take(halves: list[_Half], other: _Half, *, by_name: bool = True, anyones: bool = False) -> _Half | None:
    """Remove the oldest that goes with the other: by id or, if either has none, by the tool's name."""
    own = [half for half in halves if anyones or half.agent == other.agent]
    fitting = [half for half in own if other.id and half.id == other.id]
    if by_name and not fitting:
        fitting = [half for half in own if not (half.id and other.id) and other.name in ("", half.name)]
    return halves.pop(halves.index(fitting[0])) if fitting else None


def _text(fields: Fields, *keys: str) -> str:
    value = first(fields, *keys)
    return "" if value is None else value if isinstance(value, str) else encode(value)
