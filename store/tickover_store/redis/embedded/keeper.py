"""Starts one folder's server and stops it once nobody uses it. It runs as a script, in that folder.

Who is alive is told only by file locks, because the kernel frees those however a process ends:

    users.lock    shared by every user; the keeper gets it to itself when the last one has gone
    keeper.lock   held by the keeper, which inherits it from the user that started it
    server.lock   held by the server, and holding its process id
    ready.lock    held by the keeper while the server answers

It imports only the standard library, so that it starts in milliseconds.
"""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

USERS, KEEPER, SERVER, READY = "users.lock", "keeper.lock", "server.lock", "ready.lock"
ADDRESS = "url"
_LOG = Path("server.log")
_STOP_SECONDS = 5

# Without the RDB preamble the data is plain commands, which every version of Redis and Valkey reads.
_CONFIG = """
bind 127.0.0.1
port {address.port}
requirepass {address.password}
appendonly yes
appendfsync always
aof-load-truncated yes
aof-use-rdb-preamble no
save ""
maxmemory-policy noeviction
hash-max-listpack-value 4096
stream-node-max-bytes 32768
"""


def lock(path: str | Path, mode: int) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if LOCK_NB was given and it is taken."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
    except BaseException as error:
        os.close(descriptor)
        if not isinstance(error, BlockingIOError):
            raise
        return None
    return descriptor


def can_lock(path: str | Path, mode: int) -> bool:
    descriptor = lock(path, mode)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is not None


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def _ask(address: SplitResult, command: str) -> bytes:
    """The first line of the server's reply, or nothing if there is none."""
    try:
        with socket.create_connection((address.hostname, address.port or 0), timeout=1) as connection:
            connection.sendall(f"AUTH {address.password}\r\n{command}\r\n".encode())
            with connection.makefile("rb") as replies:
                replies.readline()
                return replies.readline()
    except OSError:
        return b""


def _drop_unwritten_tail() -> None:
    """A power cut can leave a file longer than what reached the disk. The server refuses those zeros."""
    for path in Path("appendonlydir").glob("*.incr.aof"):
        with path.open("r+b") as file:
            end = size = file.seek(0, os.SEEK_END)
            while end:
                start = file.seek(max(0, end - 65536))
                end = start + len(file.read(end - start).rstrip(b"\0"))
                if end > start:
                    break
            if end < size:
                file.truncate(end)


def _start(program: str, address: SplitResult) -> "subprocess.Popen[bytes] | None":
    """Start the server, unless the one that a killed keeper left behind still runs."""
    held = lock(SERVER, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if held is None:
        return None
    if not port_is_free(address.port or 0):
        sys.exit(
            f"another program has its port, {address.port}. Stop that program, or delete "
            f"{Path(ADDRESS).resolve()} to get a new address; the data stays."
        )
    _drop_unwritten_tail()
    if _LOG.exists():
        _LOG.replace("previous.log")
    with _LOG.open("ab") as log:
        server = subprocess.Popen(
            [program, "-"], stdin=subprocess.PIPE, stdout=log, stderr=log, pass_fds=[held]
        )
    os.ftruncate(held, 0)
    os.write(held, str(server.pid).encode())
    os.close(held)
    assert server.stdin
    # On standard input, `ps` cannot see the password.
    with contextlib.suppress(BrokenPipeError), server.stdin:
        server.stdin.write(_CONFIG.format(address=address).encode())
    return server


def _when_free(name: str, *events: threading.Event) -> None:
    def wait() -> None:
        lock(name, fcntl.LOCK_EX)  # kept until we exit, so that a newcomer waits for the stop to finish
        for event in events:
            event.set()

    threading.Thread(target=wait, daemon=True).start()


def _stop(address: SplitResult, stopped: threading.Event) -> None:
    _ask(address, "SHUTDOWN NOSAVE")
    if not stopped.wait(_STOP_SECONDS):  # every acknowledged write is on disk, so this loses nothing
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            os.kill(int(Path(SERVER).read_text()), signal.SIGKILL)
        stopped.wait(_STOP_SECONDS)


def main(program: str) -> None:
    """Standard error is closed once the server answers. Anything written to it says why it does not."""
    if os.fork():
        os._exit(0)  # the server belongs to all of its users, not to the process tree of the first
    os.umask(0o077)
    address = urlsplit(Path(ADDRESS).read_text().strip())
    server = _start(program, address)
    stopped, over = threading.Event(), threading.Event()
    _when_free(SERVER, stopped, over)
    _when_free(USERS, over)
    while _ask(address, "PING")[:5] in (b"", b"-LOAD") and not over.wait(0.002):
        pass
    if server and stopped.is_set():
        last = "\n".join(_LOG.read_text(errors="replace").splitlines()[-4:])
        sys.exit(f"{program} stopped. The end of {_LOG.resolve()} says:\n{last}")
    ready = None if over.is_set() else lock(READY, fcntl.LOCK_EX)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    over.wait()
    if ready is not None:
        os.close(ready)
    if not stopped.is_set():
        _stop(address, stopped)
    if server:
        server.wait(_STOP_SECONDS)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except OSError as failure:
        sys.exit(f"{failure}.")
