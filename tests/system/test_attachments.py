"""Images and PDFs, from every front end to the model."""

import base64
import re

import httpx
import pytest
from celery import Celery

from tickover import Client, TickoverError
from tickover.testing import HttpError, System, wait_until
from tickover_store.agents import memory

PNG, PDF = b"\x89PNG\r\n\x1a\n a picture", b"%PDF-1.7 an invoice"
ENCODED = [
    {"data": base64.b64encode(PNG).decode()},
    {"data": base64.b64encode(PDF).decode(), "name": "a.pdf"},
]
CONFIG = """
[agents.reader]
instructions = "Read."

[agents.own]
instructions = "Read."
runner = "own:run"

[flows.both]
kind = "graph"
nodes.one = { agent = "reader" }
"""
OWN = """
import strands
from tickover.strands import runner

run = runner(strands.Agent)
"""


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files={"own.py": OWN}, roles=["worker", "projector"]) as system:
        (system.folder / "scan.jpg").write_bytes(PNG)
        (system.folder / "a.pdf").write_bytes(PDF)
        memory.remember(system.store, "reader", "currency", "Euros.")
        yield system
        assert system.cli("verify")["ok"]


def by_command(system):
    return system.cli("task", "reader", "Total?", "--attach", "scan.jpg", "--attach", "a.pdf")["id"]


def by_client(system, agent="reader"):
    with Client(system.url) as client:
        return client.submit(agent, "Total?", attachments=[PNG, system.folder / "a.pdf"]).id


def to_a_runner(system):
    return by_client(system, "own")


def over_http(system):
    process = system.start("serve", "--port", 0)
    url = wait_until(lambda: re.search(r"http://\S+", process.log))[0]
    body = {"agent": "reader", "text": "Total?", "attachments": ENCODED}
    return httpx.post(f"{url}/v1/tasks", json=body, trust_env=False).json()["id"]


def from_celery(system):
    with Celery("shop", broker=system.url, backend=system.url, set_as_current=False) as app:
        given = {"agent": "reader", "text": "Total?", "attachments": ENCODED}
        return app.send_task("tickover.submit", kwargs=given, queue="tickover").get(timeout=60)["id"]


def files_in(request):
    blocks = request.messages[-1]["content"]
    return re.findall(r"data:(\S+?);base64,([\w+/=]+)", str(blocks))


@pytest.mark.parametrize("submit", [by_command, by_client, to_a_runner, over_http, from_celery])
def test_attachments_reach_the_model_beside_the_text_and_stay_out_of_the_log(system, submit):
    system.model.play("Twelve.")
    task = system.wait(submit(system))
    assert (task.output, [each.size for each in task.attachments]) == ("Twelve.", [len(PNG), len(PDF)])
    request = system.model.requests[-1]
    assert files_in(request) == [("image/png", ENCODED[0]["data"]), ("application/pdf", ENCODED[1]["data"])]
    assert request.prompt == "Total?"
    assert ENCODED[0]["data"] not in str(system.events())


def test_a_model_that_takes_no_images_is_named_and_a_requeue_still_has_them(system):
    system.model.play(HttpError(400, "image input is not supported"))
    failed = system.wait(by_client(system))
    assert "takes attachments" in failed.error.message
    system.model.play("Twelve.")
    system.cli("requeue", failed.id, "--fresh")
    assert (system.wait(failed, "done").output, len(files_in(system.model.requests[-1]))) == ("Twelve.", 2)


@pytest.mark.parametrize(
    ("agent", "attachments", "words"),
    [
        ("reader", [PNG + bytes(5 << 20)], "limit of 5 MiB"),
        ("reader", [PNG + bytes(4 << 20)] * 3, "10 MiB in all"),
        ("reader", [PNG] * 21, "20 attachments"),
        ("reader", [b"PK\x03\x04 a spreadsheet"], "not a PNG, JPEG, GIF, WebP or PDF"),
        ("reader", [b""], "is empty"),
        ("reader", ["lost.png"], "lost.png"),
        ("both", [PNG], "only an agent"),
    ],
)
def test_what_cannot_be_attached_is_refused_with_the_cause(system, agent, attachments, words):
    with Client(system.url) as client, pytest.raises(TickoverError, match=words):
        client.submit(agent, "Total?", attachments=attachments)
