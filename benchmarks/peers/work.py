"""The task that the peers run: one streamed call with httpx, which is Tickover's client too.

They keep one client, and so their connections, from task to task. Tickover's processes cannot.
"""

import json
import os
from functools import cache
from pathlib import Path

import httpx


@cache
def _client() -> httpx.Client:
    return httpx.Client(base_url=os.environ["BENCH_MODEL"], timeout=600, trust_env=False)


def ask(text: str) -> str:
    messages = [{"role": "system", "content": "Answer in one word."}, {"role": "user", "content": text}]
    body = {"model": "instant", "stream": True, "messages": messages}
    with _client().stream("POST", "/chat/completions", json=body) as response:
        chunks = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
    return "".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk["choices"])


def address() -> str:
    return os.environ["BENCH_ADDRESS"]


def schedules() -> range:
    return range(int(os.environ["BENCH_SCHEDULES"]))


def folder() -> Path:
    return Path(os.environ["BENCH_READY"]).parent


def ready() -> None:
    Path(os.environ["BENCH_READY"]).touch()
