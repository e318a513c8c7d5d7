"""A real model: the server that the environment names, or else SmolLM2 under llama.cpp, both fetched once."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest

from tickover.testing.processes import Process
from tickover.testing.waiting import wait_until
from tickover_store.redis.embedded import fetch

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 4096
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def real_model(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, object]]:
    """The keys of a `[models.*]` table."""
    if url := os.environ.get("TICKOVER_MODEL_URL"):
        key = {"api_key_env": "TICKOVER_MODEL_KEY"} if "TICKOVER_MODEL_KEY" in os.environ else {}
        yield {"base_url": url, "name": os.environ.get("TICKOVER_MODEL", "auto"), **key}
        return
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickover" / "real"
    cache.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("llama")
    options = f"--jinja --host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --threads 1"
    server = Process(
        "llama-server",
        [str(_llama_server(cache)), "--model", str(_weights(cache)), *options.split()],
        folder=folder,
        env=os.environ,
        log_file=folder / "llama.log",
    ).start()
    try:
        wait_until(lambda: _healthy(server, port), "llama-server to load its model", timeout=300)
        yield {
            "base_url": f"http://127.0.0.1:{port}/v1",
            "name": "smollm2",
            "context_window": WINDOW,
            "max_tokens": 64,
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
    weights = cache / f"{REPOSITORY.partition('/')[2]}.gguf"
    if not weights.exists():
        python = cache / "converter" / "bin" / "python"
        subprocess.run([sys.executable, "-m", "venv", cache / "converter"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "requirements.txt"], check=True)
        subprocess.run([python, HERE / "convert.py", REPOSITORY, weights], check=True)
    return weights


def _llama_server(cache: Path) -> Path:
    if found := shutil.which("llama-server"):
        return Path(found)
    program = cache / "llama" / "bin" / "llama-server"
    if not program.exists():
        subprocess.run(
            [sys.executable, "-P", fetch.__file__, cache / "llama", cache / "downloads", "llama.cpp * cpu*"],
            check=True,
        )
    return program
