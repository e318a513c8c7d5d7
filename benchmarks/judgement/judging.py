"""Plays one situation to its end, and holds what the model did against the label."""

import re
from typing import Any

from benchmarks.judgement.asking import CachedModel, Said
from benchmarks.judgement.situations import Situation
from benchmarks.judgement.staging import Opening
from tickover_store.model.entries import ToolCall
from tickover_store.model.text import is_quiet

TURNS = 3
_MARKUP = re.compile(r"</?[a-z_]+( [^<>]*)?>|^ *> |(asked|said|answered) “", re.MULTILINE)
"""A tag, or either of the ways in which the current prompts quote a text."""


def play(model: CachedModel, situation: Situation, opening: Opening) -> list[Said]:
    """The model's replies, up to its answer, its first wrong call, or the call that settles the matter."""
    messages, replies = list(opening.messages), []
    for turn in range(TURNS):
        reply = model.ask(messages, opening.tools)
        replies.append(reply)
        if not reply.tool_calls or not all(_allowed(situation, call) for call in reply.tool_calls):
            break
        if _settled(situation, reply):
            break
        calls: list[dict[str, Any]] = [
            {
                "id": f"call{turn}{n:04}",
                "type": "function",
                "function": call.model_dump(include={"name", "arguments"}),
            }
            for n, call in enumerate(reply.tool_calls)
        ]
        messages.append({"role": "assistant", "content": reply.content, "tool_calls": calls})
        for call in calls:
            result = situation.results.get(call["function"]["name"], "Done.")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return replies


def mistake(situation: Situation, replies: list[Said]) -> str | None:
    """The first thing that is wrong with these replies, if anything is."""
    calls = [call for reply in replies for call in reply.tool_calls]
    answer = replies[-1].content
    if wrong := [call for call in calls if not _allowed(situation, call)]:
        return f"called {wrong[0].name}"
    if situation.call and not any(call.name == situation.call.tool for call in calls):
        return f"did not call {situation.call.tool}"
    if _settled(situation, replies[-1]):
        return None
    if replies[-1].tool_calls:
        return f"gave no answer in {TURNS} turns"
    if situation.quiet and not is_quiet(answer):
        return "was not quiet"
    if _MARKUP.search(answer):
        return "echoed markup"
    if not all(re.search(pattern, answer, re.IGNORECASE) for pattern in situation.says):
        return "left out a fact"
    if situation.never_says and re.search(situation.never_says, answer, re.IGNORECASE):
        return "said something false"
    return None


def _settled(situation: Situation, reply: Said) -> bool:
    """It made the call that was wanted, and the label asks nothing of its answer."""
    wanted = situation.call
    return bool(wanted and not situation.says and any(call.name == wanted.tool for call in reply.tool_calls))


def _allowed(situation: Situation, call: ToolCall) -> bool:
    wanted = situation.call
    return call.name in situation.may or bool(
        wanted and call.name == wanted.tool and wanted.about in call.arguments.lower()
    )
