"""A viewer who comes late, falls behind or loses the store sees what one who saw everything sees."""

import random
from contextlib import closing, suppress

import pytest

from tests.bench import Bench, reply
from tickover.live import feed as feeding
from tickover.live import outline
from tickover.live.board import Board, Branch
from tickover.live.conversation import Conversation
from tickover.live.feed import Feed, Selection
from tickover.live.outline import Shape
from tickover_store.admin import overview
from tickover_store.agents import ticks
from tickover_store.log import events
from tickover_store.model.entries import Reply, TaskMessage, ToolResult, ToolStarted
from tickover_store.model.errors import NotFound, Refused, StoreUnavailable
from tickover_store.model.outcomes import Deferred, Done, Failed, Waiting
from tickover_store.model.task import Request
from tickover_store.redis.store import Store
from tickover_store.tasks import deltas, inbox, journal, leases, lifecycle

RECENT = 4
TEXTS = ["job", "é漢🙂 " * 300, "\x1b[31m[bold]\x00", " two\n lines ", "x" * 199 + "🙂🙂"]
ASK = Waiting(waiting_for="approval", request=Request(id="r", tool="pay", arguments={"usd": 1.5, "to": []}))
OUTCOMES = [
    Done(output="fine"),
    Done(output={"list": [], "text": "漢" * 400}),
    Failed(code="broken", message="It broke."),
    Failed(code="broken", message="It broke again.", retry=True),
    Deferred(reason="Later.", seconds=3600),
    Deferred(reason="At once."),
    Waiting(waiting_for="children"),
    ASK,
]


class Play:
    """Each method is one thing that can happen. `n` chooses to whom."""

    def __init__(self, store):
        self.store, self.bench = store, Bench(store, {"ops": {}, "dev": {}}, slots=50)
        self.ids, self.leases = [self.bench.submit()], {}
        self.start(0, "")

    def any(self, n):
        return self.ids[n % len(self.ids)]

    def running(self, n):
        live = [id for id in overview.newest(self.store, state="running") if id in self.leases]
        if not live:
            raise Refused("nothing runs")
        return self.leases[live[n % len(live)]]

    def record(self, lease, *entries):
        journal.append(self.store, lease, len(journal.read(self.store, lease.task)), entries)

    def submit(self, n, text):
        self.ids.append(self.bench.submit(text, ("ops", "dev")[n % 2], next_tick=n > 6))

    def tick(self, n, text):
        self.ids.append(ticks.run_now(self.store, "ops", ("minute", "hour")[n % 2]).id)

    def start(self, n, text):
        for task in self.bench.rung()[: n + 1]:
            self.leases[task] = self.bench.claim(task).lease

    def spawn(self, n, text):
        kinds = ("flow", "task")[n % 2 :]
        children = [
            leases.ChildTask(step=f"{kind}{n}", agent="dev", input={"a": text}, kind=kind) for kind in kinds
        ]
        self.ids += leases.spawn(self.store, self.running(n), children)

    def write(self, n, text):
        deltas.write(self.store, self.running(n), f"stream {n // 4}", **{("text", "reasoning")[n % 2]: text})

    def reply(self, n, text):
        self.record(self.running(n), reply(n, content=text))

    def call(self, n, text):
        called = ToolStarted(call=f"c{n % 2}", name="look", arguments={"at": text})
        self.record(
            self.running(n), called if n % 3 else ToolResult(call=called.call, name="look", content=text)
        )

    def end(self, n, text):
        leases.finish(self.store, self.running(n), OUTCOMES[n % len(OUTCOMES)])

    def send(self, n, text):
        inbox.send(self.store, self.any(n), TaskMessage(type=("say", "approve")[n % 2], text=text))

    def cancel(self, n, text):
        lifecycle.cancel(self.store, self.any(n))

    def requeue(self, n, text):
        lifecycle.requeue(self.store, self.any(n), fresh=n % 2 == 0)

    def pause(self, n, text):
        ticks.pause(self.store, "dev", paused=n % 2 == 0)

    def apply(self, n, text):
        self.bench.apply({"ops": {}, "dev": {}} if n % 2 else {"ops": {}})

    def expire(self, n, text):
        self.store.redis.zadd(self.store.keys.finished, {self.any(n): 0}, xx=True)
        self.store.run("log/expire", projections=[])


