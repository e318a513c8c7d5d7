"""The board as the lines of a tree, given what the person has folded, paged and searched for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tickover.live.board import Board, Branch, is_active
from tickover_store.overview import AgentRow, TaskRow

FIRST_TASKS = 5
FIRST_CHILDREN = 12
PAGE = 25


class Tally(NamedTuple):
    running: int = 0
    asking: int = 0
    failed: bool = False
    """Its newest task did."""


class Line(NamedTuple):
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
    opened: dict[Branch, bool] = field(default_factory=dict)
    depths: dict[Branch, int] = field(default_factory=dict)
    query: str = ""
    inbox: bool = False

    def depth(self, branch: Branch) -> int:
        return self.depths.get(branch, FIRST_CHILDREN if branch.parent else FIRST_TASKS)


def matches(task: TaskRow, query: str) -> bool:
    """Whether every word of the query is somewhere in the task's line."""
    tick = task.level and f"{task.level} tick"
    fields = (task.id, task.agent, task.state, tick, task.step, task.input, task.output, task.error)
    return _has(" ".join(filter(None, (*fields, task.waiting_for, task.reason))), query)


def _has(text: str, query: str) -> bool:
    text = text.casefold()
    return all(word in text for word in query.casefold().split())


def lines(board: Board, shape: Shape, selected: str | None = None) -> list[Line]:
    """Agents with tasks in the window come first. The selected task stays, however old it grows."""
    if shape.inbox:
        asking = [task for task in board.inbox() if matches(task, shape.query)]
        return [Line("task", _agent(board, task.agent), task) for task in asking]
    return _Tree(board, shape, selected).lines()


def _agent(board: Board, name: str) -> AgentRow:
    return board.agents.get(name) or AgentRow(name, "removed")


class _Tree:
    def __init__(self, board: Board, shape: Shape, selected: str | None) -> None:
        self._board, self._shape = board, shape
        self._searching = bool(shape.query.strip())
        self._held: defaultdict[str, list[TaskRow]] = defaultdict(list)
        self._beneath: defaultdict[Branch, list[TaskRow]] = defaultdict(list)
        self._wanted: set[str] = set()
        """Tasks that are listed whatever the depth, with their parents."""
        for task in board.newest():
            family = list(board.lineage(task))
            self._held[task.agent].append(task)
            if len(family) > 1:
                self._beneath[Branch(parent=family[1].id)].append(task)
            if all(elder.agent != task.agent for elder in family[1:]):
                self._beneath[Branch(agent=task.agent)].append(task)
            if matches(task, shape.query) if self._searching else is_active(task) or task.id == selected:
                self._wanted.update(each.id for each in family)

    def lines(self) -> list[Line]:
        found = [] if self._searching else [Line("overview")]
        # An agent that was opened by hand keeps its place, or its line would jump away from the cursor.
        newest = self._board.newest()
        busy = {task.agent for task in newest[: self._board.recent]} | {
            t.agent for t in newest if is_active(t)
        }
        agents, query = self._board.agents, self._shape.query
        for name in (*sorted(busy), *sorted((agents.keys() | self._held.keys()) - busy)):
            if name in self._held:
                found += self._of_agent(_agent(self._board, name), name in busy)
            elif not self._searching or _has(name, query):
                found.append(Line("agent", agents[name], open=False if agents[name].tasks else None))
        return found

    def _of_agent(self, agent: AgentRow, busy: bool) -> Iterator[Line]:
        held, branch = self._held[agent.name], Branch(agent=agent.name)
        tasks = self._beneath[branch]
        wanted = any(task.id in self._wanted for task in tasks)
        if self._searching and not wanted and not _has(agent.name, self._shape.query):
            return
        own = busy and any(task.parent not in self._board.tasks for task in tasks)
        opened = self._searching or self._shape.opened.get(branch, own)
        counts = Counter("asking" if task.request else task.state for task in held)
        tally = Tally(counts["running"], counts["asking"], busy and held[0].state == "failed")
        yield Line("agent", agent, open=opened, tally=tally)
        if opened:
            yield from self._of_branch(agent, None, "", agent.tasks - len(held))

    def _of_branch(self, agent: AgentRow, parent: TaskRow | None, guide: str, unheld: int) -> Iterator[Line]:
        branch = Branch(parent=parent.id) if parent else Branch(agent=agent.name)
        tasks, depth = self._beneath[branch], 0 if self._searching else self._shape.depth(branch)
        shown = [task for n, task in enumerate(tasks) if n < depth or task.id in self._wanted]
        hidden = 0 if self._searching else len(tasks) - len(shown) + max(unheld, 0)
        if parent:  # steps read downwards, in the order in which they ran
            shown.reverse()
        if hidden and parent:
            yield Line("more", agent, parent, guide + ("├" if shown else "└"), hidden=hidden)
        for task in shown:
            last = task is shown[-1] and (parent is not None or not hidden)
            yield from self._of_task(agent, task, guide, last)
        if hidden and not parent:
            yield Line("more", agent, None, guide + "└", hidden=hidden)

    def _of_task(self, agent: AgentRow, task: TaskRow, guide: str, last: bool) -> Iterator[Line]:
        branch = Branch(parent=task.id)
        usually = (
            task.state != "done" or task.id in self._wanted or task is self._beneath[Branch(agent.name)][0]
        )
        opened = self._searching or self._shape.opened.get(branch, usually)
        yield Line("task", agent, task, guide + ("└" if last else "├"), opened if task.children else None)
        if opened and task.children:
            unheld = task.children - len(self._beneath[branch])
            yield from self._of_branch(agent, task, guide + ("  " if last else "│ "), unheld)
