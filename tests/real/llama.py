"""SmolLM2 under llama.cpp. Both are fetched once, into the user's cache."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from tickover.testing.processes import Process
from tickover.testing.waiting import wait_until
from tickover_store.redis.embedded import fetch

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUANTISATION = "Q8_0"
NAME = f"{REPOSITORY.partition('/')[2]}-{QUANTISATION}"
WINDOW = 4096
HERE = Path(__file__).parent
TEMPLATE = HERE / "smollm2-tools.jinja"
"""The model's own chat template leaves out the tools."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickover"


@contextmanager
def serving(folder: Path) -> Iterator[dict[str, object]]:
    """The keys of a `[models.*]` table, while the server runs. Its log goes to `folder`."""
    cache = cache_folder() / "real"
    cache.mkdir(parents=True, exist_ok=True)
    command = [_program("llama-server", cache), "--model", _weights(cache), "--chat-template-file", TEMPLATE]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Its threads wait for each other by spinning, so one core is left to everything else.
    threads = min(max((os.cpu_count() or 1) - 1, 1), 8)
    options = f"--jinja --host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --threads {threads}"
    server = Process(
        "llama-server",
        [*map(str, command), *options.split(), "--cache-ram", "512"],
        folder=folder,
        env=os.environ,
        log_file=folder / "llama.log",
    ).start()
    try:
        wait_until(lambda: _healthy(server, port), "llama-server to load its model", timeout=300)
        yield {
            "base_url": f"http://127.0.0.1:{port}/v1",
            "name": NAME,
            "context_window": WINDOW,
            "max_tokens": 128,
            "idle_timeout": 600,
            "params": {"temperature": 0},
        }
    finally:
        server.kill()


def _healthy(server: Process, port: int) -> bool:
    assert server.alive, server.log[-2000:]
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _weights(cache: Path) -> Path:
    weights = cache / f"{NAME}.gguf"
    if not weights.exists():
        python = cache / "converter" / "bin" / "python"
        whole, partial = cache / "unquantised.gguf", weights.with_suffix(".partial")
        subprocess.run([sys.executable, "-m", "venv", cache / "converter"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "requirements.txt"], check=True)
        subprocess.run([python, HERE / "convert.py", REPOSITORY, whole], check=True)
        subprocess.run([_program("llama-quantize", cache), whole, partial, QUANTISATION], check=True)
        partial.replace(weights)
        whole.unlink()
    return weights


def _program(name: str, cache: Path) -> Path:
    """One on the PATH comes first: a build for this processor can be several times faster."""
    if found := shutil.which(name):
        return Path(found)
    program = cache / "llama" / "bin" / name
    if not program.exists():
        subprocess.run(
            [sys.executable, "-P", fetch.__file__, cache / "llama", cache / "downloads", "llama.cpp * cpu*"],
            check=True,
        )
    return program
