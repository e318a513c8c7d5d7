"""A process's claim on the embedded server. `keeper` explains the locks."""

import atexit
import contextlib
import os
import random
import secrets
import subprocess
import sys
import threading
import time
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH
from pathlib import Path

from tickover_store.model.errors import StoreUnavailable, TickoverError
from tickover_store.redis.embedded import disk, keeper
from tickover_store.redis.embedded.keeper import can_lock, lock
from tickover_store.redis.embedded.program import find_server

_PORTS = range(15_000, 32_000)  # below those that the kernel hands out, one of which could be taken later
_START_SECONDS = 300  # another user may be downloading the program, or the server reading its data
_STOP_SECONDS = 12

_held: dict[Path, int] = {}
_homes: dict[str, Path] = {}
_changing = threading.Lock()


def hold(folder: Path) -> str:
    """The URL of the server that keeps its data under `folder`.

    The server is started if need be, and again whenever it dies, until this process ends or calls `release`.
    """
    home = _home(folder)
    with _changing:
        try:
            if home in _held:
                _ensure_running(home)
            else:
                _join(home)
            url = (home / keeper.ADDRESS).read_text().strip()
        except OSError as error:
            raise StoreUnavailable(
                disk.complaint(home, str(error))
                or f"The embedded Redis cannot use {home}: {error.strerror}. "
                "Make that folder writable for this user, or set TICKOVER_REDIS_URL."
            ) from None
        _homes[url] = home
        return url


def full_disk(url: str) -> str | None:
    """If this is the embedded server's URL and its disk is full, a sentence that says so."""
    return disk.complaint(_homes[url], logs=False) if url in _homes else None


def trouble(url: str) -> str | None:
    """If this is the embedded server's URL, what to say when it does not answer."""
    if home := _homes.get(url):
        away = f"Cannot use the store: the embedded Redis is not answering. Its log is in {home}."
        return disk.complaint(home) or away
    return None


def release(folder: Path) -> None:
    """Let go of the server. For its last user, this returns once it has stopped."""
    home = _home(folder)
    with _changing:
        if home not in _held:
            return
        os.close(_held.pop(home))
    deadline = time.monotonic() + _STOP_SECONDS
    with contextlib.suppress(FileNotFoundError):  # a scratch folder may be gone already
        while time.monotonic() < deadline and not _in_use(home):
            if can_lock(home / keeper.KEEPER, LOCK_SH | LOCK_NB):
                return
            time.sleep(0.002)


def _home(folder: Path) -> Path:
    return folder.resolve() / "redis"


def _in_use(home: Path) -> bool:
    users = home / keeper.USERS
    return not can_lock(users, LOCK_EX | LOCK_NB) and can_lock(users, LOCK_SH | LOCK_NB)


def _join(home: Path) -> None:
    if not home.is_dir():
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(mode=0o700, exist_ok=True)
        (home / ".gitignore").write_text("*\n")
    claim = lock(home / keeper.USERS, LOCK_SH)
    assert claim is not None
    try:
        _ensure_running(home)
    except BaseException:
        os.close(claim)
        raise
    _held[home] = claim
    atexit.register(release, home.parent)
    threading.Thread(target=_revive, args=(home,), name="embedded-redis", daemon=True).start()


def _revive(home: Path) -> None:
    while home in _held:
        try:
            can_lock(home / keeper.READY, LOCK_SH)  # blocks for as long as all is well
            with _changing:
                if home in _held:
                    _ensure_running(home)
        except (OSError, TickoverError):  # whoever needs the store reports that it is away
            time.sleep(1)


def _ensure_running(home: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while can_lock(home / keeper.READY, LOCK_SH | LOCK_NB):
        if time.monotonic() > deadline:
            raise StoreUnavailable(f"The embedded Redis is still starting. Its log is in {home}.")
        post = lock(home / keeper.KEEPER, LOCK_EX | LOCK_NB)
        if post is None:
            time.sleep(0.01)
            continue
        try:
            _start_keeper(home, post)
        finally:
            os.close(post)


def _start_keeper(home: Path, post: int) -> None:
    program = find_server()
    home.chmod(0o700)  # a copy or an unpacked archive may have lost the mode
    if not (home / keeper.ADDRESS).exists():
        _choose_address(home / keeper.ADDRESS)
    failure = subprocess.run(
        [sys.executable, "-I", "-S", keeper.__file__, program],
        cwd=home,
        env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
        pass_fds=[post],
        start_new_session=True,  # Ctrl-C is for the users, who still need the store to hand their work back
    ).stderr
    if failure:
        raise StoreUnavailable(
            disk.complaint(home, failure, logs=False)
            or f"The embedded Redis did not start: {failure.strip()}"
        )


def lasting_port() -> int:
    """A free port on loopback that will still be free when its server starts again."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        if keeper.port_is_free(port):
            return port
    raise StoreUnavailable("The embedded Redis found no port on 127.0.0.1. Set TICKOVER_REDIS_URL.")


def _choose_address(file: Path) -> None:
    port = lasting_port()
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as out:
        out.write(f"redis://:{secrets.token_hex(24)}@127.0.0.1:{port}/0\n")
        out.flush()
        os.fsync(out.fileno())
    draft.replace(file)
