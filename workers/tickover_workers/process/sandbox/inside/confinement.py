"""What the program's process gives up before any of the model's code runs. None of it can be undone."""

import ctypes
import os
import resource
import struct

from tickover_workers.process.sandbox.inside import landlock
from tickover_workers.process.sandbox.inside.kernel import ARCHITECTURE, SET_NO_NEW_PRIVS, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tickover_workers.process.sandbox.inside.spec import SandboxSpec

_SET_FILTER, _NEW_LISTENER = 1, 8
_CAPABILITIES_V3 = 0x20080522


def confine(spec: "SandboxSpec") -> int | None:
    """Returns the file on which the filter's questions arrive, if it can ask any."""
    os.setsid()
    _lower(resource.RLIMIT_CORE, 0)
    if os.uname().sysname == "Linux":
        _lower(resource.RLIMIT_DATA, spec["memory"])
    if spec["backend"] == "off" or not ARCHITECTURE:
        return None
    call("prctl", SET_NO_NEW_PRIVS, 1)
    if spec["backend"] == "landlock":
        landlock.confine(spec["readable"], spec["workspace"], spec["landlock"])
    if spec["ports"] is not None:  # last, since each later layer would copy its many rules
        landlock.enforce(spec["ports"])
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_V3, 0)), bytes(24))
    asking, denying = spec["filters"]
    if asking != denying:
        try:
            return _install(asking, _NEW_LISTENER)
        except OSError:
            pass  # only one filter can have a listener, and some container runtimes take it
    _install(denying, 0)
    return None


def _lower(limit: int, value: int) -> None:
    ceiling = resource.getrlimit(limit)[1]
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(limit, (value, value))


def _install(program: bytes, flags: int) -> int:
    code = ctypes.create_string_buffer(program)
    return call("seccomp", _SET_FILTER, flags, struct.pack("HP", len(program) // 8, ctypes.addressof(code)))
