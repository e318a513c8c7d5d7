"""Finds a Redis or Valkey program that is new enough, and fetches one if the machine has none."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tickover_store.model.errors import StoreUnavailable

_OLDEST = 7
_FETCH_SECONDS = 240


def find_server() -> Path:
    """`valkey-server` or `redis-server` from PATH, or else conda-forge's Valkey, which is fetched once."""
    for name in ("valkey-server", "redis-server"):
        found = shutil.which(name)
        if found and _is_usable(Path(found)):
            return Path(found).absolute()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickover"
    program = cache / "valkey" / "bin" / "valkey-server"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "valkey.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not _is_usable(program):
                _fetch(program, cache / "downloads")
    except OSError as error:
        raise _missing(f"{cache}: {error.strerror}") from None
    return program


def _is_usable(program: Path) -> bool:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    version = re.search(rb"v=(\d+)\.", said)
    return version is not None and int(version[1]) >= _OLDEST


def _fetch(program: Path, downloads: Path) -> None:
    """In a process of its own, because rattler's threads would outlive the download in ours."""
    script = Path(__file__).with_name("fetch.py")
    prefix = program.parent.parent
    print(f"No Redis {_OLDEST} or newer is installed. Fetching Valkey into {prefix}, once.", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    command = [sys.executable, "-P", str(script), str(prefix), str(downloads), "valkey-server >=8"]
    try:
        said = subprocess.run(command, capture_output=True, errors="replace", timeout=_FETCH_SECONDS).stderr
    except subprocess.TimeoutExpired:
        said = f"no answer in {_FETCH_SECONDS} s"
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
    if not _is_usable(program):
        raise _missing(" ".join(said.split())[-300:] or "the program does not run here")


def _missing(reason: str) -> StoreUnavailable:
    install = "brew install valkey" if sys.platform == "darwin" else "sudo apt install redis-server"
    return StoreUnavailable(
        f"Tickover needs Redis {_OLDEST} or newer, or Valkey. Neither is on PATH, and fetching Valkey from "
        f"conda-forge failed ({reason}). Run `{install}`, or set TICKOVER_REDIS_URL."
    )
