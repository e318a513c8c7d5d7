"""The board as the lines of a tree, given what the person has folded, paged and searched for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tickover.live.board import Board, Branch, is_active
from tickover_store.model.overview import AgentRow, TaskRow

FIRST_TASKS = 5
FIRST_TICKS = 2
FIRST_CHILDREN = 12
PAGE = 25

_ID_START = 4


class Tally(NamedTuple):
    """What an agent's tasks are doing, for its line."""

    running: int = 0
    asking: int = 0
    failed: bool = False
    """Its newest task did."""


class Line(NamedTuple):
    """One line of the tree."""

    kind: Literal["overview", "agent", "task", "more"]
    agent: AgentRow | None = None
    """The one that it is listed under. A step is under its flow, and also under the agent that does it."""
    task: TaskRow | None = None
    """For `more`, the parent."""
    guide: str = ""
    open: bool | None = None
    """None if there is nothing beneath it."""
    tally: Tally = Tally()
    hidden: int = 0

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.agent.name if self.agent else "", self.task.id if self.task else ""

    @property
    def branch(self) -> Branch:
        """What lies beneath it."""
        return Branch(parent=self.task.id) if self.task else Branch(agent=self.key[1])


@dataclass
class Shape:
    """What the person has opened, paged and searched for."""

    opened: dict[Branch, bool] = field(default_factory=dict)
    depths: dict[Branch, int] = field(default_factory=dict)
    query: str = ""
    inbox: bool = False

    def depth(self, branch: Branch) -> int:
        return self.depths.get(branch, FIRST_CHILDREN if branch.parent else FIRST_TASKS)


def matches(task: TaskRow, query: str) -> bool:
    """Whether every word of the query is somewhere in the task's line, or the query begins its id."""
    tick = task.level and f"{task.level} tick"
    fields = (task.agent, task.state, tick, task.step, task.input, task.output, task.error)
    text = " ".join(filter(None, (*fields, task.waiting_for, task.reason)))
    return _has(text, query) or (len(query) >= _ID_START and task.id.startswith(query.strip()))


def _has(text: str, query: str) -> bool:
    text = text.casefold()
    return all(word in text for word in query.casefold().split())


def lines(board: Board, shape: Shape, selected: str | None = None) -> list[Line]:
    """Agents with tasks in the window come first. The selected task stays, however old it grows."""
    if shape.inbox:
        asking = [task for task in board.inbox() if matches(task, shape.query)]
        return [Line("task", _agent(board, task.agent), task) for task in asking]
    return _OutlineBuilder(board, shape, selected).lines()


def _agent(board: Board, name: str) -> AgentRow:
    return board.agents.get(name) or AgentRow(name, "removed")


class _OutlineBuilder:
    """Lays the board out as lines."""

    def __init__(self, board: Board, shape: Shape, selected: str | None) -> None:
        self._board, self._shape = board, shape
        self._held: defaultdict[str, list[TaskRow]] = defaultdict(list)
        self._beneath: defaultdict[Branch, list[TaskRow]] = defaultdict(list)
        self._busy: set[str] = set()
        # Tasks, with their parents: those listed whatever the depth, and those that the query finds.
        self._kept: set[str] = set()
        self._found: set[str] = set()
        self._query = shape.query.strip()
        for place, task in enumerate(board.newest()):
            family = list(board.lineage(task))
            self._held[task.agent].append(task)
            if len(family) > 1:
                self._beneath[Branch(parent=family[1].id)].append(task)
            if all(elder.agent != task.agent for elder in family[1:]):
                self._beneath[Branch(agent=task.agent)].append(task)
            if place < board.recent or is_active(task):
                self._busy.add(task.agent)
            if is_active(task) or task.id == selected:
                self._kept.update(each.id for each in family)
            if self._query and matches(task, self._query):
                self._found.update(each.id for each in family)

    def lines(self) -> list[Line]:
        found, agents = [] if self._query else [Line("overview")], self._board.agents
        for name in (*sorted(self._busy), *sorted((agents.keys() | self._held.keys()) - self._busy)):
            named = not self._query or _has(name, self._query)
            if name in self._held:
                found += self._of_agent(_agent(self._board, name), sifted=not named)
            elif named:
                found.append(Line("agent", agents[name], open=False if agents[name].tasks else None))
        return found

    def _of_agent(self, agent: AgentRow, *, sifted: bool) -> Iterator[Line]:
        """With `sifted`, only what the query finds."""
        held, branch, busy = self._held[agent.name], Branch(agent=agent.name), agent.name in self._busy
        tasks = self._beneath[branch]
        if sifted and not any(task.id in self._found for task in tasks):
            return
        # One that only does steps starts folded, since they are listed under their flow.
        usually = any(task.parent is None and (busy or task.id in self._kept) for task in tasks)
        opened = sifted or self._shape.opened.get(branch, usually)
        counts = Counter("asking" if task.request else task.state for task in held)
        tally = Tally(counts["running"], counts["asking"], busy and held[0].state == "failed")
        line = Line("agent", agent, open=opened, tally=tally)
        yield line
        yield from self._under(line, "", agent.tasks - len(held), sifted) if opened else ()

    def _under(self, line: Line, guide: str, unheld: int, sifted: bool) -> Iterator[Line]:
        tasks = self._beneath[line.branch]
        shown = [task for task in tasks if task.id in self._found] if sifted else self._first(line.branch)
        hidden = 0 if sifted else len(tasks) - len(shown) + max(unheld, 0)
        items: list[TaskRow | None] = [*shown, None] if hidden else [*shown]
        if line.task:  # steps read downwards, in the order in which they ran
            items.reverse()
        for task in items:
            fork, stem = ("└", "  ") if task is items[-1] else ("├", "│ ")
            if task is None:
                yield Line("more", line.agent, line.task, guide + fork, hidden=hidden)
                continue
            children = self._beneath[Branch(parent=task.id)]
            usually = task.state != "done" or task is tasks[0] or any(c.id in self._kept for c in children)
            opened = sifted or self._shape.opened.get(Branch(parent=task.id), usually)
            own = Line("task", line.agent, task, guide + fork, opened if task.children else None)
            yield own
            if own.open:
                yield from self._under(own, guide + stem, task.children - len(children), sifted)

    def _first(self, branch: Branch) -> list[TaskRow]:
        """Until the person asks for more, ticks that went well cannot crowd out the other tasks."""
        tasks, depth = self._beneath[branch], self._shape.depth(branch)
        routine: list[str] = []
        others: list[str] = []
        for task in tasks:
            went_well = task.kind == "tick" and task.state == "done"
            (routine if went_well and depth == FIRST_TASKS else others).append(task.id)
        listed = {*others[:depth], *routine[: max(depth - len(others), FIRST_TICKS)]}
        return [task for task in tasks if task.id in listed or task.id in self._kept]
