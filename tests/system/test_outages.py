"""A fault of the provider or the account costs no task, and is alerted once."""

import random

import pytest

from tests.system.faults import agents, finish_all, named, wait_named
from tests.system.receiver import SECRET, receiving
from tickover import Client
from tickover.testing import Answer, HttpError, System, wait_until
from tickover_store.admin.verify import verify

NAMES = ("short", "retired", "revoked", "settings", "vague", "silent", "random", "long", "new")
SETTINGS = {"short": "max_attempts = 1", "silent": 'timeout = "1s"'}
CONFIG = '[store]\nbackoff = "20ms"\n[sinks.team]\nwebhook_env = "HOOK"\nsecret_env = "SECRET"\n' + "".join(
    f'[models.{name}]\nbase_url = "$MODEL_URL"\nname = "{name}"\n'
    + 'idle_timeout = "2s"\n' * (name == "silent")
    + agents(name, settings=f'model = "{name}"\n{SETTINGS.get(name, "")}')
    for name in NAMES
)


@pytest.fixture(scope="module")
def hook():
    with receiving() as server:
        yield server


@pytest.fixture(scope="module")
def system(hook):
    env = {"HOOK": f"http://127.0.0.1:{hook.server_port}/team", "SECRET": SECRET}
    with System(CONFIG, env=env, roles=["beat", "worker", "projector"]) as system:
        yield system
        assert verify(system.store).problems == []


@pytest.mark.parametrize(
    ("agent", "error", "kind"),
    [
        ("short", HttpError(503), "model_down"),
        ("retired", HttpError(404), "model_down"),
        ("settings", HttpError(400, "Unsupported parameter: 'temperature'"), "model_down"),
        ("revoked", HttpError(401), "worker_unfit"),
    ],
)
def test_a_lone_task_waits_while_its_model_answers_nobody(system, agent, error, kind):
    system.model.play("Fine.")
    finish_all(system, agent, 1)
    system.model.play(error)
    task = system.submit(agent, "Alone.")
    wait_until(lambda: len(system.events("task.deferred", task=task)) > 3)
    assert str(error.status) in wait_named(system.store, kind)
    assert system.cli("status", "--agent", "new")["healthy"]
    assert not system.cli("status", "--agent", agent, status=1)["healthy"]
    with Client(system.url) as client:
        wait_until(lambda: str(error.status) in client.why(task.id).text)
    system.model.play("Back.")
    assert (system.wait(task).output, named(system.store, kind)) == ("Back.", [])


def test_a_refusal_that_names_no_cause_and_meets_every_request_costs_no_task_of_a_queue(system):
    system.model.play(HttpError(400, "temperature must be at most 1"))
    system.cli("stop")
    tasks = [system.submit("vague", f"Job {number}.") for number in range(6)]
    system.cli("start")
    assert "at most 1" in wait_named(system.store, "model_down", ["vague"])
    system.model.play("Back.")
    assert {system.wait(task).output for task in tasks} == {"Back."}


def test_a_silent_model_costs_no_task_whose_timeout_comes_first(system):
    system.model.play(Answer("Too late.", delay=60))
    tasks = [system.submit("silent", f"Job {number}.") for number in range(8)]
    assert "silent for 2 s" in wait_named(system.store, "model_down", ["silent"])
    system.model.play("Back.")
    assert {system.wait(task).output for task in tasks} == {"Back."}


def test_the_first_task_of_a_new_agent_reports_a_wrong_key_at_once(system):
    system.model.play(HttpError(401))
    [task] = finish_all(system, "new", 1)
    assert (task.error.code, task.attempts) == ("model_auth", 1)
    system.model.play("Mended.")
    assert finish_all(system, "new", 1)[0].output == "Mended."


def test_a_model_that_fails_one_call_in_ten_at_random_costs_no_task(system):
    dice = random.Random(1)
    system.model.play(lambda request: HttpError(502) if dice.random() < 0.1 else "Fine.")
    assert {task.state for task in finish_all(system, "random", 30)} == {"done"}


def test_a_long_outage_sends_one_alert_and_one_on_recovery(system, hook):
    def alerts():
        return [body["type"] for body in hook.problems["team"] if "'long'" in body["data"]["text"]]

    system.model.play(HttpError(503))
    tasks = [system.submit("long", f"Job {number}.") for number in range(3)]
    wait_until(alerts)
    system.model.play("Back.")
    assert {system.wait(task).state for task in tasks} == {"done"}
    wait_until(lambda: alerts()[1:])
    assert alerts() == ["problem.opened", "problem.closed"]
