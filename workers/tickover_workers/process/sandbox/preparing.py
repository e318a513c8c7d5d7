"""What the monitor is told, and how its code gets there.

The code travels compiled, over a socket. So no file of Tickover's need be readable in the sandbox,
which matters when an editable install lies in the project folder.
"""

import marshal
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from types import CodeType
from typing import Any

from tickover_workers.process.sandbox import bubblewrap, seccomp
from tickover_workers.process.sandbox.inside import landlock
from tickover_workers.process.sandbox.inside.spec import SandboxSpec
from tickover_workers.process.sandbox.policy import Backend, Policy
from tickover_workers.process.sandbox.view import packages, search_path, view_for

MONITOR = [
    f"{__package__}.inside.{name}"
    for name in ("kernel", "landlock", "tree", "requests", "confinement", "monitor")
]
_BOOTSTRAP = """\
import marshal, sys
def load(modules):
    for name, code in modules:
        module = sys.modules[name] = type(sys)(name)
        package, _, own = name.rpartition(".")
        setattr(sys.modules.setdefault(package, type(sys)(package)), own, module)
        exec(code, vars(module))
    return module
with open(int(sys.argv[1]), "rb", closefd=False) as control:
    monitor, spec = marshal.loads(control.read(int(control.readline())))
load(monitor).main(int(sys.argv[1]), spec, load)
"""


def monitor_command(control: int) -> list[str]:
    return [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", _BOOTSTRAP, str(control)]


def build_spec(
    policy: Policy, backend: Backend, command: Sequence[str], modules: Sequence[str], channel: int | None
) -> SandboxSpec:
    workspace = str(policy.workspace)
    version = 0 if backend == "off" else landlock.version()
    by_landlock = backend == "landlock"
    closing = policy.network and policy.closed_ports and version >= 4
    asking, denying = (
        seccomp.program(
            landlock=version * by_landlock, network=policy.network, root=os.geteuid() == 0, monitor=monitor
        )
        for monitor in (True, False)
    )
    return SandboxSpec(
        backend=backend,
        command=list(command),
        modules=[compiled(name) for name in modules],
        channel=channel,
        packages=packages(),
        env={
            "PATH": os.environ.get("PATH", os.defpath) if backend == "off" else search_path(),
            "HOME": workspace,
            "TMPDIR": "/tmp" if backend == "bubblewrap" else f"{workspace}/.tmp",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",  # git gives up on a file that it can see but not read
            **policy.env,
        },
        workspace=workspace,
        writable=[workspace, *(() if by_landlock else bubblewrap.SCRATCH)],
        readable=list(view_for(policy).readable) if by_landlock else [],
        landlock=version,
        ports=_port_rules(policy.closed_ports, by_landlock) if closing else None,
        filters=(asking, denying),
        seconds=policy.limits.time,
        memory=policy.limits.memory,
        processes=policy.limits.processes,
    )


def pack(spec: SandboxSpec) -> bytes:
    parcel: Any = [compiled(name) for name in MONITOR], spec
    data = marshal.dumps(parcel)
    return b"%d\n%b" % (len(data), data)


def warm_ports(backend: str, *closed: str) -> None:
    """Making these rules takes longer than a whole call, so the fork server makes them for every job."""
    by_landlock = backend == "landlock" or (backend == "auto" and not shutil.which("bwrap"))
    if landlock.version() >= 4:
        _port_rules(frozenset(map(int, closed)), by_landlock)


@cache
def _port_rules(closed: frozenset[int], beside_file_rules: bool) -> int:
    return landlock.all_ports_but(closed, beside_file_rules=beside_file_rules)


@cache
def compiled(name: str) -> tuple[str, CodeType]:
    spec: Any = find_spec(name)
    return name, spec.loader.get_code(name)
