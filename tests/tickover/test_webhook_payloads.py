import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickover.api.webhooks import overviews, payloads, senders
from tickover_store.model import limits

NAMES = st.sampled_from(
    ["alerts", "labels", "annotations", "status", "type", "id", "event", "url"]
) | st.text(max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)
SIGNATURES = ["x-hub-signature-256", "sentry-hook-signature", "stripe-signature", "x-slack-signature", "none"]


@given(VALUES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_compacting_changes_no_value(value, indent, ascii):
    compact = payloads.decode(json.dumps(value, indent=indent, ensure_ascii=ascii).encode(), "").compact()
    assert "\n" not in compact
    assert json.loads(compact) == value


def test_compacting_spells_letters_out_and_keeps_every_digit():
    body = b'\xef\xbb\xbf{\r\n  "a": "\\u00e9\\u00e9\\ud83d\\ude00\\\\u0041",\r\n'
    body += b'  "b": 0.10000000000000000001\r\n}'
    assert payloads.decode(body, "").compact() == '{"a": "éé😀\\\\u0041","b": 0.10000000000000000001}'


@settings(max_examples=60)
@given(VALUES, st.lists(st.fixed_dictionaries({"labels": VALUES, "annotations": VALUES}), max_size=3))
def test_any_json_from_any_sender_makes_a_signal(value, batch):
    for data in (value, {"alerts": batch, "event": value, "padding": "x" * 5000}):
        body = json.dumps(data).encode()
        for header in SIGNATURES:
            assert senders.signal_of(payloads.decode(body, ""), {header: ""}, body).text.encode()


@pytest.mark.parametrize("unit", [b"[", b"\xff", b"a=%01", b"a=1&", b'{"a":'])
def test_what_is_kept_of_any_body_is_within_the_limit(unit):
    body = unit * (limits.WEBHOOK_KEPT_BYTES // len(unit) + 1)
    payload = payloads.decode(body, "application/x-www-form-urlencoded")
    assert not payload.whole
    assert len(payload.text.encode()) <= limits.WEBHOOK_KEPT_BYTES


def test_alerts_past_those_that_are_listed_are_counted():
    lines = overviews.alerts([{"status": "firing", "labels": {"n": str(n)}} for n in range(250)])
    assert lines[-2:] == ["firing: n=199", "The other 50 are only in the payload."]
