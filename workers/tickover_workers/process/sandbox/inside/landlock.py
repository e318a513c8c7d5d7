"""Landlock: rules on files, ports and signals that a process lays on itself and its descendants."""

# ruff: noqa: PTH112
import ctypes
import os
import struct

from tickover_workers.process.sandbox.inside.kernel import NUMBERS, call, libc

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE, _REFER, _TRUNCATE = 1 << 6 | 1 << 11, 1 << 13, 1 << 14
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_BIND_AND_CONNECT = 3
_OWN_SOCKETS_AND_SIGNALS = 3

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu")


def version() -> int:
    """The version of this kernel's Landlock, or 0."""
    try:
        return call("landlock_create_ruleset", 0, 0, 1)
    except OSError:
        return 0


def confine(readable: list[str], workspace: str, version: int) -> None:
    known = (1 << {1: 13, 2: 14}.get(version, 15)) - 1
    rules = _ruleset(files=known, scopes=_OWN_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    for path in (*readable, *_MACHINE):
        _allow(rules, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in _DEVICES:
        _allow(rules, path, known & (_READ_FILE | _WRITE_FILE | _TRUNCATE))
    _allow(rules, workspace, known & ~_MAKE_DEVICE)
    enforce(rules)


def all_ports_but(closed: frozenset[int], *, beside_file_rules: bool) -> int:
    """A ruleset for `enforce`. Landlock can only allow, so this takes a call for every other port.

    Once any layer has rules on files, a file moves between folders only if every layer allows it.
    """
    rules = _ruleset(files=_REFER if beside_file_rules else 0, ports=_BIND_AND_CONNECT)
    if beside_file_rules:
        _allow(rules, "/", _REFER)
    rule = (ctypes.c_uint64 * 2)(_BIND_AND_CONNECT, 0)
    add, number, address = libc.syscall, NUMBERS["landlock_add_rule"], ctypes.byref(rule)
    for port in range(1 << 16):
        if port not in closed:
            rule[1] = port
            add(number, rules, 2, address, 0)  # a failure leaves the port closed
    return rules


def enforce(rules: int) -> None:
    call("landlock_restrict_self", rules, 0)
    os.close(rules)


def _ruleset(files: int = 0, ports: int = 0, scopes: int = 0) -> int:
    return call("landlock_create_ruleset", struct.pack("QQQ", files, ports, scopes), 24, 0)


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return
    fitting = rights if os.path.isdir(path) else rights & _FOR_FILES
    call("landlock_add_rule", rules, 1, struct.pack("=Qi", fitting, target), 0)
    os.close(target)
