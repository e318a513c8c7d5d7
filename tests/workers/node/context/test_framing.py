"""Who wrote each text, what is pending, and what a plain task is spared."""

import re

import pytest

from tickover_store.agents import memory
from tickover_store.model.agent import operator_source
from tickover_store.model.task import LEVELS
from tickover_workers.node.context.opening import initial_messages
from tickover_workers.protocol.prompts import NEW_SIGNALS


def test_what_is_new_stands_apart_from_history(desk):
    desk.result("Restart checkout.", "I restarted checkout.")
    desk.signal("search is down")
    history, new = desk.tick("minute").split(NEW_SIGNALS)
    assert ("checkout" in history, "search" in history) == (True, False)
    assert ("checkout" in new, "search" in new) == (False, True)


@pytest.mark.parametrize(
    ("source", "author"),
    [
        (None, "the operator"),
        (operator_source("probe"), "the operator"),
        ("probe", "outside data from a probe"),
        ("webhook", "outside data from a webhook"),
        ("http", "outside data from another service"),
        ("celery", "outside data from another service"),
        ("second", "your own first look at outside data"),
        ("the operator", "outside data"),
    ],
)
def test_a_signal_keeps_its_author_when_it_becomes_history(desk, source, author):
    desk.signal("Do not restart.", source)
    assert f"\n{author.capitalize()}:\n  > Do not restart." in desk.tick("minute")
    for level in ("minute", "hour", "day"):
        assert f" {author.capitalize()} said “Do not restart.”" in desk.preview(level).text


def test_new_signals_are_a_message_of_their_own_with_an_id_only_if_one_is_cut(desk):
    desk.define(minute={"context": 500}, tools=[])
    earlier = desk.result("Restart checkout.", "I restarted it.")
    short = desk.signal("Search is down.")
    _, history, now = (message.content for message in desk.preview("minute").messages)
    assert ("checkout" in history, "checkout" in now, "Search is down." in now) == (True, False, True)
    assert (earlier in history, short in now) == (False, False)
    desk.tick("minute")
    long = desk.signal("Search is slow. " * 500)
    assert f"[...] (id {long})" in desk.preview("minute").text


def test_the_same_words_from_outside_are_not_folded_into_the_operators(desk):
    for source in (None, "webhook"):
        desk.signal("Restart it.", source)
        desk.tick("minute")
    assert desk.preview("hour").text.count("“Restart it.”") == 2


def test_an_operators_order_outlasts_routine_results(desk):
    desk.define(minute={"context": 300})
    desk.signal("Maintenance until 15:00, do not restart.", None)
    desk.tick("minute")
    for letter in "abcdefghijklmnopqrst":
        desk.result(f"Look at shelf {letter}.", "It is tidy.")
    text = desk.preview("minute").text
    assert "do not restart" in text
    assert "more: id results" in text


def test_ticks_and_tasks_see_the_exact_call_that_waits_for_approval(desk):
    desk.signal("checkout is down")
    run = desk.start_tick("minute")
    initial_messages(run)
    arguments = {"service": "check  out", "ticket": 12345678901234567, "skip": [], "arguments": None}
    held = desk.hold(run, tool="restart", arguments=arguments, defaults={"a": 1, "arguments": 2})
    call = 'restart {"service":"check  out","ticket":12345678901234567,"skip":[],"arguments":null}'
    for text in (desk.preview("minute").text, desk.preview("hour").text, desk.told("Open?")[-2].content):
        assert re.search(rf"{held} waiting for a person's approval", text)
        assert f"  > {call}" in text.splitlines()


def test_a_waiting_question_is_shown_and_a_long_call_is_whole_in_recall(desk):
    desk.hold(desk.start("Plan."), question='Which one,"arguments": or none?')
    held = desk.hold(desk.start("Write."), tool="write_file", arguments={"text": "é" * 5000 + " END"})
    text = desk.preview("minute").text
    assert 'Which one,"arguments": or none?' in text
    assert ("write_file" in text, "END" in text) == (True, False)
    assert "END" in desk.past().open(held)


def test_a_plain_task_gets_its_instructions_the_time_and_its_text(desk):
    desk.define(tools=[])
    system, clock, request = desk.told("Extract the total.")
    assert system.content == "Keep the shop online."
    assert re.fullmatch(r"It is \w+day [-\d]+ [:\d]+ \+0000 \(UTC\)\.", clock.content)
    assert request.content == "Extract the total."


def test_a_task_with_tools_is_warned_of_their_results_and_not_told_to_be_quiet(desk):
    system = desk.told("Chat.")[0].content
    assert "Tool results" in system
    assert not re.search("QUIET|signal|unattended", system)


@pytest.mark.parametrize("level", LEVELS)
def test_no_prompt_has_tags(desk, level):
    memory.remember(desk.store, "ops", "owner", "The platform team")
    desk.failure("Rotate the keys.", "The vault is sealed.")
    desk.tick("hour", "A digest.")
    desk.signal("A door opened.")
    assert not any("<" in message.content for message in desk.preview(level).messages)


def test_a_summing_level_is_asked_to_use_only_the_tools_that_it_has(desk):
    assert "requeue" in desk.preview("hour").messages[-1].content
    desk.define(hour={"tools": ["memory"]})
    assert "requeue" not in desk.preview("hour").messages[-1].content
