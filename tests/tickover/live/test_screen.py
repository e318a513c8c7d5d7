"""The real app on an 80x24 screen, driven by its keys, over the real store."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import wraps

from redis.exceptions import NoPermissionError
from textual.events import Key

from tests.bench import Bench, reply
from tests.fleet.desk import Desk
from tickover.live.ui.app import Watch
from tickover_store.agents import signals, ticks
from tickover_store.model.agent import is_operator
from tickover_store.model.entries import TaskMessage, ToolCall, ToolResult, ToolStarted
from tickover_store.model.errors import StoreUnavailable
from tickover_store.model.outcomes import Done, Failed, Waiting
from tickover_store.model.task import Request
from tickover_store.tasks import budgets, deltas, inbox, journal, leases, records


def piloted(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    async def sees(self, *texts, without="\0"):
        deadline = time.monotonic() + 60
        while not all(text in self.screen for text in texts) or without in self.screen:
            assert time.monotonic() < deadline, f"{texts}, without {without!r}:\n{self.screen}"
            await asyncio.sleep(0.05)

    async def presses(self, *keys, sees=(), without="\0"):
        await self.pilot.press(*keys)
        await self.sees(*([sees] if isinstance(sees, str) else sees), without=without)

    def types_ahead(self, *keys):
        """All in one read of the terminal, as over a slow link. The pilot would wait after each."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def clicks(self, text):
        await self.sees(text)
        y, row = next((y, strip.text) for y, strip in enumerate(self.strips) if text in strip.text)
        await self.pilot.click(offset=(row.index(text), y))


@asynccontextmanager
async def watching(store, down=0, size=(80, 24)):
    async with Watch(store).run_test(size=size) as pilot:
        person = Person(pilot)
        await person.sees("Overview", "ops")
        await person.presses(*["down"] * down)
        yield person


def ask(bench, text, id="r1", **request):
    task = bench.submit(text)
    waiting_for = "approval" if "tool" in request else "answer"
    bench.run(Waiting(waiting_for=waiting_for, request=Request(id=id, **request)), task)
    return task


def messages(store, task):
    return [(message.type, message.text) for message in inbox.read(store, task)]


@piloted
async def test_the_inbox_approves_rejects_and_answers(store):
    bench = Bench(store)
    first, second = (ask(bench, "Refund", tool="refund", arguments={"usd": usd}) for usd in (129, 9000))
    third = ask(bench, "Ship", question="To Norway?")
    async with watching(store) as person:
        await person.presses("i", sees=("Inbox", "3 for you", "a approve", "x reject", '"usd": 129'))
        await person.presses("a", sees="go ahead?")
        await person.presses("y", sees=("Approved.", '"usd": 9000'))
        await person.presses("x", *"no", "enter", sees=("Rejected.", "a answer"))
        await person.presses("a", "enter", *"yq", "enter", sees="Nothing waits for you.")
        await person.presses("escape", sees="Overview")
    assert [messages(store, task) for task in (first, second, third)] == [
        [("approve", "")],
        [("reject", "no")],
        [("answer", "yq")],
    ]


@piloted
async def test_an_approval_counts_only_for_the_request_that_was_shown(store):
    bench = Bench(store)
    task = ask(bench, "Refund", tool="refund", arguments={"usd": 1})
    async with watching(store) as person:
        await person.presses("i", "a", sees="go ahead?")
        inbox.send(store, task, TaskMessage(type="reject"))
        bench.run(Waiting(waiting_for="approval", request=Request(id="r2", tool="refund")), task)
        await person.presses("y", sees="now waits for a different request")
    assert bench.get(task).state == "waiting"


@piloted
async def test_a_running_task_gets_a_message_and_a_refused_one_is_not_lost(store):
    bench = Bench(store)
    task = bench.submit()
    claim = bench.claim()
    async with watching(store, down=2) as person:
        await person.presses("m", *"hi", "enter", sees="not read yet")
        await person.presses("m", *"zzz")
        bench.end(claim)
        await person.presses("enter", sees=("has ended as done", "zzz"))
    assert messages(store, task) == [("say", "hi")]


@piloted
async def test_an_agent_gets_a_message_and_a_task_and_is_paused_and_resumed(store):
    bench = Bench(store, slots=0)
    async with watching(store, down=1) as person:
        await person.presses("p", sees="Pause ops?")
        await person.presses("y", sees=("ops paused", "p resume"))
        await person.presses("m", *"up", "enter", sees="1 unread signal")
        assert [(signal.text, signal.urgent) for signal in signals.unread(store, "ops", 9)] == [("up", True)]
        assert is_operator(signals.unread(store, "ops", 1)[0].source)
        await person.presses("n", *"go", "enter", sees="○ go")
        await person.presses("p", sees=("Resumed ops.", "p pause"))
    assert [len(bench.events(f"agent.{what}")) for what in ("paused", "resumed")] == [1, 1]
    assert [task.input for task in records.find(store, kind="task")] == ["go"]


