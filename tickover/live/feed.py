"""Keeps a board and the selected task's conversation up with the store."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from tickover.live.board import RECENT, WORDS, Board, Branch, StreamedText, moves_a_task
from tickover.live.conversation import Conversation
from tickover.live.outline import matches
from tickover.operations import Store, overview
from tickover_store.model.errors import StoreUnavailable, TickoverError
from tickover_store.model.event import Event
from tickover_store.model.overview import LogHead, TaskRow
from tickover_store.model.task import Task

FAR_BEHIND = 5_000
"""Events. Past this, reading the state again is quicker than folding them, and gives the same board."""
STREAMS = 100
SEARCHED = 20_000
FOUND = 200


@dataclass(frozen=True)
class Selection:
    """What the person is looking at."""

    task: str | None = None
    depths: dict[Branch, int] = field(default_factory=dict)
    search: str = ""


@dataclass
class Search:
    """A search that goes through the store a page at a time."""

    query: str = ""
    left: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    looked: int = 0


class Feed:
    """One thread calls `step`. Others set `wants`, and read the rest while they hold `lock`.

    A step that fails leaves the cursor where it was, so the next one neither skips nor repeats anything.
    """

    def __init__(self, store: Store, recent: int = RECENT) -> None:
        self.lock = threading.Lock()
        self.wants = Selection()
        self.board = Board(recent)
        self.conversation: Conversation | None = None
        self.task: Task | None = None
        """The conversation's task, with its whole input and output."""
        self.search = Search()
        self.head: LogHead | None = None
        """How far the board has come. None until the store has first answered."""
        self.version = 0
        """Grows when the board's rows change."""
        self._store = store
        self._viewer = overview.Viewer(store)
        self._paged: dict[Branch, int] = {}
        self._described: TaskRow | None = None

    def step(self) -> bool:
        """Returns whether there is more to read at once."""
        wants, head = self.wants, overview.head(self._store)
        batch = self._unseen(head)
        if batch is None:
            self._open(head)
        elif batch:
            self._fold(batch, head)
        else:
            self.head = head
        self._page(wants)
        searching = self._search(wants.search)
        with self.lock:
            held = len(self.board.tasks)
            self.board.trim(wants.depths, [*self.search.found, wants.task or ""])
            self.version += held != len(self.board.tasks)
        self._listen()
        return self._converse(wants.task) or searching or (self.head or head).seq < head.seq

    def settle(self) -> None:
        while self.step():
            pass

    def _unseen(self, head: LogHead) -> list[Event] | None:
        """None if the log cannot carry the board forward: it is new, restored, trimmed or far ahead."""
        seen = self.head
        if seen is None or seen.store != head.store or not 0 <= head.seq - seen.seq <= FAR_BEHIND:
            return None
        if head.seq == seen.seq:
            return [] if head.id == seen.id else None
        try:
            batch = overview.events_after(self._store, seen.id)
        except StoreUnavailable:
            raise
        except TickoverError:  # they are in an archive that this machine cannot see
            return None
        return batch if batch and batch[0].seq == seen.seq + 1 else None

    def _open(self, head: LogHead) -> None:
        store, board = self._store, Board(self.board.recent)
        board.agents = {row.name: row for row in overview.agents(store, overview.agent_names(store))}
        asking = overview.tasks(store, overview.newest(store, state="waiting"), asking=True)
        board.tasks = {row.id: row for row in asking}
        wanted = [*overview.newest(store, board.recent), *overview.newest(store, state="running")]
        board.tasks |= self._lacking(board, [*wanted, *(row.parent for row in board.tasks.values())])
        with self.lock:
            self.board, self.head, self.conversation, self.task = board, head, None, None
            self.search, self._paged = Search(), {}
            self.version += 1

    def _fold(self, batch: list[Event], head: LogHead) -> None:
        board = self.board
        born = {event.task for event in batch if event.type == "task.submitted"}
        named = {event.task for event in batch if moves_a_task(event) or event.type == "model.replied"}
        named |= {event.data.get("parent") for event in batch if event.type == "task.submitted"}
        rows = self._lacking(board, named - born)
        added = [event.agent for event in batch if event.type == "agent.added" and event.agent]
        joined = {row.name: row for row in overview.agents(self._store, added)}  # a name may have a past
        if any(event.type == "task.expired" for event in batch):  # an older task may take its place
            rows |= self._lacking(board, overview.newest(self._store, board.recent))
        with self.lock:
            board.tasks |= rows
            board.agents |= joined
            for event in batch:
                board.apply(event)
            self.head = head._replace(id=batch[-1].id, seq=batch[-1].seq)
            self.version += 1

    def _lacking(self, board: Board, ids: Iterable[str | None]) -> dict[str, TaskRow]:
        """The rows of these tasks and of their ancestors that the board does not hold."""
        rows: dict[str, TaskRow] = {}
        while wanted := list({id for id in ids if id and id not in board.tasks and id not in rows}):
            found = list(overview.tasks(self._store, wanted))
            rows |= {row.id: row for row in found}
            ids = [row.parent for row in found]
        return rows

    def _hold(self, ids: Iterable[str | None]) -> None:
        if rows := self._lacking(self.board, ids):
            with self.lock:
                self.board.tasks |= rows
                self.version += 1

    def _page(self, wants: Selection) -> None:
        self._hold([wants.task])
        for branch, depth in wants.depths.items():
            if self._paged.get(branch) != depth:
                self._hold(overview.newest(self._store, depth, agent=branch.agent, parent=branch.parent))
        self._paged = wants.depths

    def _search(self, query: str) -> bool:
        """Look through one more page of the tasks in the store."""
        if query != self.search.query:
            self.search = Search(query, [query, *overview.newest(self._store, SEARCHED)] if query else [])
        search = self.search
        if search.left:
            rows = list(overview.tasks(self._store, search.left[: overview.BATCH]))
            found = [row.id for row in rows if matches(row, query)][: FOUND - len(search.found)]
            self._hold(found)
            search.found += found
            search.looked += len(rows)
            search.left = search.left[overview.BATCH :] if len(search.found) < FOUND else []
        return bool(search.left)

    def _listen(self) -> None:
        board = self.board
        running = [task.id for task in board.newest() if task.state == "running" and task.kind != "flow"]
        after = {task: board.words.get(task, StreamedText()).delta for task in running[:STREAMS]}
        self._viewer.watch(after)
        arrived = overview.last_deltas(self._store, after, WORDS)
        with self.lock:
            for delta in arrived:
                board.write(delta)

    def _converse(self, task_id: str | None) -> bool:
        talk, task = self.conversation, self.task
        if task_id is None:
            with self.lock:
                self.conversation = self.task = None
            return False
        if talk is None or talk.task != task_id:
            talk, task = Conversation(task_id), None
        self._viewer.watch([task_id])
        tail = overview.tail(self._store, task_id, talk.entries, len(talk.messages), talk.delta)
        if tail.round != talk.round or (tail.state is None and talk.state):  # started over, or expired
            talk = Conversation(task_id, tail.round)
            tail = overview.tail(self._store, task_id, 0, 0, talk.delta)
        row = self.board.tasks.get(task_id)
        if not task or row != self._described:
            task = next(iter(overview.whole_tasks(self._store, [task_id])), None)
        with self.lock:
            talk.extend(tail)
            self.conversation, self.task, self._described = talk, task, row
        return tail.more
