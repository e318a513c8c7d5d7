import json

import pytest

from tests.paths import FIXTURES
from tests.workers.node.flows.playing import Play, ended

FILE = FIXTURES / "agentscope/sop-agent-and-human.json"


@pytest.fixture
def release():
    return json.loads(FILE.read_text()) | {"kind": "sop"}


def verdict(passed, message=""):
    return ended("", "submit_verdict", passed=passed, message=message)


def test_steps_with_one_key_share_a_conversation_and_others_do_not(release):
    play = Play(release, "the changelog")
    play.end("step-1", "the changes")
    draft = play.pending["step-2"]
    assert [(turn.role, "the changelog" in turn.content) for turn in draft.spec.history] == [
        ("user", True),
        ("assistant", False),
    ]
    assert "the changes" in draft.input
    play.end("step-2", "the draft")
    review = play.pending["step-2-verdict"]
    assert (review.agent, review.spec.history) == ("reviewer", ())
    assert all(
        text in review.input for text in ["Draft the", "nothing is promised", "the changes", "the draft"]
    )


@pytest.mark.parametrize(
    ("judgement", "feedback"), [(verdict(False, "too long"), "too long"), (ended("hmm"), "no verdict")]
)
def test_a_rejection_or_a_missing_verdict_goes_back_to_the_executor(release, judgement, feedback):
    play = Play(release)
    for name, output in [("step-1", "changes"), ("step-2", "draft"), ("step-2-verdict", judgement)]:
        play.end(name, output)
    assert feedback in play.pending["step-2#2"].input
    assert play.pending["step-2#2"].spec.history[-1].content == "draft"


def test_empty_submissions_use_up_the_attempts_and_a_requeue_grants_new_ones(release):
    play = Play(release)
    assert play.run(lambda step: " ").failure.code == "rejected"
    assert [step.name for step in play.steps] == ["step-1", "step-1#2", "step-1#3"]
    play.renew()
    assert list(play.pending) == ["step-1#4"]


def test_a_model_is_matched_by_table_or_name_and_one_that_is_lacking_leaves_the_agents_own(release):
    release["session_settings"]["drafting"]["chat_model_config"]["parameters"] = {
        "temperature": "0.7",
        "thinking_enable": True,
    }
    options = Play(release, models={"big": "example-large", "example-small": "x"}).pending["step-1"].spec
    assert (options.model, options.params, options.fallback) == ("big", {"temperature": 0.7}, "example-small")
    options = Play(release, models={"default": "auto"}).pending["step-1"].spec
    assert (options.model, options.params, options.fallback) == (None, {}, None)


@pytest.mark.parametrize("mode", ["default", "accept_edits", "explore", "bypass", "dont_ask"])
def test_a_permission_mode_only_ever_narrows(release, mode):
    release["session_settings"]["drafting"]["permission_mode"] = mode
    options = Play(release).pending["step-1"].spec
    assert (options.read_only, options.unattended, options.tools) == (
        mode == "explore",
        mode == "dont_ask",
        None,
    )


@pytest.mark.parametrize(("grain", "folders"), [("run", 1), ("per_session_key", 3)])
def test_the_workspace_grain_decides_who_shares_files(release, grain, folders):
    release["steps"][2] |= {
        "verifier": None,
        "executor": {"agent_id": "publisher", "session_key": "../../up"},
    }
    play = Play(release | {"workspace_grain": grain})
    play.run(lambda step: verdict(True) if step.agent == "reviewer" else "work")
    workspaces = {step.spec.workspace for step in play.steps}
    assert len(workspaces) == folders
    assert all("/t1" in workspace and ".." not in workspace for workspace in workspaces)
