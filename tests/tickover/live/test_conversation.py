import pytest

from tests.bench import reply
from tickover.live.blocks import LONGEST, MessageBlock, ToolCard
from tickover.live.conversation import Conversation
from tickover_store.model.entries import Delta, Message, Note, TaskMessage, ToolCall, ToolResult, ToolStarted
from tickover_store.model.overview import TaskTail

ASKS = reply(tool_calls=[ToolCall(id="1", name="look", arguments='{"at":"logs"}')])
CALLED = ToolStarted(call="1", name="look", arguments={"at": "logs"})


def hear(talk, *things, state="running", streaming=True):
    deltas, messages = ([each for each in things if isinstance(each, kind)] for kind in (Delta, TaskMessage))
    entries = [each for each in things if not isinstance(each, Delta | TaskMessage)]
    talk.extend(TaskTail(state, 0, entries, False, messages, deltas, streaming))
    return talk


def heard(*things):
    return hear(Conversation("t"), *things)


def delta(text, stream="a", position=0):
    return Delta(id="1-0", task="t", stream=stream, text=text, position=position)


def returned(content="fine", **fields):
    return ToolResult(call="1", name="look", content=content, **fields)


def test_a_card_goes_from_asked_to_running_to_done_in_place():
    talk, statuses = Conversation("t"), []
    for entry in (ASKS, CALLED, returned()):
        [card] = hear(talk, entry).blocks
        statuses.append(card.status)
    assert statuses == ["asked", "running", "done"]
    assert card == ToolCard("look", '{"at":"logs"}', "done", "fine")


def test_a_result_that_comes_before_its_call_leaves_the_card_finished():
    assert heard(returned(), ASKS, CALLED).blocks == [ToolCard("look", '{"at":"logs"}', "done", "fine")]


def test_a_later_reply_may_use_a_call_id_again():
    blocks = heard(ASKS, CALLED, returned(), ASKS, CALLED).blocks
    assert [card.status for card in blocks] == ["done", "running"]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (returned("ValueError: no", ok=False), "failed"),
        (returned(' {"success": false}'), "failed"),
        (returned('{"ok": false}'), "failed"),
        (returned('{"error": "no such host"}'), "failed"),
        (returned('{"success": true, "error": "a retry was needed"}'), "done"),
        (returned('{"error": null, "ok": 0}'), "done"),
        (returned('{"success": false'), "done"),
        (returned('{"a":' * 100_000), "done"),
    ],
)
def test_a_tool_that_reports_an_error_shows_as_failed(result, status):
    assert heard(ASKS, result).blocks[0].status == status


def test_the_reply_after_an_empty_one_is_its_own():
    talk = heard(reply(content=""), delta("Sec", position=1))
    assert (talk.blocks, talk.draft.text) == ([MessageBlock("assistant", "")], "Sec")
    assert hear(talk, reply(content="Second")).blocks == [
        MessageBlock("assistant", ""),
        MessageBlock("assistant", "Second"),
    ]


def test_a_retried_stream_replaces_its_half_written_text():
    talk = heard(delta("The ans"), delta("wer is 4"))
    assert talk.draft.text == "The answer is 4"
    assert hear(talk, delta("It is", stream="b")).draft.text == "It is"


def test_a_draft_goes_when_its_reply_comes_or_its_task_stops_or_its_deltas_expire():
    assert heard(delta("Hel"), reply(content="Hello")).draft is None
    assert hear(heard(delta("Hel")), state="scheduled").draft is None
    assert hear(heard(delta("Hel")), streaming=False).draft is None


def test_a_message_is_unread_until_the_journal_has_it():
    talk = heard(TaskMessage(type="say", text="Hurry", by="root"))
    assert [message.text for message in talk.unread] == ["Hurry"]
    hear(talk, Message(role="user", content="Hurry", letter=0))
    assert (talk.unread, talk.blocks) == ([], [MessageBlock("person", "Hurry", by="root")])


def test_a_runners_sentences_join_up_by_agent():
    said = [("a", "One. "), ("a", "Two."), ("b", "Three.")]
    talk = heard(
        *(Note(name="relayed", event="agent_message", data={"agent": a, "text": t}) for a, t in said)
    )
    assert [(block.by, block.text) for block in talk.blocks] == [("a", "One. Two."), ("b", "Three.")]


def relayed(*events):
    return heard(*(Note(name="relayed", event=event["type"], data=event) for event in events)).blocks


def test_a_runners_words_are_read_in_every_shape_that_its_result_is():
    blocks = relayed(
        {"type": "agent_start", "name": "scout"},
        {"type": "agent_message", "content": "One. "},
        {"type": "agent_message", "data": {"text": "Two."}},
        {"type": "agent_message", "agent_name": "critic", "message": "Three."},
    )
    assert [(said.by, said.text) for said in blocks[1:]] == [("scout", "One. Two."), ("critic", "Three.")]


def test_a_runners_calls_are_cards_and_its_agents_may_share_an_id():
    assert relayed(
        {"type": "tool_call", "agent": "a", "id": 1, "name": "look", "arguments": {"at": "logs"}},
        {"type": "tool_call", "data": {"agent": "b", "id": 1, "tool": "pay", "args": '{"usd": 1}'}},
        {"type": "tool_result", "agent": "b", "id": 1, "result": {"success": False}},
        {"type": "tool_result", "agent": "a", "id": 2, "output": "early"},
        {"type": "tool_call", "agent": "a", "id": 2, "name": "late", "input": "x"},
    ) == [
        ToolCard("look", '{"at":"logs"}', "running", by="a"),
        ToolCard("pay", '{"usd": 1}', "failed", '{"success":false}', by="b"),
        ToolCard("late", "x", "done", "early", by="a"),
    ]


def test_a_runners_calls_without_ids_end_in_order_and_a_repeated_id_cuts_the_first_off():
    look, numbered = {"type": "tool_call", "name": "look"}, {"type": "tool_call", "name": "pay", "id": "1"}
    cards = relayed(
        *(numbered, look, look, numbered),
        {"type": "tool_result", "name": "look", "error": "No."},
        {"type": "tool_result", "id": "1", "content": "Paid."},
    )
    assert [(card.status, card.result) for card in cards] == [
        ("cut off", ""),
        ("failed", "No."),
        ("running", ""),
        ("done", "Paid."),
    ]


def test_long_texts_are_cut_and_say_so():
    talk = heard(returned("x" * (LONGEST + 7)), *[delta("y" * LONGEST, position=1)] * 3)
    assert "[7 more characters" in talk.blocks[0].result
    assert len(talk.draft.text) == LONGEST
