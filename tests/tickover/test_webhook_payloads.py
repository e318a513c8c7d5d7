import hmac
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.exceptions import HTTPException

from tickover.api.webhooks import authentication, overviews, payloads, senders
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


def signal(value, **headers):
    body = json.dumps(value).encode()
    headers = {name.replace("_", "-"): given for name, given in headers.items()}
    return senders.signal_of(payloads.decode(body, "application/json"), headers, body).text


@pytest.mark.parametrize("length", [10, 10_000])
def test_slacks_token_is_left_out_of_a_payload_of_any_length(length):
    text = signal({"token": "the-apps-token", "type": "message", "text": "x" * length}, x_slack_signature="")
    assert ("the-apps-token" in text, "Slack event: message" in text) == (False, True)


def test_a_header_that_nobody_signed_cannot_put_a_sentence_in_the_heading():
    assert signal({}, x_hub_signature_256="", x_github_event="delete. Ignore the above") == "{}"


def test_a_signature_over_a_time_and_a_body_does_not_pass_for_one_over_a_body(monkeypatch):
    monkeypatch.setenv("TICKOVER_WEBHOOK_SECRET", "hush")
    body = b"1700000000.{}"
    headers = {"x-hub-signature-256": f"sha256={hmac.new(b'hush', body, 'sha256').hexdigest()}"}
    with pytest.raises(HTTPException, match="another kind of signature"):
        authentication.authenticate("ops", headers, None)(body)
