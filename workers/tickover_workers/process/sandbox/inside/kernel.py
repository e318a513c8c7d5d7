"""The Linux system calls that Python has no function for."""

import ctypes
import os
import sys

# Each call's number on x86-64, then on ARM64 where it differs; "-" where that has no such call.
_TABLE = """
    add_key:248:217 bpf:321:280 capset:126:91 chmod:90:- chown:92:- clone:56:220 clone3:435
    fanotify_init:300:262 fchmod:91:52 fchmodat:268:53 fchmodat2:452 fchown:93:55 fchownat:260:54
    fcntl:72:25 fremovexattr:199:16 fsetxattr:190:7 futimesat:261:- inotify_add_watch:254:27
    io_uring_setup:425 ioctl:16:29 ioprio_set:251:30 keyctl:250:219 kill:62:129 landlock_add_rule:445
    landlock_create_ruleset:444 landlock_restrict_self:446 lchown:94:- lremovexattr:198:15 lsetxattr:189:6
    memfd_create:319:279 memfd_secret:447 mq_open:240:180 mq_unlink:241:181 msgctl:71:187 msgget:68:186
    msgrcv:70:188 msgsnd:69:189 open:2:- openat:257:56 openat2:437 perf_event_open:298:241 pidfd_getfd:438
    pidfd_open:434 pidfd_send_signal:424 prctl:157:167 prlimit64:302:261 process_vm_readv:310:270
    process_vm_writev:311:271 ptrace:101:117 removexattr:197:14 request_key:249:218 rt_sigqueueinfo:129:138
    rt_tgsigqueueinfo:297:240 sched_setaffinity:203:122 sched_setattr:314:274 sched_setparam:142:118
    sched_setscheduler:144:119 seccomp:317:277 semctl:66:191 semget:64:190 semop:65:193 semtimedop:220:192
    sendmmsg:307:269 sendmsg:46:211 sendto:44:206 setns:308:268 setpriority:141:140 setxattr:188:5
    shmat:30:196 shmctl:31:195 shmget:29:194 socket:41:198 socketpair:53:199 syslog:103:116 tgkill:234:131
    tkill:200:130 truncate:76:45 unshare:272:97 userfaultfd:323:282 utime:132:- utimensat:280:88
    utimes:235:-
"""
_MACHINES = {"x86_64": (0xC000003E, 1), "aarch64": (0xC00000B7, -1)}
_known = sys.platform == "linux" and sys.maxsize > 1 << 32

ARCHITECTURE, _column = _MACHINES.get(os.uname().machine if _known else "", (0, 0))
"""The kernel's name for this machine, or 0 where the numbers of its calls are not known."""
NUMBERS = {
    row[0]: int(row[_column])
    for row in (entry.split(":") for entry in _TABLE.split())
    if ARCHITECTURE and row[_column] != "-"
}

SET_DUMPABLE, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 4, 36, 38

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    """Make a system call, or raise OSError. Bytes and ctypes buffers are passed by address."""
    if name not in NUMBERS:
        raise OSError(f"{name} is not available on this kind of machine")
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in (NUMBERS[name], *arguments, 0, 0, 0, 0)]
    result: int = libc.syscall(*words)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def succeeds(name: str, *arguments: object) -> bool:
    try:
        call(name, *arguments)
    except OSError:
        return False
    return True