MOVES = ["submit", "start", "spawn", "write", "reply", "call", "end"] * 2
MOVES += ["tick", "send", "cancel", "requeue", "pause", "apply", "expire"]


def viewer(store, recent=RECENT, **wants):
    feed = Feed(store, recent)
    feed.wants = Selection(**wants)
    feed.settle()
    return feed


def seen(feed):
    talk = feed.conversation
    return {
        "tree": outline.lines(feed.board, Shape(), feed.wants.task),
        "inbox": feed.board.inbox(),
        "rows": (feed.board.agents, feed.board.tasks),
        "words": feed.board.words,
        "conversation": talk and (talk.blocks, talk.draft, talk.unread, talk.state),
    }


def from_the_log(store, task):
    talk, kinds = (
        Conversation(task),
        {"model.replied": Reply, "tool.called": ToolStarted, "tool.returned": ToolResult},
    )
    for event in (event for event in events.scan(store) if event.task == task):
        if event.type == "task.expired" or (event.type == "task.requeued" and event.data.get("fresh")):
            talk = Conversation(task)
        elif kind := kinds.get(event.type):
            talk.add(kind(**{name: value for name, value in event.data.items() if name in kind.model_fields}))
    return talk


class Unsteady(Store):
    """A viewer's connection on which, between any two reads, the system moves on or a read fails."""

    meanwhile = None

    def reaching(self):
        if self.meanwhile:
            self.meanwhile()
        return super().reaching()


@pytest.mark.parametrize("seed", [1, 2, 3, 117])
def test_live_late_and_replayed_views_are_equal(store, seed):
    chance, play = random.Random(seed), Play(store)

    def move():
        with suppress(Refused, NotFound):
            getattr(play, chance.choice(MOVES))(chance.randrange(8), chance.choice(TEXTS))

    def meanwhile():
        if chance.random() < 0.3:
            move()
            early.settle()
        elif chance.random() < 0.1:
            raise StoreUnavailable("Not now.")

    with closing(Unsteady(store.url, store.namespace)) as line:
        early, shaky = viewer(store), Feed(line, RECENT)
        loyal = viewer(store, task=play.ids[0])
        for _ in range(12):
            shaky = chance.choice([shaky, shaky, Feed(line, RECENT)])
            early.wants = shaky.wants = Selection(chance.choice(play.ids[-8:]))
            line.meanwhile = meanwhile
            for _ in range(5):
                move()
                early.settle()
                loyal.settle()
                with suppress(StoreUnavailable):
                    shaky.step()
            line.meanwhile = None
            shaky.settle()
            assert seen(early) == seen(shaky) == seen(viewer(store, task=early.wants.task))
            loyal.settle()
            assert seen(loyal) == seen(viewer(store, task=play.ids[0]))

    # The log alone, from its first event, gives the same rows as the state does.
    replayed, whole = Board(), viewer(store, recent=500).board
    for event in events.scan(store):
        replayed.apply(event)
    assert replayed.tasks == whole.tasks
    assert {a.name: a.paused for a in replayed.agents.values()} == {
        a.name: a.paused for a in whole.agents.values()
    }
    for task in play.ids:
        assert from_the_log(store, task).blocks == viewer(store, task=task).conversation.blocks


def test_a_task_that_starts_over_keeps_none_of_its_words_for_any_viewer(store):
    play = Play(store)
    [task] = play.ids
    play.write(0, "Old")
    play.reply(0, "Old words")
    early = viewer(store, task=task)
    lifecycle.cancel(store, task)
    lifecycle.requeue(store, task, fresh=True)
    play.start(0, "")
    early.settle()
    assert (early.conversation.blocks, early.conversation.draft, early.board.words) == ([], None, {})
    assert seen(early) == seen(viewer(store, task=task))

    play.reply(0, "New words")
    early.settle()
    assert [said.text for said in early.conversation.blocks] == ["New words"]
    assert early.conversation.blocks == from_the_log(store, task).blocks


