"""The system calls that the filter puts to the monitor, because only their target makes them safe.

A path lies in the caller's memory, where another thread could swap it after a check. So the monitor
copies it, and makes the call itself on the very file that it checked.
"""

# ruff: noqa: PTH101, PTH115, PTH118
import ctypes
import errno
import os
import struct

from tickover_workers.process.sandbox.inside.kernel import NUMBERS, call, succeeds
from tickover_workers.process.sandbox.inside.tree import holds

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_GO_AHEAD = 1
_HERE, _NO_FOLLOW = -100, 0x100
_LONGEST_PATH = 4096


def answer(listener: int, writable: list[str]) -> None:
    request = ctypes.create_string_buffer(80)
    if not succeeds("ioctl", listener, _RECEIVE, request):
        return  # the caller was interrupted
    identity, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request.raw)
    name = next(name for name, known in NUMBERS.items() if known == number)
    error = flags = 0
    try:
        if name in ("chmod", "fchmod", "fchmodat", "utimensat"):
            _change(name, pid, arguments, writable)
        elif (target := _integer(arguments[0])) == 0 or holds(abs(target)):
            flags = _GO_AHEAD
        else:
            error = errno.ESRCH
    except OSError as failure:
        error = failure.errno or errno.EPERM
    except (OverflowError, ValueError):
        error = errno.EFAULT
    succeeds("ioctl", listener, _SEND, struct.pack("QqiI", identity, 0, -error, flags))


def _change(name: str, pid: int, arguments: list[int], writable: list[str]) -> None:
    if name == "chmod":
        arguments = [_HERE, *arguments]
    elif name == "fchmod":
        arguments = [arguments[0], 0, arguments[1]]
    folder, address, value = arguments[:3]
    path = _peek(pid, address, _LONGEST_PATH).partition(b"\0")[0] if address else b""
    follow = not (name == "utimensat" and path and arguments[3] & _NO_FOLLOW)
    file = os.open(_as_seen_by(pid, _integer(folder), path), os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        handle = f"/proc/self/fd/{file}"
        place = os.readlink(handle)
        if not any(f"{place}/".startswith(f"{root}/") for root in writable):
            raise PermissionError
        if name == "utimensat":
            call("utimensat", _HERE, handle.encode(), _peek(pid, value, 32).ljust(32) if value else 0, 0)
        else:
            os.chmod(handle, value & 0o1777)  # never set-user-id
    finally:
        os.close(file)


def _as_seen_by(pid: int, folder: int, path: bytes) -> bytes:
    own = b"/proc/%d/" % pid
    if path.startswith(b"/proc/self/"):
        return own + path.removeprefix(b"/proc/self/")
    start = own + (b"cwd" if folder == _HERE else b"fd/%d" % folder)
    return os.path.join(start, path) if path else start


def _peek(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _integer(word: int) -> int:
    return ctypes.c_int(word).value