@piloted
async def test_cancel_asks_first_and_takes_the_descendants(store):
    bench = Bench(store)
    parent = bench.submit("Parent")
    [child] = leases.spawn(
        store, bench.claim().lease, [leases.ChildTask(step="kid", agent="ops", input="Help")]
    )
    async with watching(store, down=2) as person:
        await person.presses("c", sees="all its descendants?")
        await person.presses("enter", "n", without="all its descendants?")
        assert bench.get(parent).state == "running"
        await person.presses("c", "y", sees=("⊘ Parent", "⊘ kid"))
    assert [bench.get(task).state for task in (parent, child)] == ["cancelled"] * 2


@piloted
async def test_requeue_resumes_and_starting_over_asks_first(store):
    bench = Bench(store)
    task, failure = bench.submit(), Failed(code="broken", message="The disk is full.")
    claim = bench.claim()
    journal.append(store, claim.lease, 0, [reply(content="Half way")])
    bench.end(claim, failure)
    async with watching(store, down=2) as person:
        await person.sees("✗ job The disk", "The disk is full.", "r requeue")
        await person.presses("r", sees=("Waits for a worker.", "Half way"))
        bench.run(failure)
        await person.sees("R start over")
        await person.presses("R", sees="Start this task over?")
        await person.presses("y", sees="Waits for a worker.", without="Half way")
    assert (bench.get(task).state, journal.read(store, task)) == ("queued", [])


@piloted
async def test_a_reply_streams_with_its_reasoning_folded_and_a_card_ends_in_place(store):
    bench = Bench(store)
    bench.submit()
    lease = bench.claim().lease
    async with watching(store) as person:
        deltas.write(store, lease, "a", "Half a sent", "Secret plan")
        await person.sees("At work", "Half a sent")
        await person.presses("down", "down", sees=("Half a sent▍", "▸ reasoning"), without="Secret plan")
        await person.presses("e", sees="Secret plan")
        deltas.write(store, lease, "b", "Again")
        await person.sees("Again▍", without="Half a sent")

        asks = reply(content="Again.", tool_calls=[ToolCall(id="1", name="drain", arguments="{}")])
        journal.append(store, lease, 0, [asks, ToolStarted(call="1", name="drain", arguments={"node": 7})])
        await person.sees("╭ drain", "node: 7", without="▍")
        row = next(n for n, strip in enumerate(person.strips) if "╭ drain" in strip.text)
        assert "● running" in person.strips[row].text
        journal.append(store, lease, 2, [ToolResult(call="1", name="drain", content='{"success": false}')])
        await person.sees('{"success": false}')
        assert "✗ failed" in person.strips[row].text
        assert person.screen.count("drain") == 1


@piloted
async def test_escape_codes_and_markup_show_as_text(store):
    nasty = "[red]a[/]\x1b]0;b\x07\x9b\u202e"
    shown = r"[red]a[/]\x1b]0;b\x07\x9b\u202e"
    bench = Bench(store)
    bench.submit(nasty)
    claim = bench.claim()
    journal.append(
        store, claim.lease, 0, [reply(content=nasty), ToolResult(call="1", name=nasty, content=nasty)]
    )
    bench.end(claim, Waiting(waiting_for="answer", request=Request(id="r", question=nasty)))
    async with watching(store, down=2, size=(140, 30)) as person:
        await person.sees("Needs your answer")
        assert person.screen.count(shown) == 7  # tree, title, input, reply, tool, result and question
        await person.presses("a", sees=("Answer ops", shown))
        assert not set(person.screen) & set("\x1b\x07\x9b\u202e")


@piloted
async def test_an_agents_page_has_its_slots_budget_digest_and_report(store):
    clock = {"second": "50ms", "minute": "100ms", "hour": "1h", "day": "1d"}
    bench = Bench(store, {"ops": {"budget": {"tokens": 4000}}}, clock=clock)
    for level, text in (("hour", "A calm hour."), ("day", "A calm day.")):
        claim = bench.claim(ticks.run_now(store, "ops", level).id)
        budgets.reserve(store, claim.lease, budgets.Reservation(id=level, model="default", tokens=1))
        journal.append(store, claim.lease, 0, [reply(500)])
        bench.end(claim, Done(output=text))
    async with watching(store, down=1, size=(80, 26)) as person:
        await person.sees(
            "! missed", "━━━━━━━━─────────", "2k of 4k", "$0.0030", "A calm hour.", "A calm day."
        )
        assert all(f"│ {level} " in person.screen for level in clock)
        assert "problems" in person.screen.splitlines()[0]


