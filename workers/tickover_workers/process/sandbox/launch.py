"""Running one program in the best sandbox that this machine has."""

import io
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import cast

from tickover_store.model.errors import Refused
from tickover_workers.process.sandbox import bubblewrap
from tickover_workers.process.sandbox.connection import SandboxConnection
from tickover_workers.process.sandbox.inside import kernel, landlock
from tickover_workers.process.sandbox.inside.spec import SandboxSpec
from tickover_workers.process.sandbox.policy import Backend, Limit, Policy, SandboxResult
from tickover_workers.process.sandbox.preparing import build_spec, monitor_command, pack
from tickover_workers.process.sandbox.view import view_for

_GRACE = 10.0  # how long past its deadline a monitor may take, on a busy machine, to start and clear up


@dataclass(frozen=True)
class InteractiveProgram:
    """A Python program that talks with the task in lines, each of which counts as output does."""

    modules: Sequence[str]
    """Shipped in this order. The last has `main(channel: int)`."""
    opening: bytes
    reply: Callable[[bytes], bytes | None]


class _CannotStart(Exception):
    """The back end failed before any of the program ran."""


def run(policy: Policy, program: Sequence[str] | InteractiveProgram) -> SandboxResult:
    """Run a command or a dialogue to its end. Raises Refused if no permitted back end works."""
    backends: list[Backend] = ["bubblewrap", "landlock"] if policy.backend == "auto" else [policy.backend]
    reasons = []
    for backend in backends:
        try:
            return _run(policy, backend, program)
        except _CannotStart as error:
            reasons.append(f"{backend}: {error}")
    raise Refused(
        f"No sandbox works on this machine ({'; '.join(reasons)}), so shell commands and written tools are "
        "refused. Install bubblewrap or enable Landlock; or, to run them unconfined, "
        'set sandbox = "off" for the agent.'
    )


def _wrapper(policy: Policy, backend: Backend) -> list[str]:
    if backend == "landlock" and not landlock.version():
        raise _CannotStart("the kernel does not offer it")
    if backend != "bubblewrap":
        return []
    program = shutil.which("bwrap")
    if program is None:
        raise _CannotStart("bwrap is not on PATH")
    return bubblewrap.command(program, policy, view_for(policy))


def _run(policy: Policy, backend: Backend, program: Sequence[str] | InteractiveProgram) -> SandboxResult:
    wrapper = _wrapper(policy, backend)
    with ExitStack() as stack:
        control, far_control = map(stack.enter_context, socket.socketpair())
        channel, far_channel = map(stack.enter_context, socket.socketpair())
        output, far_output = map(stack.enter_context, map(io.FileIO, os.pipe(), "rw"))
        if isinstance(program, InteractiveProgram):
            spec = build_spec(policy, backend, (), program.modules, far_channel.fileno())
        else:
            spec = build_spec(policy, backend, program, (), None)
        lent = [file for file in (far_control.fileno(), spec["channel"], spec["ports"]) if file]
        try:
            monitor = subprocess.Popen(
                [*wrapper, *monitor_command(far_control.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=far_output,
                stderr=far_output,
                pass_fds=lent,
                env={},
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise _CannotStart(error) from None
        stack.callback(_stop, monitor, control)
        far_control.close()
        far_channel.close()
        far_output.close()
        connection = SandboxConnection(control, pack(spec), output.fileno(), policy.limits.output)
        if isinstance(program, InteractiveProgram):
            connection.converse(channel, program.opening, program.reply)
        connection.pump(time.monotonic() + policy.limits.time + _GRACE)
    return _finished(connection, policy, spec)


def _stop(monitor: "subprocess.Popen[bytes]", control: socket.socket) -> None:
    control.close()
    with suppress(subprocess.TimeoutExpired):
        monitor.wait(_GRACE)
    monitor.kill()
    monitor.wait()


def _finished(connection: SandboxConnection, policy: Policy, spec: SandboxSpec) -> SandboxResult:
    output = connection.output.decode(errors="replace")
    report = {word: rest for word, *rest in map(str.split, connection.report.decode().splitlines())}
    if "ready" not in report:
        raise _CannotStart(output.strip().rpartition("\n")[2][:300] or "it did not start")
    status, *passed = report.get("ended", ["-9"])
    stopped = connection.stopped or (cast("Limit", passed[0]) if passed else None)
    traced, listening = (word == "1" for word in report["ready"])
    gaps = () if spec["backend"] == "off" else tuple(_gaps(policy, spec, traced, listening))
    return SandboxResult(int(status), output, stopped, spec["backend"], gaps)


def _gaps(policy: Policy, spec: SandboxSpec, traced: bool, listening: bool) -> Iterator[str]:
    if policy.network and spec["landlock"] < 4:
        yield (
            "The network is granted, and closing Redis's port within it needs Landlock on Linux 6.7 or "
            "later. Only Redis's password keeps the agent out, so make sure that it has one."
        )
    if not kernel.ARCHITECTURE:
        yield "System calls are filtered only on x86-64 and ARM64, so here only the namespaces confine it."
    if not traced:
        yield "Tracing is forbidden here, so processes are counted at intervals, not as they start."
    if not listening and len(set(spec["filters"])) > 1:
        yield "The filter cannot consult its monitor here, so chmod and touch fail even in the workspace."
    if spec["backend"] == "landlock":
        yield "Landlock closes other files but does not hide them: a guessed path tells its size and times."
