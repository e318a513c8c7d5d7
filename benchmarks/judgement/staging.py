"""Lives through each situation on a real worker, and takes the request that the model would then get."""

import io
import json
import math
import re
import subprocess
import tarfile
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.judgement.situations import TOOLS, Heard, Run, Situation
from tickover.testing import HttpError, System
from tickover_store.agents import signals, ticks
from tickover_store.model.task import Level, Task

RELEASE = "4c5cf82"
_DATE, _WEEKDAY, _EARLIER, _NOW = "2027-03-09", "Tuesday", "13:10:00", "14:00:00"
_DAY = 86_400


class Opening(NamedTuple):
    """The first request of a run, as chat messages and tool declarations."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]


def released(folder: Path) -> dict[str, str]:
    """Unpack the first release. Returns the variables under which Python imports it."""
    root = Path(__file__).parents[2]
    packed = subprocess.run(["git", "archive", RELEASE], cwd=root, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return {"PYTHONPATH": ":".join(str(folder / part) for part in (".", "workers", "schedules", "store"))}


def openings(situations: Sequence[Situation], code: Mapping[str, str]) -> list[Opening]:
    """`code` holds the variables of the worker, which choose whose prompts these are."""
    with System("".join(map(_agent, situations)), files={"desk.py": TOOLS}, roles=()) as system:
        system.store.redis.flushall()  # the release cannot read definitions that this version has stored
        if (applied := system.run("apply", env=code)).returncode:
            raise SystemExit(applied.stderr)
        system.start("worker", env=code)
        for situation in situations:
            for run in situation.past:
                _live(system, situation.name, run)
        present = math.ceil(time.time())
        time.sleep(max(0, present - time.time()))
        system.model.play("QUIET")
        found = []
        for situation in situations:
            asked = len(system.model.requests)
            system.wait(_start(system, situation.name, situation.now, situation.level))
            body = system.model.requests[asked].body
            found.append(Opening(_repeatable(body["messages"], present), body.get("tools", [])))
        return found


def bare(situation: Situation, tools: list[dict[str, Any]]) -> Opening:
    """The instructions and the signal. A summary has no signal, so it gets what it is to sum up."""
    if situation.now is None:
        lines = [
            f"{getattr(run.given, 'text', run.given)}\n{run.ends}: {run.answer}" for run in situation.past
        ]
        text = "\n\n".join([*lines, "Sum up what happened."])
    elif isinstance(situation.now, str):
        text = situation.now
    else:
        text = "\n\n".join(signal.text for signal in situation.now)
    system = {"role": "system", "content": situation.job.instructions}
    return Opening([system, {"role": "user", "content": text}], tools)


def _agent(situation: Situation) -> str:
    held = [run.call.name for run in situation.past if run.call and run.ends == "waiting"]
    return f"""
[agents.{situation.name}]
instructions = {json.dumps(situation.job.instructions)}
tools = {json.dumps([f"desk:{tool}" for tool in situation.job.tools])}
approve = {json.dumps(held)}
hour.tools = []
day.tools = []
"""


def _live(system: System, agent: str, run: Run) -> None:
    answer = HttpError(400, run.answer) if run.ends == "failed" else run.answer
    system.model.play([run.call, answer] if run.call else answer)
    given = (run.given,) if isinstance(run.given, Heard) else run.given
    system.wait(_start(system, agent, given, "minute"), run.ends)


def _start(system: System, agent: str, given: tuple[Heard, ...] | str | None, level: Level) -> Task:
    if isinstance(given, str):
        return system.submit(agent, given)
    for signal in given or ():
        signals.send(system.store, agent, signal.text, source=signal.source)
    return ticks.run_now(system.store, agent, level)


def _repeatable(messages: list[dict[str, Any]], present: int) -> list[dict[str, Any]]:
    """With the same ids and times in every run, and the past fifty minutes before the present."""
    began = datetime.fromtimestamp(present, UTC)
    ids: dict[str, str] = {}

    def clock(found: re.Match[str]) -> str:
        seconds = int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3])
        return _NOW if (seconds - present) % _DAY < _DAY / 2 else _EARLIER

    def task(found: re.Match[str]) -> str:
        return ids.setdefault(found[0], f"{0x9E3779B97F4A7C15 * (len(ids) + 1) % 2**64:016x}")

    def signal(found: re.Match[str]) -> str:
        return ids.setdefault(found[0], f"s{len(ids) + 101}")

    def fixed(text: str) -> str:
        text = text.replace(f"{began:%Y-%m-%d}", _DATE).replace(f"{began:%A}", _WEEKDAY)
        text = re.sub(r"(\d\d):(\d\d):(\d\d)", clock, text)
        return re.sub(r"\bs\d+\b", signal, re.sub(r"\b[0-9a-f]{16}\b", task, text))

    return [{"role": message["role"], "content": fixed(message["content"])} for message in messages]
