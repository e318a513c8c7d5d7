import json
import os
import subprocess
import tomllib
import venv
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from tests.paths import ROOT
from tickover.testing import Answer, HttpError, ScriptedModel
from tickover.testing.processes import with_variable


def needed(requirements, extras=()):
    """The installed distributions that these requirements bring along."""
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            distribution = metadata.distribution(requirement.name)
            yield distribution
            yield from needed(distribution.requires or (), requirement.extras)


@pytest.fixture(scope="module")
def plain_python(tmp_path_factory):
    """Sees only what `pip install tickover` would install, so an undeclared dependency shows."""
    home = tmp_path_factory.mktemp("plain")
    venv.create(home, symlinks=True)
    [site] = home.glob("lib/*/site-packages")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    distributions = {each.name: each for each in needed(project["project"]["dependencies"])}.values()
    places = {
        each.locate_file(top) for each in distributions for top in {file.parts[0] for file in each.files}
    }
    places |= {
        ROOT / package for package in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    }
    for place in places:
        if place.name not in ("..", "__pycache__"):
            (site / place.name).symlink_to(place)
    return home / "bin" / "python"


@pytest.fixture
def demo(tmp_path_factory, plain_python):
    folder = tmp_path_factory.mktemp("demo")

    def run(*arguments, **env):
        ours = {name: value for name, value in os.environ.items() if not name.startswith("TICKOVER_")}
        done = subprocess.run(
            [plain_python, "-m", "tickover", "demo", *arguments],
            cwd=folder,
            env={**ours, **env, "TMPDIR": str(folder), "DEMO_OF": str(folder)},
            capture_output=True,
            text=True,
        )
        assert list(folder.iterdir()) == []
        assert with_variable("DEMO_OF", str(folder)) == []
        assert "Traceback" not in done.stderr
        return done

    return run


def test_the_demo_tells_the_whole_story_and_leaves_the_users_store_alone(demo):
    done = demo("--seconds", "10", TICKOVER_REDIS_URL="not even a URL")
    assert done.returncode == 0, done.stderr
    story = done.stdout
    for words in [
        "The model is scripted",
        "absorbed, with 0 model calls",
        "checkout answers 503",
        "restart(service='checkout')",
        "kill -9 worker",
        "resumes it from the journal",
        "restarted only once",
        'digest: "One outage',
        'report: "The shop is healthy',
        "$0.0",
        "events agree",
    ]:
        assert words in story, done.stdout
        story = story.partition(words)[2]


def test_the_demo_uses_your_model_and_admits_that_it_used_no_tool(demo):
    with ScriptedModel(Answer("I would \x1b[2Jrather talk.", delay=0.5), api_key="sk-mine") as mine:
        env = {"TICKOVER_MODEL_URL": mine.url, "TICKOVER_MODEL": "talker", "TICKOVER_MODEL_KEY": "sk-mine"}
        done = demo("--seconds", "10", "--json", **env)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["model"], summary["scripted"], summary["restarts"]) == ("talker", False, 0)
    assert summary["resumed"]
    assert summary["report"] == "I would \x1b[2Jrather talk."
    told = " ".join(line["text"] for line in summary["story"])
    assert "did not restart" in told
    assert "\x1b" not in told
    assert {request.body["model"] for request in mine.requests} == {"talker"}


def test_the_demo_stops_with_the_cause_if_your_model_refuses(demo):
    with ScriptedModel(HttpError(401, "no such key")) as mine:
        done = demo("--seconds", "10", TICKOVER_MODEL_URL=mine.url, TICKOVER_MODEL="locked")
    assert done.returncode == 1
    assert "401" in done.stderr


def test_half_a_model_is_refused(demo):
    done = demo(TICKOVER_MODEL="llama")
    assert done.returncode == 2
    assert "TICKOVER_MODEL_URL" in done.stderr