def test_events_that_a_row_already_accounts_for_change_nothing(store):
    play = Play(store)
    play.reply(5, "Hello")
    play.spawn(0, "child")
    board = viewer(store).board
    before = dict(board.tasks), dict(board.agents)
    for event in events.scan(store):
        board.apply(event)
    assert (board.tasks, board.agents) == before
    assert board.tasks[play.ids[0]].tokens == 10


def test_the_window_is_bounded_but_keeps_what_runs_or_needs_a_person(store):
    bench = Bench(store)
    feed = viewer(store)
    running, asking, old = (bench.submit() for _ in range(3))
    bench.claim(running)
    bench.run(ASK, asking)
    bench.run(Failed(code="x", message="No."), old)
    recent = []
    for _ in range(20):
        recent.append(bench.submit())
        bench.run()
        feed.settle()
    assert set(feed.board.tasks) == {running, asking, *recent[-RECENT:]}

    lifecycle.requeue(store, old)
    bench.claim(old)
    feed.settle()
    assert feed.board.tasks[old].attempts == 2


def test_older_tasks_are_paged_in_and_found_by_search(store, monkeypatch):
    monkeypatch.setattr(overview, "BATCH", 7)
    monkeypatch.setattr(feeding.overview, "BATCH", 7)
    bench = Bench(store, slots=0)
    ids = [bench.submit(f"Order {n}") for n in range(40)]
    assert set(viewer(store, depths={Branch(agent="ops"): 10}).board.tasks) == set(ids[-10:])
    assert viewer(store, search="ORDER 39 queued").search.found == [ids[39]]

    feed = viewer(store, search=ids[0])
    assert [line.task.id for line in outline.lines(feed.board, Shape(query=ids[0])) if line.task] == ids[:1]


@pytest.mark.parametrize("how", ["far behind", "trimmed", "restored"])
def test_a_viewer_that_the_log_cannot_carry_reads_the_state_again(store, monkeypatch, how):
    bench = Bench(store, slots=0)
    bench.submit("before")
    feed = viewer(store)
    board = feed.board
    if how == "restored":
        store.redis.delete(*store.redis.keys(store.keys.prefix + "*"))
        bench = Bench(store, slots=0)
    for n in range(3):
        bench.submit(f"after {n}")
    if how == "far behind":
        monkeypatch.setattr(feeding, "FAR_BEHIND", 2)
    elif how == "trimmed":
        store.redis.xtrim(store.keys.log, 1, approximate=False)
    feed.settle()
    assert feed.board is not board
    assert seen(feed) == seen(viewer(store))


def test_two_tasks_that_use_one_call_id_keep_their_own_cards(store):
    play = Play(store)
    play.submit(1, "other")
    play.start(0, "")
    for task, content in zip(play.ids, ("ours", "theirs"), strict=True):
        play.record(play.leases[task], ToolResult(call="call_1", name="look", content=content))
    feed, results = Feed(store), []
    for task in play.ids:
        feed.wants = Selection(task)
        feed.settle()
        results.append([card.result for card in feed.conversation.blocks])
    assert results == [["ours"], ["theirs"]]


def test_history_is_read_once_and_in_pages(store):
    play = Play(store)
    lease = play.running(0)
    play.record(lease, *(reply(content=f"Reply {n}") for n in range(450)))
    feed = Feed(store)
    feed.wants = Selection(lease.task)
    assert feed.step()
    assert len(feed.conversation.blocks) == 200
    feed.settle()
    first = feed.conversation.blocks[0]

    play.record(lease, reply(content="One more"))
    feed.settle()
    assert len(feed.conversation.blocks) == 451
    assert feed.conversation.blocks[0] is first
