"""The flows in examples/flows, as its README runs them."""

import json
import re

import httpx
import pytest

from tests.paths import ROOT
from tests.system.flow_steps import asking
from tickover.testing import Answer, System, ToolUse, wait_until
from tickover_store.tasks import records

EXAMPLES = ROOT / "examples/flows"


def model(request):
    prompt, system = request.prompt, request.system
    if "submit_verdict" in request.tools:
        return ToolUse("submit_verdict", {"passed": True, "message": "Fine."})
    for said, to in [("likely cause", "fixer"), ("smallest repair", "checker")]:
        if said in system:
            handoff = {"agent_name": to, "message": f"Over to {to}.", "context": {"clue": f"for {to}"}}
            return Answer("Done my part.", calls=[ToolUse("handoff_to_agent", handoff)])
    answers = {
        "Over to checker.": "The repair holds.",
        "List up to four": json.dumps(["Cost?", "Length?"]),
        "Answer this one": f"About {prompt.split()[-1]}",
        "Answer OK": "OK" if "Second draft" in prompt else "REDO: say more",
        "Write a digest": "Second draft, longer." if "say more" in prompt else "First draft.",
        "Write the note": "A note.",
        "Give it a title": "Title. A note.",
    }
    return next(answer for marker, answer in answers.items() if marker in prompt)


@pytest.fixture(scope="module")
def system():
    config = (EXAMPLES / "tickover.toml").read_text().replace("http://localhost:11434/v1", "$MODEL_URL")
    files = {name: (EXAMPLES / name).read_text() for name in ["desk.py", "release.json"]}
    with System(config, model=model, files=files, roles=["worker"]) as system:
        yield system


def test_the_graph_maps_and_goes_round_until_the_editor_is_content(system):
    task = system.cli("task", "digest", "--input", '{"topic": "a new footbridge"}', "--wait")
    assert task["output"] == {
        "output": "Second draft, longer.",
        "nodes": {
            "plan": {"output": ["Cost?", "Length?"]},
            "research": {"output": ["About Cost?", "About Length?"]},
            "write": {"output": "Second draft, longer."},
            "measure": {"output": {"words": 3}},
            "edit": {"output": "OK"},
        },
    }
    assert task["usage"]["calls"] == 7


def test_the_swarm_hands_over_twice(system):
    task = system.wait(system.submit("repair", "The nightly export stops at row 212."))
    assert task.output == {"output": "The repair holds."}
    assert records.steps(system.store, task.id)["checker"].output == "The repair holds."
    (last,) = system.model.seen("Over to checker.")
    assert all(text in last.prompt for text in ["row 212", "for fixer", "for checker"])


def test_the_procedure_ends_when_a_person_approves(system):
    task = system.submit("release", "Search is faster.")
    assert "Title. A note." in asking(system, task).request.question
    system.cli("approve", task.id)
    assert system.wait(task).output == {"output": "Title. A note."}


def test_the_runner_needs_no_model(system):
    assert system.wait(system.submit("proofread", "It is is done.\nShip ship it.")).output == {
        "output": "It is done.\nShip it.",
        "reasoning": "'is' is doubled. 'Ship' is doubled. ",
        "agent_outputs": {"finder": ["is", "Ship"], "mender": "It is done.\nShip it."},
        "tokens": 0,
    }


def test_a_flow_starts_and_streams_over_http(system):
    server = system.start("serve", "--port", 0, env={"TICKOVER_TOKEN": "a-long-random-token"})
    url = wait_until(lambda: re.search(r"http://\S+", server.log))[0]
    headers = {"authorization": "Bearer a-long-random-token"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
        task = api.post("/v1/tasks", json={"agent": "proofread", "text": "Go go."}).json()
        stream = api.get(f"/v1/tasks/{task['id']}/stream").text
    assert re.findall(r"(?m)^event: (\w+)\r?$", stream) == [
        "flow_start",
        *["agent_start", "reasoning", "agent_done"],
        *["agent_start", "agent_message", "agent_done"],
        "flow_done",
    ]


def test_a_flow_is_drawn_for_the_terminal_and_for_mermaid(system):
    drawn = system.run("flow", "show", "digest").stdout
    assert "back to write when nodes.edit.output.contains('REDO')" in drawn
    assert system.cli("flow", "show", "digest")["mermaid"] in drawn
    missing = system.run("flow", "show", "digets")
    assert (missing.returncode, "Did you mean 'digest'" in missing.stderr) == (1, True)
