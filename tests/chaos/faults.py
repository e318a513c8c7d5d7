"""What goes wrong and when. The seed decides that, and a fault then waits a little for the worst moment."""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import psutil

from tests.chaos import bad_days
from tests.chaos.fleet import PLACES, Fleet

_ROLES = ("beat", "worker", "projector", "redis")
_EVERY_RUN = [
    *((action, role) for action in ("kill", "freeze") for role in _ROLES),
    ("cut", "store"),
    ("cut", "model"),
    *bad_days.EVERY_RUN,
]
_LONG_RUNS = [
    ("stop", "worker"),
    ("kill", "fork server"),
    ("kill", "host"),
    ("freeze", "host"),
    ("cut", "store model"),
    ("kill", "everything"),
]
_HOSTS = range(3)


class Fault(NamedTuple):
    start: float
    end: float
    action: str
    target: str
    host: int

    @property
    def occupies(self) -> set[object]:
        if self.target == "everything":
            return {*_HOSTS, "redis"}
        if self.action in bad_days.ACTIONS:  # one host and Redis stay sound, so that it can be noticed
            return {self.host, "redis"}
        return {"redis"} if self.target == "redis" else {self.host}

    def __str__(self) -> str:
        where = "" if "redis" in self.occupies and self.target != "worker" else f" on host{self.host + 1}"
        return f"{self.start:5.1f} s  {self.action} {self.target}{where} for {self.end - self.start:.1f} s"


def plan(seed: int, *, rounds: int, thorough: bool, gap: float, longest: float) -> list[Fault]:
    """Each kind once in each round. Faults overlap, unless they need the same host or Redis."""
    dice = random.Random(seed)
    kinds = [*_EVERY_RUN, *(_LONG_RUNS if thorough else [])]
    faults: list[Fault] = []
    now = gap
    for number in range(rounds):
        chosen = [*kinds, *(bad_days.ONCE if thorough and number == 1 else [])]
        for action, target in dice.sample(chosen, len(chosen)):
            fault = Fault(0, 0, action, target, dice.choice(PLACES.get(target, _HOSTS)))
            now = max([now, *(other.end + 0.1 for other in faults if other.occupies & fault.occupies)])
            # A freeze or a cut is interesting when it outlasts the lease; a kill is at once.
            length = dice.uniform(0.1, 1.5) if action == "kill" else dice.uniform(longest / 2, longest)
            faults.append(fault._replace(start=now, end=now + length))
            now += dice.uniform(gap / 2, gap * 3 / 2)
    return faults


def inflict(fleet: Fleet, faults: list[Fault]) -> None:
    """Returns when the last has healed."""
    began, active = time.monotonic(), {}
    for moment, fault in sorted((edge, each) for each in faults for edge in (each.start, each.end)):
        time.sleep(max(0, began + moment - time.monotonic()))
        if fault in active:
            active.pop(fault).close()
        else:
            print(fault, flush=True)
            active[fault] = ExitStack()
            if fault.action in bad_days.ACTIONS:
                active[fault].enter_context(bad_days.ACTIONS[fault.action](fleet, fault.host))
            else:
                if fault.target not in ("beat", "projector", "model"):
                    fleet.await_charge(fault.host)
                active[fault].enter_context(_ACTIONS[fault.action](fleet, fault))
            began = time.monotonic() - moment


@contextmanager
def _kill(fleet: Fleet, fault: Fault) -> Iterator[None]:
    if fault.target == "fork server":
        for child in psutil.Process(fleet.processes("worker", fault.host)[0].pid).children():
            with suppress(psutil.NoSuchProcess):
                child.kill()
        yield
        return
    victims = fleet.processes(fault.target, fault.host)
    for victim in victims:
        victim.kill()
    yield
    for victim in victims:
        victim.start(wait=False)


@contextmanager
def _stop(fleet: Fleet, fault: Fault) -> Iterator[None]:
    [victim] = fleet.processes(fault.target, fault.host)
    victim.signal(signal.SIGTERM)
    yield
    victim.kill()
    victim.start(wait=False)


@contextmanager
def _freeze(fleet: Fleet, fault: Fault) -> Iterator[None]:
    """A frozen worker's task processes run on. On a frozen host nothing does."""
    roles = fleet.processes(fault.target, fault.host)
    victims = [psutil.Process(role.pid) for role in roles]
    if fault.target == "host":
        victims += [child for role in roles for child in role.descendants()]
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.suspend()
    yield
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.resume()


@contextmanager
def _cut(fleet: Fleet, fault: Fault) -> Iterator[None]:
    for network in fault.target.split():
        fleet.hosts[fault.host].cut(network)
    yield
    for network in fault.target.split():
        fleet.hosts[fault.host].connect(network)


_ACTIONS = {"kill": _kill, "stop": _stop, "freeze": _freeze, "cut": _cut}
