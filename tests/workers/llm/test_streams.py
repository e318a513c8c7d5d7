import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickover_workers.llm.chat import framing
from tickover_workers.llm.chat.replies import ReplyBuilder

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def assembled(*deltas):
    assembly = ReplyBuilder()
    for delta in deltas:
        assembly.take({"choices": [{"delta": delta}]})
    return assembly.build()


def calls(*fragments):
    return [(c.name, c.arguments) for c in assembled(*({"tool_calls": [f]} for f in fragments)).calls]


@seeded
@given(
    texts=st.lists(st.text(max_size=8), min_size=1, max_size=4),
    ending=st.sampled_from(["\n\n", "\r\n\r\n", "\r", "\n: ping\n", "\nnot json\n", ""]),
    prefix=st.sampled_from(["data: ", "data:", ""]),
    bom=st.sampled_from(["", "\ufeff"]),
    cuts=st.lists(st.integers(0, 120), max_size=8),
)
def test_objects_survive_any_framing_and_any_packet_boundary(texts, ending, prefix, bom, cuts):
    sent = [{"text": text} for text in texts]
    prefix = prefix or ("data: " if ending.strip() else "")
    events = "".join(prefix + json.dumps(item, ensure_ascii=False) + ending for item in sent)
    body = f"{bom}{events}data: [DONE]".encode()
    packets = [body[a:b] for a, b in pairwise([0, *sorted(cuts), None])]
    assert list(framing.objects(packets)) == [*sent, None]


def test_a_document_may_span_lines_and_have_done_glued_on():
    assert list(framing.objects([b'\n{\n "a": 1\n', b"}data: [DONE]\n\n"])) == [{"a": 1}, None]


def test_an_endless_line_is_cut_off():
    with pytest.raises(framing.TooLong):
        list(framing.objects(iter(lambda: b"x" * (1 << 20), None)))


def test_calls_that_share_an_index_or_have_none_stay_apart():
    whole = [{"function": {"name": "a", "arguments": f'{{"n": {n}}}'}} for n in (1, 2)]
    expected = [("a", '{"n": 1}'), ("a", '{"n": 2}')]
    assert calls(*whole) == calls(*({**call, "index": 0, "id": "x"} for call in whole)) == expected


def test_a_name_repeated_in_every_fragment_is_one_call():
    parts = [
        {"index": 0, "id": "x", "function": {"name": "a", "arguments": part}} for part in ('{"n"', ": 1}", "")
    ]
    assert calls(*parts) == [("a", '{"n": 1}')]


def test_interleaved_calls_and_arguments_sent_as_objects_are_read():
    assert calls(
        {"index": 0, "function": {"name": "a", "arguments": "{"}},
        {"index": 1, "function": {"name": "b", "arguments": {"n": 1}}},
        {"index": 0, "function": {"arguments": "}"}},
    ) == [("a", "{}"), ("b", '{"n": 1}')]


def test_a_character_split_between_chunks_is_joined_and_half_of_one_replaced():
    pieces = ({"content": piece} for piece in ("\ud83d", "\ude00", " \ud83d"))
    assert assembled(*pieces).parts[0].text == "😀 \ufffd"


FIELDS = "choices delta message content tool_calls function name arguments id index usage prompt_tokens model"
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@seeded
@given(ANYTHING)
def test_fields_of_the_wrong_type_never_finish_a_reply_or_raise(junk):
    assembly = ReplyBuilder()
    fragment = {"index": junk, "id": junk, "function": {"name": junk, "arguments": junk}}
    assembly.take(
        {
            "usage": {"prompt_tokens": junk},
            "choices": [{"delta": {"content": junk, "tool_calls": [fragment]}}],
        }
    )
    assembly.take({"model": junk, "usage": junk, "choices": [{"delta": junk}]})
    assert not assembly.finish_reason
    assert all(isinstance(call.arguments, str) for call in assembly.build().calls)
