"""Runs one look in a process, and turns each way in which that can end into an observation."""

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.levels import Probe
from tickover_store.agents.probes import ProbeRecord
from tickover_workers.node.jobs import run_job
from tickover_workers.node.probes import verdicts
from tickover_workers.process.environment import granted
from tickover_workers.process.exits import OutOfMemory, Returned, Stopped, StopSignal, TimedOut
from tickover_workers.process.forkserver import ForkServer
from tickover_workers.protocol.probes import FAILED, UNREACHABLE, Observation, ProbeJob, failed_observation


def look(
    server: ForkServer,
    agent: Agent,
    probe: Probe,
    record: ProbeRecord,
    stop: StopSignal | None = None,
    *,
    in_full: bool = False,
) -> Observation | None:
    """None if it was stopped. With `in_full`, content comes back even if it has not changed."""
    # A tail runs none of the operator's code, and gets the agent's variables only to mask them.
    env = granted(filter(None, [probe.token_env]) if probe.http or probe.files else agent.env)
    before = None if probe.tail else verdicts.last_state(record)
    job = ProbeJob(
        kind=probe.kind,
        target=probe.target,
        select=probe.select,
        match=probe.match,
        token_env=probe.token_env,
        timeout=probe.timeout,
        secrets=tuple(env),
        told=before.told.fingerprint if before and not in_full else None,
        former=before.told if before and not record.state else None,
        place=verdicts.tail_state(record).place if probe.tail else None,
    )
    exited = run_job(server, job, env=env, timeout=probe.timeout, memory_limit=agent.memory_limit, stop=stop)
    if isinstance(exited, Returned):
        return exited.value
    if isinstance(exited, Stopped):
        return None
    if isinstance(exited, TimedOut) and probe.http:
        return failed_observation(UNREACHABLE, f"No whole answer came in {probe.timeout:g} s.")
    if isinstance(exited, TimedOut):
        why = f"It did not finish in {probe.timeout:g} s. Mend it, or raise its `timeout`."
        return failed_observation(FAILED, why)
    if isinstance(exited, OutOfMemory):
        return failed_observation(FAILED, "It passed the agent's `memory_limit`.")
    return failed_observation(FAILED, exited.message)
