import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tickover_store.model.entries import ToolResult
from tickover_workers.child.tools import results
from tickover_workers.child.tools.tool import Call
from tickover_workers.common.masks import Mask


def read(content, **arguments):
    reader = results.reader(lambda: {"a": ToolResult(call="a", name="dump", content=content)})
    return reader.run(Call({"id": "a", **arguments}, "key"))


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.text(min_size=1), st.integers(1, 20))
def test_the_pages_of_a_result_add_up_to_it(content, length):
    pages = [read(content, offset=start, length=length) for start in range(0, len(content), length)]
    assert "".join(page.rpartition("\n[")[0] for page in pages) == content


def test_a_text_can_be_found_in_a_long_result():
    content = "x" * 50_000 + "Needle (1)" + "y" * 50_000
    assert "Needle (1)" in read(content, find="needle (1)", length=100)
    assert "does not occur" in read(content, find="needle", offset=60_000)


def test_a_result_past_the_limit_keeps_its_end_and_says_what_is_gone():
    kept = results.as_text("x" * (results.KEPT + 997) + "end", Mask())
    shown = results.excerpt(ToolResult(call="a", name="dump", content=kept))
    assert re.search(r"\[1,000 of 4,001,000 characters were not kept", shown)
    assert shown.endswith("end")
