"""Starts the roles, restarts any that dies, and stops them in order."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import structlog

from tickover_store.model.errors import Invalid
from tickover_workers.process.wakeups import Wakeups

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_STEADY_SECONDS = 10.0
"""A role that has lived this long is not in a crash loop, so its pause starts afresh."""


@dataclass
class Role:
    """A command for `up` to keep running."""

    arguments: Sequence[str]
    """What follows `tickover` on its command line."""
    stop_seconds: float = 10
    """How long it may take over SIGTERM before it is killed."""
    stops_last: bool = False
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0
    starts: int = 0
    pause: float = 0
    due: float = 0

    @property
    def name(self) -> str:
        return self.arguments[0]


class Supervisor:
    """Runs each role in a process of its own, and restarts any that dies."""

    def __init__(self, roles: Sequence[Role], environment: Mapping[str, str]) -> None:
        self._roles = roles
        self._environment = environment
        self._log = structlog.get_logger().bind(role="up")
        self._stops = 0
        hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
        self._wakeups = Wakeups(signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, *hangup)

    def run(self) -> None:
        """Until SIGTERM, SIGINT or SIGHUP. Raises Invalid if a role refuses its settings from the start."""
        try:
            while not self._stops:
                for role in self._roles:
                    self._tend(role)
                self._wait(min((role.due for role in self._roles if not role.process), default=None))
        finally:
            self._log.info("up.stopping", hint="running tasks get their grace; signal again to cut it short")
            self._stop([role for role in self._roles if not role.stops_last])
            self._stop([role for role in self._roles if role.stops_last])
            self._wakeups.close()

    def _tend(self, role: Role) -> None:
        if role.process and (status := _collect(role)) is not None:
            if status == Invalid.exit_status and role.starts == 1:
                raise Invalid(f"`tickover {role.name}` refused to start, for the reason above.")
            self._postpone(role, status=status)
        if not role.process and time.monotonic() >= role.due:
            self._start(role)

    def _start(self, role: Role) -> None:
        role.started = time.monotonic()
        role.starts += 1
        try:
            role.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tickover.cli.supervised", *role.arguments],
                stdin=subprocess.PIPE,
                stdout=sys.stderr,
                env=self._environment,
                start_new_session=True,  # Ctrl-C comes to us alone, so that we choose the order
            )
        except OSError as error:
            self._postpone(role, error=str(error))
        else:
            self._log.info("role.started", name=role.name, pid=role.process.pid)

    def _postpone(self, role: Role, **cause: object) -> None:
        now = time.monotonic()
        role.pause = next_pause(role.pause, lived=now - role.started)
        role.due = now + role.pause
        self._log.warning("role.died", name=role.name, restart_in=role.pause, **cause)

    def _wait(self, until: float | None) -> None:
        select.select([self._wakeups], [], [], None if until is None else max(until - time.monotonic(), 0))
        self._stops += sum(number != signal.SIGCHLD for number in self._wakeups.take())

    def _stop(self, roles: list[Role]) -> None:
        """Each request to stop is passed on, and the third ends the waiting."""
        deadline = time.monotonic() + max((role.stop_seconds for role in roles), default=0)
        passed_on = -1
        while running := [role.process for role in roles if role.process and _collect(role) is None]:
            overdue = self._stops >= 3 or time.monotonic() >= deadline
            for process in running:
                if overdue:
                    process.kill()
                elif passed_on != self._stops:
                    process.terminate()
                    process.send_signal(signal.SIGCONT)
            passed_on = self._stops
            self._wait(time.monotonic() + 1 if overdue else deadline)


def next_pause(last: float, *, lived: float) -> float:
    return _FIRST_PAUSE if lived >= _STEADY_SECONDS else min(max(2 * last, _FIRST_PAUSE), _LONGEST_PAUSE)


def _collect(role: Role) -> int | None:
    """The role's exit status once it has ended, having killed what it left in its process group."""
    process = role.process
    assert process
    if process.poll() is None:
        return None
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    if process.stdin:
        process.stdin.close()
    role.process = None
    return process.returncode
