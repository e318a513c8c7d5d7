"""What the tests run in isolation. It is copied into a scratch folder, as an operator's module."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tickover_store.model.errors import TickoverError

TOKEN_AT_IMPORT = os.environ.get("TOKEN")
seen = []


def echo(payload, channel):
    return payload


def remember(payload, channel):
    seen.append(payload)
    return seen


def surroundings(payload, channel):
    return {"env": dict(os.environ), "at_import": TOKEN_AT_IMPORT, "fds": len(os.listdir("/dev/fd"))}  # noqa: PTH208


def evaluate(source, channel):
    exec(source, {"os": os, "sys": sys, "signal": signal, "channel": channel})


def ask(name, channel):
    try:
        return channel.call(name)
    except TickoverError as error:
        return [type(error).__name__, str(error)]


def ask_from_threads(count, channel):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda n: channel.call("double", n=n), range(count)))


def _daemon():
    """An orphan in a session of its own, which neither a process group nor a walk from its parent finds."""
    script = "sleep 600 >/dev/null 2>&1 & echo $!"
    return int(subprocess.check_output(["sh", "-c", script], start_new_session=True))


def sprawl(then, channel):
    daemon = _daemon()
    if not (spinner := os.fork()):
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    channel.call("pids", tree=[os.getpid(), daemon, spinner], server=os.getppid())
    if then == "crash":
        os._exit(3)
    if then != "return":
        time.sleep(600)


def hog(options, channel):
    script = f"import time; held = bytearray({options['each']}); time.sleep(600)"
    for _ in range(options["processes"]):
        subprocess.Popen([sys.executable, "-S", "-c", script], start_new_session=True)
    time.sleep(600)


def many_threads(count, channel):
    together = threading.Barrier(count + 1)
    for _ in range(count):
        threading.Thread(target=together.wait).start()
    together.wait()
    return count


def pid_after(source, channel):
    exec(source or "", {**globals(), "channel": channel})
    return os.getpid()