@piloted
async def test_search_folding_and_paging_reach_old_tasks_and_old_replies(store):
    bench = Bench(store, {"ops": {}, "other": {}})
    bench.submit("zebra")
    claim = bench.claim()
    journal.append(store, claim.lease, 0, [reply(content=f"Reply {n}.") for n in range(100)])
    bench.end(claim)
    for n in range(510):
        bench.submit(f"Order {n}")
    async with watching(store, down=7) as person:
        await person.presses("enter", sees="Order 500", without="506 older")
        await person.presses("left", "left", sees=("▸ ops", "other"), without="Order")
        await person.presses("slash", *"zeb", sees="Nothing matches.")
        await person.presses("enter", sees=("✓ zebra", "searched 511 tasks"))
        await person.presses("down", sees="Reply 99.")
        await person.presses("f", "home", sees="Reply 40.", without="Agents")
        await person.presses("home", sees="Reply 0.")
        await person.presses("escape", "escape", sees=("Overview", "other"))


@piloted
async def test_it_has_no_colour_when_asked_and_survives_a_tiny_screen(store, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    ask(Bench(store), "Refund", tool="refund", arguments={})
    async with watching(store, down=2) as person:
        await person.sees("▌└ ◆ Refund", "Needs your approval")
        await person.presses("question_mark", sees=("cancel with descendants", "◆ needs you"))
        styles = [segment.style for strip in person.strips for segment in strip if segment.style]
        assert {c.name for style in styles for c in (style.color, style.bgcolor) if c} == {"default"}
        await person.presses("escape")
        await person.pilot.resize_terminal(20, 5)
        await person.presses("up", "up")
        await person.pilot.resize_terminal(80, 24)
        await person.sees("Waiting for you")
        await person.presses("q")
    assert person.app.return_code == 0


@piloted
async def test_text_that_is_typed_ahead_is_never_taken_for_commands(store):
    bench = Bench(store)
    failed = bench.submit("quarry")
    bench.run(Failed(code="broken", message="No."))
    async with watching(store, down=2) as person:
        await person.sees("r requeue")
        person.types_ahead("slash", *"rry")
        await person.sees("search older tasks too", " rry ", without="Overview")
        await person.presses("escape", "home", sees="Overview")
        person.types_ahead("down", "n", *"quip", "enter")
        await person.sees("○ quip")
    assert bench.get(failed).state == "failed"


@piloted
async def test_the_mouse_selects_and_folds(store):
    bench = Bench(store)
    bench.submit("Parcel")
    journal.append(store, bench.claim().lease, 0, [reply(content="Monday.", reasoning="Secret plan")])
    async with watching(store) as person:
        await person.clicks("└ ● Parcel")
        await person.sees("Monday.", without="Secret plan")
        await person.clicks("▸ reasoning")
        await person.sees("Secret plan")
        await person.clicks("▾ reasoning")
        await person.sees(without="Secret plan")
        await person.clicks("▾ ops")
        await person.sees("▌▾ ops")
        await person.clicks("▾ ops")
        await person.sees("▸ ops", without="└ ● Parcel")


@piloted
async def test_what_is_sent_again_after_a_lost_reply_counts_once(store, monkeypatch):
    Bench(store, slots=0)
    run, errors = (
        store.run,
        {"tasks/submit": StoreUnavailable("Timed out."), "agents/signal": StoreUnavailable("Timed out.")},
    )

    def losing(name, /, **arguments):
        answer = run(name, **arguments)
        if name in errors:
            raise errors.pop(name)
        return answer

    monkeypatch.setattr(store, "run", losing)
    async with watching(store, down=1) as person:
        for key, done in (("n", "Submitted."), ("m", "Sent to ops.")):
            await person.presses(key, "z", "enter", sees="Timed out.")
            await person.presses("enter", sees=done)
        assert (len(records.find(store, kind="task")), len(signals.unread(store, "ops", 9))) == (1, 1)

        errors["tasks/submit"] = NoPermissionError("This user may not write.")
        await person.presses("n", "z", "enter", sees="may not write")
        assert len(records.find(store, kind="task")) == 2  # the same text, typed anew, is another task


@piloted
async def test_a_conversation_in_the_archive_is_shown_once_the_archive_is_there(store, tmp_path):
    desk = Desk(store, tmp_path / "archive")
    lease = desk.claim(desk.submit("Count the stock"))
    leases.finish(store, lease, Done(output="Counted."), 0, [reply(content="Eleven crates.")])
    desk.move_journals()
    elsewhere = desk.archive.rename(tmp_path / "not mounted")
    async with watching(store) as person:
        await person.clicks("Count the")
        await person.sees("cannot be shown", "Counted.")
        elsewhere.rename(desk.archive)
        await person.sees("Eleven crates.", without="cannot be shown")
