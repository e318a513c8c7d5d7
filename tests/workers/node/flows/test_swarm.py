from itertools import cycle

from tests.workers.node.flows.playing import Play, ended

TEAM = {"kind": "swarm", "agents": ["triage", "fixer", "checker"]}


def handoff(to, message="yours", **context):
    return ended("done my part", "handoff_to_agent", agent_name=to, message=message, context=context)


def test_a_handoff_carries_its_message_and_each_agents_context():
    play = Play(TEAM, "mend the export")
    (ending,) = play.pending["triage"].spec.endings
    assert ending.parameters["properties"]["agent_name"]["enum"] == ["fixer", "checker"]
    play.end("triage", handoff("fixer", "see row 212", note="from triage"))
    play.end("fixer", handoff("checker", "check it", note="from fixer"))
    text = play.pending["checker"].input
    assert all(part in text for part in ["mend the export", "check it", "from triage", "from fixer"])
    assert "row 212" not in text
    play.end("checker", ended("All good."))
    assert (play.pending, play.plan.output) == ({}, {"output": "All good."})


def test_handoffs_are_capped():
    play, targets = Play(TEAM | {"max_handoffs": 4}), cycle(["fixer", "checker", "triage"])
    assert play.run(lambda step: handoff(next(targets))).failure.code == "max_handoffs"
    assert len(play.steps) == 5


def bounce(step):
    return handoff("fixer" if step.agent == "triage" else "triage")


def test_ping_pong_is_named_and_a_requeue_starts_the_count_again():
    play = Play(TEAM)
    assert play.run(bounce).failure.code == "ping_pong"
    assert len(play.steps) == 6
    play.renew()
    assert play.run(bounce).failure.code == "ping_pong"
    assert len(play.steps) == 12


def test_ping_pong_can_be_allowed():
    assert Play(TEAM | {"ping_pong": 0}).run(bounce).failure.code == "max_handoffs"


def test_a_swarm_of_one_ends_with_its_answer():
    assert Play(TEAM | {"agents": ["triage"]}).run(lambda step: "plain").output == {"output": "plain"}
