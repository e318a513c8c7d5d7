"""The page of one task: what it was asked, what it thought, said and called, and how it stands."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache

from tickover import formatting
from tickover.live.blocks import LONGEST, Block, MessageBlock, ToolCard
from tickover.live.conversation import Conversation, Draft
from tickover.live.steering import asked, title
from tickover.live.ui.ink import BLANK, FAINT, MUTED, Para, Span, age, amount, fitted, heading, mark_of, say
from tickover.live.ui.rows import described
from tickover.terminal import output
from tickover_store.model.overview import TaskRow
from tickover_store.model.task import NANO, Task, bare_output
from tickover_store.model.times import to_ms

_DRAFT = -1
_CARDS: dict[str, Span] = {
    "asked": ("○ next", MUTED),
    "running": ("● running", "cyan"),
    "done": ("✓ done", "green"),
    "failed": ("✗ failed", "red"),
    "waiting": ("◇ waiting", "yellow"),
    "cut off": ("⊘ cut off", MUTED),
    "not run": ("⊘ not run", MUTED),
}
_DECISIONS = {"approve": "Approved", "reject": "Rejected", "answer": "Answered", "expired": "Expired"}


def task_title(task: TaskRow, now: int, width: int) -> list[Para]:
    sign, colour = mark_of(task)
    facts = fitted(
        width,
        (f"needs {task.waiting_for}" if task.request else task.state, colour),
        (task.agent, MUTED),
        (f"attempt {task.attempts}" if task.attempts > 1 else "", "yellow"),
        (f"{amount(task.tokens)} tokens" if task.tokens else "", MUTED),
        (formatting.money(task.nano_usd / NANO) if task.nano_usd else "", MUTED),
        (formatting.span(max((task.finished or now) - task.created, 0) // 1000 or 1), MUTED),
    )
    return [Para(((title(task), "bold"),), ((f"{sign} ", colour),), most=1), Para(facts, most=1)]


def transcript(
    task: Task, talk: Conversation, steps: list[TaskRow], first: int, is_open: Callable[[int], bool], now: int
) -> Iterator[Para]:
    """From the block at `first` on."""
    blocks = talk.blocks
    if first:
        yield from (say(f"↑ {first:,} earlier. Scroll up for them.", MUTED), BLANK)
    elif task.input is not None and not (
        blocks and isinstance(blocks[0], MessageBlock) and blocks[0].role == "system"
    ):
        yield from _said(MessageBlock("user", output.as_text(task.input)[:LONGEST]), -2, is_open(-2))
    for n in range(first, len(blocks)):
        block = blocks[n]
        if isinstance(block, ToolCard):
            yield from _card(block, task, n, is_open(n))
        elif (name := _preamble(blocks, n)) is not None:
            yield from _folded(name, block.text, n, is_open(n))
        else:
            yield from [BLANK] if n and _preamble(blocks, n - 1) else []
            yield from _said(block, n, is_open(n))
    if talk.unreadable:
        yield from (say(f"The conversation cannot be shown in full. {talk.unreadable}", "yellow"), BLANK)
    if talk.draft:
        yield from _draft(talk.draft, is_open(_DRAFT))
    elif task.state == "running" and not steps and not any(map(_is_under_way, blocks[first:])):
        yield from (say("Working…", MUTED), BLANK)
    for message in talk.unread:
        yield from _said(
            MessageBlock("person", message.text, by=f"{message.by or 'a person'}, not read yet"), -2, True
        )
    yield from _steps(steps)
    yield from _standing(task, talk, now)


def _is_under_way(block: Block) -> bool:
    return isinstance(block, ToolCard) and block.status == "running"


def _preamble(blocks: list[Block], n: int) -> str | None:
    """The parts of a prompt that are much the same in every task."""
    roles = [block.role if isinstance(block, MessageBlock) else "" for block in blocks[:3]]
    if n == 0 and roles[0] == "system":
        return "instructions"
    return "history" if n == 1 and roles == ["system", "user", "user"] else None


def _folded(name: str, text: str, n: int, opened: bool) -> Iterator[Para]:
    words = formatting.count(len(text.split()), "word")
    yield Para(((name, MUTED), (f" {words}", FAINT)), (("▾ " if opened else "▸ ", MUTED),), most=1, block=n)
    if opened:
        edge = (("┆ ", FAINT),)
        yield Para(((text.strip(), f"italic {MUTED}"),), edge, edge, block=n)


def _said(said: MessageBlock, n: int, opened: bool) -> Iterator[Para]:
    if said.role == "assistant":
        yield from [say(said.by, "bold")] if said.by else []
        yield from _folded("reasoning", said.reasoning, n, opened) if said.reasoning else ()
        if said.text.strip() or not said.reasoning:
            yield say(said.text.strip()) if said.text.strip() else say("(an empty reply)", f"italic {MUTED}")
    elif said.role == "notice":
        yield Para(
            ((said.by, "magenta"), (f" {_fields(said.text, False)}", MUTED)), most=0 if opened else 1, block=n
        )
    else:
        edge = (("┃ ", "yellow" if said.role == "person" else "blue"),)
        yield from [Para(((said.by or "a person", "yellow"),), edge, most=1)] if said.role == "person" else []
        yield Para(((said.text.strip(), ""),), edge, edge, most=0 if opened else 6, block=n)
    yield BLANK


def _draft(draft: Draft, opened: bool) -> Iterator[Para]:
    if draft.reasoning:
        yield from _folded("reasoning" if draft.text else "thinking…", draft.reasoning, _DRAFT, opened)
    if draft.text:
        *settled, last = draft.text.lstrip().split("\n")  # so that only the last line is wrapped again
        yield from map(say, settled)
        yield Para(((last, ""), ("▍", "cyan")))
    yield BLANK


def _card(card: ToolCard, task: Task, n: int, opened: bool) -> Iterator[Para]:
    status: str = card.status
    if status in ("asked", "running") and task.state != "running":
        status = "waiting" if task.state == "waiting" else "cut off" if status == "running" else status
        status = "not run" if status == "asked" and task.finished else status
    label = _CARDS[status]
    top, edge, end = (((corner, label[1]),) for corner in ("╭ ", "│ ", "╰ "))
    yield Para(
        ((card.name, "bold"), (card.by and f"  {card.by}", MUTED)), top, right=(label,), most=1, block=n
    )
    arguments, result = _fields(card.arguments, opened), card.result.strip()
    body = Para(lead=edge, margin=edge, foot=end, most=0 if opened else 3, block=n)
    if arguments or not result:
        yield body._replace(spans=((arguments or "no arguments", MUTED),), foot=() if result else end)
    if result:
        yield body._replace(spans=((result, "red" if status == "failed" else ""),))
    yield BLANK


@lru_cache(maxsize=256)
def _fields(arguments: str, apart: bool) -> str:
    """A JSON object without its punctuation. Anything else stays as it was written."""
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    if not isinstance(value, dict):
        return arguments
    pairs = (f"{name}: {'null' if each is None else output.as_text(each)}" for name, each in value.items())
    return ("\n" if apart else "  ").join(pairs)


def _steps(steps: list[TaskRow]) -> Iterator[Para]:
    for step in steps:
        sign, colour = mark_of(step)
        yield Para((*described(step), (f"  {step.output}", MUTED)), ((f"{sign} ", colour),), most=1)
    yield from [BLANK] if steps else []


def _standing(task: Task, talk: Conversation, now: int) -> Iterator[Para]:
    for message in talk.messages:
        if message.type != "say":
            by = f" by {message.by}" if message.by else ""
            yield say(
                f"{_DECISIONS[message.type]}{by}{': ' if message.text else '.'}{message.text}", MUTED, most=2
            )
    due = age(to_ms(task.due) - now) if task.due else ""
    if task.request:
        edge, verb = (("┃ ", "yellow"),), "approves" if task.waiting_for == "approval" else "answers"
        since = f"  asked {age(now - to_ms(task.request.asked))} ago" if task.request.asked else ""
        times = since + (due and f"  expires in {due}")
        yield Para(
            ((f"Needs your {task.waiting_for}", "bold yellow"), (times, MUTED)),
            edge,
            most=1,
        )
        yield Para(((asked(task.request, task.reason)[:LONGEST], ""),), edge, edge)
        yield Para(((f"a {verb}, x rejects", MUTED),), edge, most=1)
    elif task.error:
        colour = "red" if task.state == "failed" else MUTED
        edge = (("┃ ", colour),)
        yield Para(
            (
                (task.state.capitalize(), f"bold {colour}"),
                (f"  {task.error.code}" if task.state == "failed" else "", MUTED),
            ),
            edge,
            most=1,
        )
        yield Para(((task.error.message[:LONGEST], ""),), edge, edge)
    elif task.state in ("scheduled", "waiting"):
        what = f"Waits for its {task.waiting_for}" if task.waiting_for else "Scheduled"
        yield Para(((what, "blue"), (due and f"  due in {due}", MUTED)))
        yield say(task.reason or "", MUTED)
    elif task.state == "queued":
        yield say("Waits for a worker.", MUTED)
    elif task.state == "done" and (task.kind == "flow" or talk.unreadable or not talk.blocks):
        yield from (heading("Result"), say(output.as_text(bare_output(task))[:LONGEST]))
