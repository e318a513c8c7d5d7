import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tickover.testing.model_script import ModelRequest
from tickover.testing.model_wire import objection
from tickover_store.model.entries import Message, Reply, ToolCall, ToolResult
from tickover_workers.child.agent import prompt
from tickover_workers.child.tools import results
from tickover_workers.child.tools.tool import Call
from tickover_workers.common.masks import Mask
from tickover_workers.llm.chat.messages import to_chat

OPENING = [Message(role="system", content="Be brief."), Message(role="user", content="Do it.")]


def turn(number, *contents, arguments="{}", **said):
    calls = [ToolCall(id=f"{number}-{n}", name="look", arguments=arguments) for n in range(len(contents))]
    returned = [
        ToolResult(call=c.id, name="look", content=text) for c, text in zip(calls, contents, strict=True)
    ]
    return [Reply(model="main", tool_calls=calls, **said), *reversed(returned)]


def test_results_follow_their_calls_in_the_order_asked():
    built = prompt.build([*OPENING, *turn(0, "first", "second")], [])
    assert [message["content"] for message in to_chat(built.messages)[-2:]] == ["first", "second"]
    assert not built.cut_results


def test_broken_arguments_are_not_sent_back():
    built = prompt.build(turn(0, "Error", arguments='{"a": '), [])
    assert to_chat(built.messages)[0]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_reasoning_goes_back_only_with_tool_calls_and_only_to_its_model():
    entries = [*turn(0, "x", reasoning="hm"), Reply(model="main", content="Done", reasoning="so")]
    sent = {
        m: [x.get("reasoning_content") for x in to_chat(prompt.build(entries, []).messages, "chat x", m)]
        for m in ("main", "spare")
    }
    assert sent == {"main": ["hm", None, None], "spare": [None, None, None]}


def test_old_results_are_cut_before_the_latest():
    built = prompt.build([*OPENING, *turn(0, "a" * 4000), *turn(1, "b" * 4000)], [], 1400)
    old, new = (message["content"] for message in to_chat(built.messages) if message["role"] == "tool")
    assert (new, built.cut_results) == ("b" * 4000, True)
    assert "read_result" in old


def test_the_history_is_cut_before_the_request_or_the_instructions():
    entries = [
        Message(role=r, content=c * n)
        for r, c, n in [("system", "s", 900), ("user", "h", 4000), ("user", "t", 2000)]
    ]
    system, history, request = (m["content"] for m in to_chat(prompt.build(entries, [], 1200).messages))
    assert (system, request) == ("s" * 900, "t" * 2000)
    assert "left out" in history


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    sizes=st.lists(st.lists(st.integers(0, 40_000), min_size=1, max_size=3), max_size=12),
    request=st.integers(1, 50_000),
    message=st.sampled_from("aя語"),
    limit=st.integers(1_200, 20_000),
)
def test_any_conversation_fits_any_window_and_stays_well_formed(sizes, request, message, limit):
    entries = [OPENING[0], Message(role="user", content=message * request)]
    for number, lengths in enumerate(sizes):
        entries += turn(number, *(message * length for length in lengths))
    built = prompt.build(entries, [], limit)
    assert built.tokens <= limit
    assert to_chat(built.messages)[0]["content"] == "Be brief."
    assert objection(ModelRequest({"messages": to_chat(built.messages)}, {}, 0)) is None
    assert not sizes or to_chat(built.messages)[-1]["tool_call_id"].startswith(f"{len(sizes) - 1}-")


def test_a_long_result_can_be_read_to_its_end():
    whole = ToolResult(call="c", name="look", content="".join(f"{n}," for n in range(9000)))
    read = results.reader(lambda: {"c": whole})
    head, _, _ = results.excerpt(whole).partition("\n")
    assert f"offset {len(head)}." in results.excerpt(whole)
    text, footer = head, ""
    while "end" not in footer:
        page, _, footer = read.run(Call({"id": "c", "offset": len(text)}, "k")).rpartition("\n")
        text += page
    assert text == whole.content


def test_a_result_is_masked_before_it_is_cut_and_is_always_valid_text():
    mask = Mask({"TOKEN": "hunter22"})
    assert "hunt" not in results.as_text("x" * (results.KEPT - 4) + "hunter22", mask)
    assert json.loads(results.as_text({"name": "caf\udce9"}, mask).encode()) == {"name": "caf\ufffd"}
