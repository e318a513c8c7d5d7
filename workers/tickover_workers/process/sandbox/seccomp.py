"""The system-call filter, which closes what namespaces and Landlock leave open.

It is assembled here because libseccomp has no binding that installs everywhere.
"""

import errno
import os
import socket
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tickover_workers.process.sandbox.inside.kernel import ARCHITECTURE, NUMBERS

_ALLOW, _ASK_MONITOR, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_PRETEND, _DENY, _ABSENT = _ERRNO, _ERRNO | errno.EPERM, _ERRNO | errno.ENOSYS
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_FIRST_UNKNOWN = 463  # later calls change file attributes, or did not exist when this list was made

_NEW_NAMESPACE_OR_UNTRACED = 0x7E820000
_MSG_FASTOPEN = 0x20000000
_NETLINK = 16
_SET_OWNER = {"fcntl": (8, 15), "ioctl": (0x8901, 0x8902)}  # the owner of a file gets its SIGIO
_SET_ATTRIBUTES = (0x40086602, 0x40087602, 0x401C5820, 0x40806685)  # flags, version, fsxattr, verity


class _Rule(NamedTuple):
    """The first rule that matches a call decides it. A call that none matches is allowed."""

    call: str
    action: int
    when: tuple[tuple[int, int, int], ...] = ()
    """Each is (argument, mask, value), and all must hold."""


def _is(argument: int, value: int, mask: int = 0xFFFFFFFF) -> tuple[int, int, int]:
    return argument, mask, value


def _each(calls: str, action: int) -> Iterator[_Rule]:
    return (_Rule(call, action) for call in calls.split())


def _only(call: str, *allowed: tuple[tuple[int, int, int], ...]) -> Iterator[_Rule]:
    yield from (_Rule(call, _ALLOW, when) for when in allowed)
    yield _Rule(call, _DENY)


def _always() -> Iterator[_Rule]:
    yield from _each("ptrace process_vm_readv process_vm_writev pidfd_getfd unshare setns syslog", _DENY)
    yield from _each("keyctl add_key request_key bpf perf_event_open userfaultfd fanotify_init", _DENY)
    # A filter cannot see what these are asked to do. Programs fall back to the older calls.
    yield from _each("clone3 openat2 io_uring_setup", _ABSENT)
    # These hold memory that no process is charged for, and outside a namespace are shared with the host.
    yield from _each("memfd_create memfd_secret shmget shmat shmctl semget semop semtimedop semctl", _ABSENT)
    yield from _each("msgget msgsnd msgrcv msgctl mq_open mq_unlink", _ABSENT)
    yield from _only("clone", (_is(0, 0, _NEW_NAMESPACE_OR_UNTRACED),))
    for call in ("prlimit64", "sched_setaffinity", "sched_setparam", "sched_setscheduler", "sched_setattr"):
        yield from _only(call, (_is(0, 0),))
    yield from _only("setpriority", (_is(0, 0), _is(1, 0)))
    yield from _only("ioprio_set", (_is(0, 1), _is(1, 0)))


def _sockets(*, own_network: bool, network: bool) -> Iterator[_Rule]:
    internet = (socket.AF_INET, socket.AF_INET6)
    if own_network:
        yield from _only("socket", *((_is(0, tree),) for tree in (*internet, socket.AF_UNIX, _NETLINK)))
        return
    # Landlock's port rules see plain TCP connections only: not multipath, nor one that a send opens.
    plain = [
        (socket.SOCK_STREAM, 0),
        (socket.SOCK_STREAM, 6),
        (socket.SOCK_DGRAM, 0),
        (socket.SOCK_DGRAM, 17),
    ]
    kinds = [(_is(0, f), _is(1, kind, 0xF), _is(2, protocol)) for f in internet for kind, protocol in plain]
    yield from _only("socket", *(kinds if network else ()))
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        yield from _only(call, (_is(flags, 0, _MSG_FASTOPEN),))
    # One end of a datagram pair could send to any socket on the machine.
    yield from _only("socketpair", *((_is(1, k, 0xF),) for k in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)))


def _attributes(ask: int) -> Iterator[_Rule]:
    """Modes, owners and times, which belong to a file's owner whatever Landlock says."""
    yield from _each("chmod fchmod fchmodat utimensat", ask)
    yield from _each("fchmodat2 utime utimes futimesat", _ABSENT)
    yield from _each("chown fchown lchown fchownat", _PRETEND)  # tar and cp give up if these fail
    xattrs = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
    yield from _each(xattrs, _ERRNO | errno.ENOTSUP)
    yield from (_Rule("ioctl", _DENY, (_is(1, request),)) for request in _SET_ATTRIBUTES)


def _beside_landlock(version: int, ask: int) -> Iterator[_Rule]:
    yield from _each("inotify_add_watch", _DENY)  # it would tell the names of files in closed folders
    if version < 3:  # no rule for truncation yet
        yield _Rule("truncate", _DENY)
        for call, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                yield _Rule(call, _DENY, (_is(flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE),))
    if version < 6:  # no rule for signals yet
        yield from _each("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", ask)
        yield from _each("pidfd_open pidfd_send_signal", _ABSENT)
        for call, requests in _SET_OWNER.items():
            yield from (_Rule(call, _DENY, (_is(1, request),)) for request in requests)


@cache
def program(*, landlock: int, network: bool, root: bool, monitor: bool) -> bytes:
    """The filter as the kernel takes it.

    Args:
        landlock: The version of Landlock that confines the files, or 0 under bubblewrap.
        network: Whether the network is granted.
        root: Root owns the device files that bubblewrap lends, so it could change their modes.
        monitor: Whether calls can be put to the monitor. If not, they are denied.
    """
    ask = _ASK_MONITOR if monitor else _DENY
    rules = [*_always(), *_sockets(own_network=not (landlock or network), network=network)]
    if landlock or root:
        rules += _attributes(ask)
    if landlock:
        rules += _beside_landlock(landlock, ask)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURE), (_RETURN, 0, 0, _ABSENT)]
    code += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), (_RETURN, 0, 0, _ABSENT)]
    for rule in rules:
        if rule.call in NUMBERS:
            code += _assemble(rule)
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)


def _assemble(rule: _Rule) -> list[tuple[int, int, int, int]]:
    """Built from the end, so that each test knows how far to skip."""
    code = [(_RETURN, 0, 0, rule.action)]
    for argument, mask, value in rule.when:
        code[:0] = [(_LOAD, 0, 0, 16 + 8 * argument), (_AND, 0, 0, mask), (_IF_EQUAL, 0, len(code), value)]
    return [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, len(code), NUMBERS[rule.call]), *code]
