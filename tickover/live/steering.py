"""What a person can do to the selected line, and what they are asked first."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from tickover.live.outline import Line
from tickover.operations import Store, agents, tasks
from tickover_store.model.agent import operator_source
from tickover_store.model.entries import Decision
from tickover_store.model.overview import AgentRow, TaskRow, excerpt
from tickover_store.model.task import FINISHED, Request, new_id


@dataclass(frozen=True)
class Action:
    """It is bound to its task and its request, so whatever moves on screen meanwhile cannot redirect it."""

    key: str
    label: str
    perform: Callable[[str], object]
    """Takes what was typed."""
    done: str
    asks: Literal["nothing", "consent", "text", "optional text"] = "nothing"
    question: str = ""
    detail: str = ""


def title(task: TaskRow) -> str:
    if task.level:
        return f"{task.level} tick"
    return task.input or task.step or task.id


def asked(request: Request, reason: str | None) -> str:
    """The whole of what is being decided. A flow's step has its question in `reason`."""
    if request.tool:
        defaults = f"\nand by default {json.dumps(request.defaults, ensure_ascii=False)}"
        call = f"{request.tool} {json.dumps(request.arguments, indent=2, ensure_ascii=False)}"
        return call + defaults if request.defaults else call
    question = request.question or ""
    return question if excerpt(reason) in excerpt(question) else f"{reason}\n\n{question}"


def offered(store: Store, line: Line | None, by: str | None) -> list[Action]:
    if line and line.kind == "task" and line.task:
        return [*_decisions(store, line.task, by), *_for_task(store, line.task, by)]
    if line and line.kind == "agent" and line.agent and line.agent.kind != "removed":
        return list(_for_agent(store, line.agent, by))
    return []


def _decisions(store: Store, task: TaskRow, by: str | None) -> Iterator[Action]:
    if not (request := task.request):
        return

    def deciding(kind: Decision) -> Callable[[str], object]:
        return lambda text: tasks.decide(store, task.id, kind, text, request=request.id, by=by)

    who, detail = task.agent, asked(request, task.reason)
    if task.waiting_for == "approval":
        yield Action(
            "a", "approve", deciding("approve"), "Approved.", "consent", f"Let {who} go ahead?", detail
        )
    else:
        yield Action("a", "answer", deciding("answer"), "Answered.", "text", f"Answer {who}", detail)
    yield Action(
        "x", "reject", deciding("reject"), "Rejected.", "optional text", f"Tell {who} no, and why", detail
    )


def _for_task(store: Store, task: TaskRow, by: str | None) -> Iterator[Action]:
    named = f"{task.agent}: {title(task)}"
    if task.state not in FINISHED and task.kind != "flow":
        yield Action(
            "m",
            "message",
            lambda text: tasks.say(store, task.id, text, by=by),
            "Sent. The model reads it before its next reply.",
            "text",
            "Message this task",
            named,
        )
    if task.state in ("failed", "cancelled"):
        yield Action(
            "r", "requeue", lambda _: tasks.requeue(store, task.id), "Requeued. It resumes where it was."
        )
        yield Action(
            "R",
            "start over",
            lambda _: tasks.requeue(store, task.id, fresh=True),
            "Requeued from the start.",
            "consent",
            "Start this task over?",
            f"{named}\n\nIts conversation is deleted, and its tools run again.",
        )
    if task.state not in FINISHED or (task.state == "failed" and task.kind == "tick"):
        effect = "The signals that it took are dropped." if task.kind == "tick" else "It stops at once."
        yield Action(
            "c",
            "cancel",
            lambda _: tasks.cancel(store, task.id),
            "Cancelled.",
            "consent",
            "Cancel this task and all its descendants?",
            f"{named}\n\n{effect}",
        )


def _for_agent(store: Store, agent: AgentRow, by: str | None) -> Iterator[Action]:
    name, occasion = agent.name, new_id()

    def key(text: str) -> str:
        """A request that timed out may have been applied. Sent again from its dialog, it counts once."""
        return f"watch-{occasion}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:16]}"

    if agent.kind == "agent":
        yield Action(
            "m",
            "message",
            lambda text: agents.signal(
                store, name, text, key=key(text), urgent=True, source=operator_source(by)
            ),
            f"Sent. {name} reads it once it is resumed." if agent.paused else f"Sent to {name}.",
            "text",
            f"Message {name}",
            "It arrives as an urgent signal, which starts a minute tick.",
        )
    yield Action(
        "n",
        "new task",
        lambda text: tasks.submit(store, name, text, key=key(text)),
        "Submitted.",
        "text",
        f"Give {name} a task",
    )
    if agent.kind == "agent" and agent.paused:
        yield Action("p", "resume", lambda _: agents.resume(store, name), f"Resumed {name}.")
    elif agent.kind == "agent":
        detail = "It has no ticks until you resume it. Its signals are kept."
        yield Action(
            "p",
            "pause",
            lambda _: agents.pause(store, name),
            f"Paused {name}.",
            "consent",
            f"Pause {name}?",
            detail,
        )
