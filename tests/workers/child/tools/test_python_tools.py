import asyncio
import functools
import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Annotated, Literal
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.task import Task
from tickover_workers.child.tools.decorator import current, tool
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import ToolError
from tickover_workers.child.tools.toolbox import Toolbox
from tickover_workers.common.masks import Mask
from tickover_workers.process.output import OutputLog

TASK = Task(id="t1", agent="ops", kind="task", state="running", created=datetime.now(UTC))


class Box(BaseModel):
    size: Annotated[int, Field(gt=0)]


@tool(idempotent=True)
def ship(box: Box, /, on: date, speed: Literal["slow", "fast"] = "slow", *, copy: int = 1):
    """Ship a box.

    Args:
        on: The day that it
            leaves.
    """
    return {"box": box, "weekday": on.weekday(), "speed": speed, "copies": copy}


def call(function, arguments, **options):
    made = from_function(function)
    return Toolbox([made], task=TASK, **options).call(made.name, arguments, key="k1")


def test_the_signature_and_docstring_become_the_schema():
    made = from_function(ship)
    assert (made.name, made.description, made.idempotent, made.serial) == ("ship", "Ship a box.", True, False)
    assert made.parameters["required"] == ["box", "on"]
    assert made.parameters["properties"]["on"]["description"] == "The day that it leaves."


def test_arguments_arrive_as_their_types_and_the_result_leaves_as_json():
    result = call(ship, {"box": '{"size": 2}', "on": "2030-01-01", "speed": None, "copy": "3"})
    assert result == {"box": {"size": 2}, "weekday": 1, "speed": "slow", "copies": 3}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"box": {"size": 0}}, "box.size"),
        ({"speed": "warp"}, "warp"),
        ({"colour": 1}, "colour"),
        ({"on": "x"}, "on"),
    ],
)
def test_arguments_that_do_not_fit_are_named(change, named):
    with pytest.raises(ToolError, match=f"do not fit ship.*{named}"):
        call(ship, {"box": {"size": 1}, "on": "2030-01-01", **change})


def test_an_async_tool_sees_its_call_even_from_inside_another_loop():
    @tool
    async def who():
        await asyncio.sleep(0)
        return [current().key, current().task.id]

    async def nested():
        return call(who, {})

    assert call(who, {}) == asyncio.run(nested()) == ["k1", "t1"]
    with pytest.raises(Refused, match="outside a tool call"):
        current()


def test_closures_share_a_schema_but_not_their_variables_or_defaults():
    def make(base, default):
        def add(n: int = default):
            return base + n

        return add

    assert from_function(make(1, 0)).parameters is from_function(make(2, 0)).parameters
    assert [call(make(*pair), {}) for pair in [(1, 0), (2, 0), (2, 5)]] == [1, 2, 7]


def test_a_partial_and_a_function_without_annotations_work():
    def greet(greeting, name, **rest):
        return f"{greeting} {name} {rest}"

    assert call(functools.partial(greet, "Hi"), {"name": "Al", "x": 1}) == "Hi Al {'x': 1}"


def test_a_type_that_json_cannot_carry_is_refused_with_the_fix():
    def wait(event: asyncio.Event): ...

    with pytest.raises(Invalid, match=r"wait cannot be a tool.*Annotate"):
        from_function(wait)


def test_a_nested_call_cannot_pass_an_approval_or_wait():
    def pause():
        pytest.fail("It ran.")

    with pytest.raises(ToolError, match="has to wait"):
        Toolbox([replace(from_function(pause), waits=True)]).call("pause", {}, key="k1")
    for approve in ("pause", "*"):
        with pytest.raises(ToolError, match="approval"):
            call(pause, {}, approve=[approve])


def test_approval_by_source_outlives_unloading():
    toolbox = Toolbox(approve=["shop:tools"])
    toolbox.add(from_function(ship), source="shop:tools")
    removed = toolbox.remove("ship")
    with pytest.raises(ToolError, match="No tool named 'ship'"):
        toolbox.call("ship", {}, key="k")
    toolbox.add(removed)
    assert toolbox.needs_approval("ship")
    with pytest.raises(Invalid, match="Two tools are named ship"):
        toolbox.add(removed)


def test_a_short_secret_is_masked_as_a_whole_word_but_a_setting_is_not():
    mask = Mask({"SHOP_PIN": "4821", "PORT": "8080", "SHIPPING": "fast"})
    assert mask(["pin=4821;", r"a\n4821", 4821]) == [
        "pin=[secret:SHOP_PIN];",
        r"a\n[secret:SHOP_PIN]",
        "[secret:SHOP_PIN]",
    ]
    assert mask("148210 fast on 8080") == "148210 fast on 8080"


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.text("'\"\\$é/ \n", max_size=4))
def test_a_secret_is_masked_in_a_traceback_and_in_nested_json(awkward):
    secret = f"hunter{awkward}22"
    for text in (repr(secret), repr(KeyError(repr(secret))), json.dumps(json.dumps(secret)), quote(secret)):
        assert "hunter" not in Mask({"TOKEN": secret})(text)
        assert "hunter" not in OutputLog("printed", [secret]).mask(text)


def test_a_result_that_json_cannot_carry_becomes_text():
    assert call(lambda: {"ratio": float("nan")}, {}) == {"ratio": "NaN"}


def test_importing_the_decorator_loads_nothing_heavy():
    code = "import sys; from tickover import tool; print({'pydantic', 'redis', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
