"""Faults in which nothing dies. Each lasts until `status` has named it, and then for its own length."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tests.chaos import load
from tests.chaos.fleet import Fleet
from tests.fleet.servers import until
from tickover.testing import HttpError

EVERY_RUN = [
    ("take down", "provider"),
    ("empty", "account"),
    ("misconfigure", "worker"),
    ("fill", "redis"),
    ("break", "deploy"),
]
ONCE = [("throttle", "provider")]
"""Only the check on progress can see this one, which takes most of a minute."""


@contextmanager
def _refuse_all(error: HttpError, problem: str, fleet: Fleet, host: int) -> Iterator[None]:
    fleet.model.play(error)
    fleet.await_problem(problem)
    yield
    fleet.model.play(load.script)


@contextmanager
def _misconfigure(fleet: Fleet, host: int) -> Iterator[None]:
    """In turn, the worker comes back without its key and with a wrong one."""
    [sound] = fleet.processes("worker", host)
    sound.kill()
    unfit = fleet.role("worker", host, key="a-stale-key" if len(fleet.named) % 2 else "").start(wait=False)
    fleet.await_problem("worker_unfit", f"(pid {unfit.pid})")
    yield
    unfit.kill()
    sound.start(wait=False)


@contextmanager
def _fill(fleet: Fleet, host: int) -> Iterator[None]:
    redis = fleet.store.redis
    before = until(lambda: redis.config_get("maxmemory"))["maxmemory"]
    until(lambda: redis.config_set("maxmemory", redis.info("memory")["used_memory"] // 2))
    fleet.await_problem("store_full")
    yield
    redis.config_set("maxmemory", before)


@contextmanager
def _break_deploy(fleet: Fleet, host: int) -> Iterator[None]:
    fleet.deploy("import a_package_that_no_host_has")
    fleet.await_problem("worker_unfit", "a_package_that_no_host_has")
    yield
    fleet.deploy()


ACTIONS = {
    "take down": partial(_refuse_all, HttpError(503), "model_down"),
    "empty": partial(_refuse_all, HttpError(402, "Insufficient credits"), "model_account"),
    "throttle": partial(_refuse_all, HttpError(429, retry_after=3), "stalled"),
    "misconfigure": _misconfigure,
    "fill": _fill,
    "break": _break_deploy,
}
