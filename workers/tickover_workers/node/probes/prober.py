"""Runs the probes that are due, with a capacity of its own so that they never wait behind model calls."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import structlog

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.levels import Probe
from tickover_schedules.definitions.namespace import Clock
from tickover_schedules.scheduler import probes as timetable
from tickover_schedules.scheduler.calendars import calendar
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.agents import probes
from tickover_store.agents.probes import ProbeClaim, ProbeUpdate
from tickover_store.model.errors import TickoverError
from tickover_store.redis import loops
from tickover_store.redis.store import Store
from tickover_workers.node.jobs import run_job
from tickover_workers.node.probes import damping, messages
from tickover_workers.node.probes.damping import DampingTimes, ProbeState
from tickover_workers.process.environment import granted
from tickover_workers.process.exits import OutOfMemory, Returned, Stopped, StopSignal, TimedOut
from tickover_workers.process.forkserver import ForkServer
from tickover_workers.protocol.probes import FAILED, UNREACHABLE, Observation, ProbeJob, failed_observation

CAPACITY = 16
_SETTLE_LOOKS = 10

log = structlog.get_logger()


class Prober:
    """Claims the probes that are due, runs each look in a process, and stores what it means."""

    def __init__(
        self, store: Store, catalog: Catalog, fork_server: Callable[[], ForkServer], queues: Iterable[str]
    ) -> None:
        self._store, self._catalog, self._fork_server = store, catalog, fork_server
        self._queues = list(queues)
        self._poked, self._closing, self._stop = threading.Event(), threading.Event(), StopSignal()
        self._running: list[ProbeClaim] = []
        self._crowded = False
        self._pool = ThreadPoolExecutor(CAPACITY, "probe")
        self._claimer = loops.start_loop(store, "The prober", self._claim, self._closing)

    def poke(self) -> None:
        """Start whatever is due. This never blocks."""
        self._poked.set()

    def close(self) -> None:
        """Kill the looks that are under way, and leave their probes to other workers."""
        self._closing.set()
        self._poked.set()
        self._stop.set()
        self._claimer.join()
        self._pool.shutdown()

    def _claim(self) -> None:
        self._poked.wait()
        self._poked.clear()
        self._crowded = True
        free = CAPACITY - len(self._running)
        if free and not self._closing.is_set():
            claims = probes.claim(self._store, self._queues, free)
            self._crowded = len(claims) == free
            for claim in claims:
                self._running.append(claim)
                self._pool.submit(self._run_and_record, claim)

    def _run_and_record(self, claim: ProbeClaim) -> None:
        """If anything here goes wrong, the lease runs out and the probe is due again."""
        try:
            with structlog.contextvars.bound_contextvars(agent=claim.agent, level="second"):
                probes.record(self._store, claim, *self._check(claim))
        except Exception as error:
            unexpected = not isinstance(error, TickoverError)
            log.warning(
                "A probe's look was not recorded", agent=claim.agent, error=str(error), exc_info=unexpected
            )
        finally:
            self._running.remove(claim)
            if self._crowded:
                self.poke()

    def _check(self, claim: ProbeClaim) -> tuple[ProbeUpdate, int]:
        """What to store, and when to look next."""
        clock, agent = self._catalog.definitions().clock, self._catalog.agent(claim.agent)
        probe = timetable.by_id(agent).get(claim.id)
        if probe is None:  # an `apply` is under way
            return ProbeUpdate(), claim.now + clock.period("second")
        next_look = timetable.next_look(clock, agent, probe, claim.now)
        if not calendar(clock, agent, "second").active(claim.now):
            return ProbeUpdate(), next_look
        before = ProbeState.model_validate_json(claim.state) if claim.state else None
        look = self._look(agent, probe, before)
        if look is None:
            return ProbeUpdate(), claim.now
        return self._to_update(claim, probe, before, look, _timing(clock, agent, probe, claim.now)), next_look

    def _look(self, agent: Agent, probe: Probe, before: ProbeState | None) -> Observation | None:
        env = granted(agent.env) if probe.kind in ("command", "call") else {}
        job = ProbeJob(
            kind=probe.kind,
            target=probe.target,
            match=probe.match,
            timeout=probe.timeout,
            secrets=tuple(env),
            told=before.told.fingerprint if before else None,
        )
        exited = run_job(
            self._fork_server(),
            job,
            env=env,
            timeout=probe.timeout,
            memory_limit=agent.memory_limit,
            stop=self._stop,
        )
        if isinstance(exited, Returned):
            return exited.value
        if isinstance(exited, Stopped):
            return None
        if isinstance(exited, TimedOut) and probe.http:
            return failed_observation(UNREACHABLE, f"No whole answer came in {probe.timeout:g} s.")
        if isinstance(exited, TimedOut):
            return failed_observation(
                FAILED, f"It did not finish in {probe.timeout:g} s. Mend it, or raise its `timeout`."
            )
        if isinstance(exited, OutOfMemory):
            return failed_observation(FAILED, "It passed the agent's `memory_limit`.")
        return failed_observation(FAILED, exited.message)

    def _to_update(
        self,
        claim: ProbeClaim,
        probe: Probe,
        before: ProbeState | None,
        look: Observation,
        timing: DampingTimes,
    ) -> ProbeUpdate:
        state, news = damping.classify_change(before, look, claim.now, timing)
        if state == before:
            return ProbeUpdate()
        signal = messages.observation(probe, news, look, before) if news else None
        if probe.files and look.well and (news or before is None):
            recovered = before is not None and not before.told.well
            signal = self._file_changes(claim, probe, look) or (
                messages.recovery(probe) if recovered else None
            )
        return ProbeUpdate(
            state=state.model_dump_json(),
            failure=f"{messages.label(probe)}: {look.text}" if look.condition == FAILED else None,
            files=look.files if news or before is None else None,
            signal=signal,
            urgent=probe.urgent,
        )

    def _file_changes(self, claim: ProbeClaim, probe: Probe, look: Observation) -> str | None:
        if look.files is None:
            return None
        old = probes.files(self._store, claim)
        if old is None:  # a worker may take its first look long after `apply`
            old = _unchanged_since(look.files, claim.defined)
        return messages.file_changes(probe, old, look.files)


def _timing(clock: Clock, agent: Agent, probe: Probe, now: int) -> DampingTimes:
    settle = round((probe.settle or 0) * 1000) or _SETTLE_LOOKS * timetable.interval(clock, agent, probe, now)
    if probe.files:  # a stream of files is work, not noise: it is only gathered for the next minute tick
        return DampingTimes(settle, clock.period("minute"), clock.period("minute"))
    first = max(clock.period("minute"), 3 * settle)
    return DampingTimes(settle, first, max(first, clock.period("hour")))


def _unchanged_since(listing: dict[str, str], ms: int) -> dict[str, str]:
    return {name: about for name, about in listing.items() if int(about.split()[1]) // 1_000_000 <= ms}
