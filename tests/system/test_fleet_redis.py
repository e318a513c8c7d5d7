"""Every role on a Redis that is reached over TLS, or through Sentinel while its primary fails."""

import pytest

from tests.fleet.scripts import submit_scripted
from tests.fleet.servers import PASSWORD, encrypted, replicated, until
from tests.system.engine import FILES, agent, assert_sound, let_go, lingering, traces
from tickover.testing import System, ToolUse
from tickover_store.admin import health
from tickover_store.agents import signals

FILE = '[clock]\nminute = "1s"\n' + agent("ops")


def assert_working(system):
    until(lambda: signals.send(system.store, "ops", "still ticking", key="once"))
    assert system.cli("task", "ops", "still working", "--wait")["state"] == "done"
    system.model.wait(1, "still ticking")
    until(lambda: health.status(system.store).healthy)
    assert all(role.alive for role in (system.beat, system.worker, system.projector))
    assert PASSWORD[:6] not in system.beat.log + system.worker.log + system.projector.log
    assert_sound(system)


def test_everything_works_over_tls_with_client_certificates(tmp_path):
    with encrypted(tmp_path) as url, System(FILE, files=FILES, env={"TICKOVER_REDIS_URL": url}) as system:
        assert_working(system)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_every_role_follows_a_failover_and_what_was_replicated_runs_once(tmp_path, fault):
    with (
        replicated(tmp_path) as (url, primary, replica),
        System(FILE, files=FILES, env={"TICKOVER_REDIS_URL": url}) as system,
    ):
        steps = (
            ToolUse("effect", {"name": "once"}),
            ToolUse("linger_safely", {"name": "over"}),
            "came through",
        )
        submitted = [submit_scripted(system, "long job", *steps)]
        lingering(system, "over")
        submitted += [system.submit("ops", f"short job {number}") for number in range(10)]
        written = primary.redis.info("replication")["master_repl_offset"]
        until(lambda: replica.redis.info("replication")["master_repl_offset"] >= written)

        getattr(primary, fault)()
        until(lambda: replica.redis.info("replication")["role"] == "master")
        let_go(system, "over")

        assert {system.wait(task).state for task in submitted} == {"done"}
        assert len(traces(system, "once")) == 1
        assert_working(system)
