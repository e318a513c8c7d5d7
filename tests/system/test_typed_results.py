"""An agent's `output`."""

import json
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, TypeAdapter

from tests.system.shop import work
from tickover import Client, TickoverError
from tickover.testing import Answer, System, by_turn
from tickover_store.agents import ticks
from tickover_workers.child.agent.output_format import OutputFormat

SCHEMA = {
    "type": "object",
    "properties": {"total": {"type": "number"}, "due": {"type": "string", "format": "date"}},
    "required": ["total", "due"],
}
FILES = {
    "invoice.json": json.dumps(SCHEMA),
    "billing.py": """
        from datetime import date
        from pydantic import BaseModel

        class Invoice(BaseModel):
            total: float
            due: date

        def run(task, context):
            return context.complete(context.messages).content
        """,
}
CONFIG = """
[agents.model]
instructions = "Read the invoice."
output = "billing:Invoice"
max_turns = 4

[agents.file]
instructions = "Read the invoice."
output = "invoice.json"

[agents.inline]
instructions = "Read the invoice."
output = { type = "object", properties = { due = { type = "string", format = "date" } }, required = ["due"] }

[agents.plain]
instructions = "Report."
runner = "billing:run"

[agents.own]
instructions = "Read the invoice."
output = "billing:Invoice"
runner = "billing:run"
"""
RIGHT = {"total": 12.5, "due": "2027-01-08"}


class Invoice(BaseModel):
    total: float
    due: date


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files=FILES, roles=["worker"]) as system:
        yield system


@pytest.mark.parametrize("agent", ["model", "file", "inline"])
def test_a_wrong_result_is_asked_for_again_and_the_right_one_is_an_object(system, agent):
    wrong = json.dumps(RIGHT | {"due": "next Friday"})
    task = work(system, agent, by_turn("Twelve euros.", wrong, f"```json\n{json.dumps(RIGHT)}\n```"))
    assert task.output == RIGHT
    first, second, third = system.model.requests
    assert ('"due"' in first.system, "not valid JSON" in second.prompt, "due" in third.prompt) == (True,) * 3
    assert system.cli("prompt", agent)["messages"][0]["content"] == first.system


def test_the_client_gives_the_result_its_type(system):
    with Client(system.url) as client:
        done = client.get(work(system, "own", json.dumps(RIGHT)).id)
        failed = client.get(work(system, "model", "No idea.").id)
    assert done.output_as(Invoice) == Invoice(total=12.5, due=date(2027, 1, 8))
    with pytest.raises(TickoverError, match=r"failed, so it has no output.*not valid JSON"):
        failed.output_as(Invoice)


def test_a_cut_result_is_never_taken_even_if_it_parses(system):
    task = work(
        system,
        "file",
        by_turn(Answer('{"total": 1, "due": "2027-01-08"}', finish="length"), json.dumps(RIGHT)),
    )
    assert task.output == RIGHT


def test_a_validator_that_converts_is_applied_once():
    class Price(BaseModel):
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]

    output = OutputFormat({}, TypeAdapter(Price)).parse('{"cents": 3}')
    assert Price.model_validate(output).cents == 300


def test_a_fragment_that_a_runner_passes_on_is_marked_or_refused(system):
    assert "Cut off" in work(system, "plain", Answer("Sales rose by 1", finish="length")).output
    assert work(system, "plain", Answer("Sales rose", finish="content_filter")).error.code == "content_filter"


def test_ticks_still_answer_in_text(system):
    system.model.play("Nothing is overdue.")
    assert system.wait(ticks.run_now(system.store, "model", "hour")).output == "Nothing is overdue."


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ('"billing:Missing"', "Missing"),
        ('"billing:run"', "Name a pydantic model"),
        ('"Invoice"', "module:Class"),
        ('"lost.json"', "lost.json"),
        ('{ type = "thing" }', "not a valid JSON Schema"),
    ],
)
def test_check_names_an_output_that_cannot_be_used(system, output, words):
    system.configure(f'[agents.bad]\ninstructions = "Read."\noutput = {output}')
    done = system.run("check")
    system.configure(CONFIG)
    assert (done.returncode != 0, "agents.bad.output" in done.stderr, words in done.stderr) == (True,) * 3
