from dataclasses import dataclass

import pytest

from tickover_store.model.errors import Invalid
from tickover_workers.child.flows.runner_events import EventTotals, log_type, read_event


def added(*events):
    tally = EventTotals()
    for event in events:
        tally.add(read_event(event))
    return tally.result()


def test_events_add_up_to_each_agents_output_the_reasoning_and_the_tokens():
    assert added(
        {"type": "agent_start", "agent": "a"},
        {"type": "reasoning", "text": "first, "},
        {"type": "agent_message", "text": "one "},
        {"type": "agent_message", "agent": "b", "content": "side"},
        {"type": "agent_message", "text": "two"},
        {"type": "reasoning", "text": "then"},
        {"type": "agent_done", "agent": "b", "output": {"n": 1}, "tokens": 5},
        {"type": "agent_done", "usage": {"input_tokens": 3, "output_tokens": 4}},
    ) == {
        "output": "one two",
        "reasoning": "first, then",
        "agent_outputs": {"b": {"n": 1}, "a": "one two"},
        "tokens": 12,
    }


def test_flow_done_has_the_last_word():
    result = added(
        {"type": "agent_done", "output": "x", "tokens": 1}, {"type": "flow_done", "output": 0, "tokens": 9}
    )
    assert (result["output"], result["tokens"]) == (0, 9)


def test_an_event_may_be_an_object_with_its_fields_under_data():
    @dataclass
    class Event:
        event: str
        data: dict

    assert added(Event("agent_message", {"agent": "a", "text": "hi"}))["agent_outputs"] == {"a": "hi"}


def test_a_runner_cannot_log_one_of_the_engines_types():
    assert [log_type({"type": name}) for name in ["task.done", "progress"]] == ["runner_event", "progress"]


def test_something_that_is_no_event_is_refused():
    with pytest.raises(Invalid, match='"type"'):
        read_event("hello")
