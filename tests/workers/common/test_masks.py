import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickover_workers.common.masks import Mask

SECRET = "p@ss w/rd?>>~(1)"


def test_secrets_are_masked_at_any_depth_and_in_their_escaped_forms():
    mask = Mask({"TOKEN": 'p@ss"word', "DEBUG": "1"})
    masked = mask({'p@ss"word': ['x p@ss\\"word', "p%40ss%22word", 1, "1"]})
    assert masked == {"[secret:TOKEN]": ["x [secret:TOKEN]", "[secret:TOKEN]", 1, "1"]}


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(1, 12), st.text("hunter2 ", max_size=12))
def test_a_secret_split_across_a_stream_is_masked(step, padding):
    mask, text = Mask({"TOKEN": "hunter22"}), f"{padding}hunter22{padding}"
    shown = held = ""
    for start in range(0, len(text), step):
        ready, held = mask.split(held + text[start : start + step])
        shown += ready
    assert shown + held == mask(text)


@pytest.mark.parametrize(
    "encoded",
    [
        base64.b64encode(SECRET.encode()).decode(),
        base64.urlsafe_b64encode(SECRET.encode()).decode(),
        quote(base64.b64encode(SECRET.encode()).decode(), ""),
        SECRET.encode().hex(),
        quote_plus(SECRET),
        quote(SECRET, "()").lower(),
        quote(quote(SECRET, ""), ""),
    ],
)
def test_an_encoded_secret_is_masked_whole(encoded):
    assert Mask({"TOKEN": SECRET})(f"a={encoded}&b") == "a=[secret:TOKEN]&b"


@given(
    st.text(min_size=8, max_size=90).filter(lambda text: text == text.strip()),
    st.binary(max_size=70),
    st.binary(max_size=9),
)
def test_a_secret_inside_longer_base64_is_masked_wherever_the_lines_break(secret, before, after):
    mask, lines = Mask({"TOKEN": secret}), base64.encodebytes(before + secret.encode() + after).decode()
    for text in (lines, lines.replace("\n", ""), lines.replace("\n", "\r\n"), json.dumps(lines)):
        assert "[secret:TOKEN]" in mask(text)
        assert len(mask(text)) < len(text) - len(secret) + len("[secret:TOKEN]")
