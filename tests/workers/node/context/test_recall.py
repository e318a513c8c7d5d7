import re

import pytest

from tickover.testing import System
from tickover_store.agents import memory
from tickover_store.log import events
from tickover_store.model.errors import Invalid, LeaseLost, LimitExceeded, NotFound
from tickover_store.tasks import lifecycle


def test_memory_is_replaced_forgotten_and_logged_only_when_it_changes(desk):
    for text in ("Mondays", "Fridays", "Fridays"):
        memory.remember(desk.store, "ops", " deploy  day ", text)
    assert [(entry.key, entry.text) for entry in memory.entries(desk.store, "ops")] == [
        ("deploy day", "Fridays")
    ]
    assert memory.entries(desk.store, "other") == []
    assert [memory.forget(desk.store, "ops", "deploy day") for _ in range(2)] == [True, False]
    logged = [event.type for event in events.scan(desk.store) if event.type.startswith("memory.")]
    assert logged == ["memory.remembered", "memory.remembered", "memory.forgotten"]


def test_memory_is_read_while_redis_is_full():
    with System('[agents.ops]\ninstructions = "Wait."', roles=[]) as system:
        memory.remember(system.store, "ops", "door", "The porter has the key.")
        system.store.redis.config_set("maxmemory", 1)
        assert [entry.key for entry in memory.entries(system.store, "ops")] == ["door"]


def test_a_full_memory_refuses_a_new_key_and_loses_nothing(desk):
    for number in range(memory.ENTRIES):
        memory.remember(desk.store, "ops", f"key-{number}", "text " * 20)
    with pytest.raises(LimitExceeded, match="500 entries"):
        memory.remember(desk.store, "ops", "one more", "text")
    memory.remember(desk.store, "ops", "key-7", "changed")
    assert len(memory.entries(desk.store, "ops")) == memory.ENTRIES
    page, keys = desk.preview("minute").text, []
    assert '"key-7":\n  > changed' in page
    while more := re.search(r"more: id (\S+)]", page):
        page = desk.past().open(more[1])
        keys += re.findall('- "(.*?)":', page)
    assert len(set(keys)) == memory.ENTRIES


@pytest.mark.parametrize(
    ("agent", "key", "text", "error"),
    [
        ("ops", " ", "text", Invalid),
        ("ops", "a\x1b[2J", "text", Invalid),
        ("ops", "key", " ", Invalid),
        ("ops", "key", "\ud800", Invalid),
        ("ops", "k" * 101, "text", LimitExceeded),
        ("ops", "key", "é" * 2049, LimitExceeded),
        ("nobody", "key", "text", NotFound),
    ],
    ids=range(7),
)
def test_a_bad_entry_is_refused(desk, agent, key, text, error):
    with pytest.raises(error):
        memory.remember(desk.store, agent, key, text)


def test_a_task_that_lost_its_lease_cannot_write_to_memory(desk):
    run = desk.start("Learn.")
    lifecycle.cancel(desk.store, run.task.id)
    with pytest.raises(LeaseLost):
        memory.remember(desk.store, "ops", "key", "text", run.lease)


def test_search_ranks_rare_words_first_and_covers_every_kind(desk):
    for number in range(30):
        memory.remember(desk.store, "ops", f"note-{number}", "The server is fine.")
    memory.remember(desk.store, "ops", "billing", "Invoices go out on the first.")
    desk.result("Send an INVOICE.", "Sent number 88.")
    desk.tick("hour", "One invoice went out.")
    found = desk.past().search("server invoices")
    assert found.startswith('Your memory:\n- "billing":')
    assert found.count('\n- "') == 10
    assert "Sent number 88." in found
    assert "One invoice went out." in found
    assert "Nothing matches" in desk.past().search("zebra")


def test_a_report_leads_down_to_its_digests_and_their_tasks(desk):
    task = desk.result("Audit.", "x" * 5000 + " the end")
    desk.tick("hour", "Audited.")
    desk.tick("day", "A calm day.")
    past = desk.past()
    digest = past.open(re.search(r"newest first: (\w+)", past.open(desk.last_tick))[1])
    assert "Audited." in digest
    assert task in past.open(re.search(r"id (results:[\d-]+)", digest)[1])
    assert "x the end" in past.open(task)


def test_failed_and_open_tasks_are_paged_without_gaps(desk):
    failed = [desk.failure(f"job {number}", "No.") for number in range(30)]
    running = desk.start("now").task.id
    held = [lifecycle.submit(desk.store, "ops", "later", next_tick=True).task.id for _ in range(30)]
    for name, expected in {"failed": failed[::-1], "open": [running, *held]}.items():
        pages = desk.past().open(name) + desk.past().open(f"{name}:25")
        assert re.findall(r"^- .*? task (\w+)", pages, re.MULTILINE) == expected


def test_no_id_reaches_another_agent(desk):
    theirs = desk.result("private", agent="other")
    with pytest.raises(NotFound):
        desk.past().open(theirs)
    assert theirs not in desk.past().open("results:0-99999")
    assert theirs not in desk.past().search("private")
