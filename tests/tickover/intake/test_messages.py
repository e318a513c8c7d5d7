import base64
import json
import pickle
import uuid
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kombu.utils.json import dumps

from tickover.intake.messages import Malformed, SignalArguments, SubmitArguments, decode

ARGUMENTS = {"agent": "ops", "text": "hello"}


def message(body=([], ARGUMENTS, {}), *, kind="application/json", **headers) -> bytes:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    envelope = {
        "body": base64.b64encode(data).decode(),
        "content-type": kind,
        "headers": {"id": "m1", "task": "tickover.submit", **headers},
        "properties": {"body_encoding": "base64"},
    }
    return json.dumps(envelope).encode()


@pytest.mark.parametrize(
    "raw",
    [
        message(),
        message([["ops", "hello"], {}, None]),
        message([["ops"], {"text": "hello"}]),
        message(zlib.compress(json.dumps([[], ARGUMENTS]).encode()), compression="application/x-gzip"),
        json.dumps(
            {"headers": {"id": "m1", "task": "tickover.submit"}, "body": json.dumps([[], ARGUMENTS])}
        ).encode(),
        json.dumps(
            {"body": json.dumps({"id": "m1", "task": "tickover.submit", "kwargs": ARGUMENTS})}
        ).encode(),
    ],
    ids=["named", "positional", "mixed", "compressed", "bare", "protocol 1"],
)
def test_every_form_of_one_message_reads_the_same(raw):
    assert (decode(raw).id, decode(raw).request) == ("m1", SubmitArguments(**ARGUMENTS))


def test_what_kombu_tags_becomes_text():
    id = uuid.uuid4()
    given = {
        "id": id,
        "lines": [{"sum": Decimal("0.10")}],
        "at": datetime(2030, 1, 2, tzinfo=UTC),
        "raw": b"\xff",
    }
    raw = message(dumps([[], {"agent": "ops", "input": given, "key": id}]).encode())
    read = {"id": str(id), "lines": [{"sum": "0.10"}], "at": "2030-01-02T00:00:00Z", "raw": "_w=="}
    assert decode(raw).request == SubmitArguments(agent="ops", input=read, key=str(id))


def test_a_number_is_a_fine_key():
    raw = message([[], {**ARGUMENTS, "key": 7}], task="tickover.signal")
    assert decode(raw).request == SignalArguments(**ARGUMENTS, key="7")


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (message(pickle.dumps(ARGUMENTS), kind="application/x-python-serialize"), "only JSON"),
        (message(task="shop.resize"), "'shop.resize' is not one of"),
        (message([[], {"text": "hello"}]), "agent: Field required"),
        (message([[], {**ARGUMENTS, "txt": "x"}]), "txt: Extra inputs"),
        (message([[], {**ARGUMENTS, "at": "2030-01-01T09:00"}]), "timezone"),
        (message([["ops"], ARGUMENTS]), "by position"),
        (message([[], ARGUMENTS, {"chain": [{"task": "next"}]}]), "chains"),
        (message([[], ARGUMENTS, {"errbacks": [{"task": "oops"}]}]), "link_error"),
        (message(b"\xff\xfe"), "cannot be read"),
        (message(b"[" * 100_000), "cannot be read"),
        (message(b"[" * 70 + b"]" * 70), "nested deeper"),
        (message(zlib.compress(b" " * (17 << 20)), compression="application/x-gzip"), "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_reason_and_id(raw, reason):
    with pytest.raises(Malformed, match=reason) as refused:
        decode(raw)
    assert refused.value.message_id == "m1"


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["m1", "tickover.submit", "base64", "\ud800", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "task", "compression", "agent", "key", "eta", "body_encoding"]), inner
        )
    ),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(headers=JSON, properties=JSON, body=JSON)
def test_whatever_arrives_is_either_read_or_malformed(headers, properties, body):
    sound = {"id": "m1", "task": "tickover.submit"}
    for fields in (headers, sound):
        raw = json.dumps({"headers": fields, "properties": properties, "body": json.dumps(body)}).encode()
        try:
            read = decode(raw).id
        except Malformed as error:
            read = str(error)
        assert read.encode()
