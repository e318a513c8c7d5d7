"""A busy agent's day: how much of what it sends the model is a prefix that an earlier call sent.

Each hour has six tasks and six ticks with signals, then a digest; a report ends the day. A real worker runs
them one after another, without waiting for the clock. The scripted model calls a tool in one run of three,
and changes its memory every third hour. It starts with 30 memories and yesterday's report.

Requests are measured as the scripted model receives them, tools first and then messages, at four bytes a
token. The first figure counts any common prefix, as automatic caches do. The second counts only whole
messages, and the third only a run's first call, which has no earlier turns of its own to repeat. Every
earlier call counts, whereas a provider forgets a prefix after some minutes and ignores a short one.
"""

import json
import random
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from benchmarks import harness
from benchmarks.context import WORDS
from benchmarks.harness import report
from tickover.testing import ModelRequest, System, ToolUse, by_turn
from tickover_store.agents import memory, signals, ticks
from tickover_store.model.task import Level, Task
from tickover_workers.llm.tokens import BYTES_PER_TOKEN

CONFIG = """
[agents.ops]
instructions = "Keep the shop online. If a service is down, read its logs, then restart it. Be brief."
tools = ["memory", "tasks", "shop:read_logs"]
"""
SHOP = '''
import os

def read_logs(service: str) -> str:
    """The latest lines of a service's log."""
    return os.urandom(400).hex(" ", 8)
'''
RUNS_AN_HOUR = 6


class Reuse(NamedTuple):
    """The bytes of one request, and how many of them an earlier request began with."""

    size: int
    prefix: int
    whole_messages: int


def live_a_day(system: System, hours: int) -> list[ModelRequest]:
    rng = random.Random(0)

    def prose(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words))

    def finish(task: Task) -> None:
        assert system.wait(task).state == "done"

    def sum_up(level: Level, words: int, *calls: ToolUse) -> None:
        system.model.play(by_turn(*calls, prose(words)))
        finish(ticks.run_now(system.store, "ops", level))

    def next_reply() -> None:
        calls = [ToolUse("read_logs", {"service": prose(1)})] if rng.random() < 1 / 3 else []
        system.model.play(by_turn(*calls, prose(30)))

    for number in range(30):
        memory.remember(system.store, "ops", f"note-{number}", prose(15))
    sum_up("day", 300)
    yesterday = len(system.model.requests)
    for hour in range(hours):
        for _ in range(RUNS_AN_HOUR):
            next_reply()
            finish(system.submit("ops", prose(25)))
            for _ in range(rng.randint(1, 3)):
                signals.send(system.store, "ops", prose(20), source="webhook")
            next_reply()
            finish(ticks.run_now(system.store, "ops", "minute"))
        lesson = [] if hour % 3 else [ToolUse("remember", {"key": f"lesson-{hour}", "text": prose(15)})]
        sum_up("hour", 180, *lesson)
    sum_up("day", 300)
    return system.model.requests[yesterday:]


def common(one: bytes, other: bytes) -> int:
    """The length of their common prefix."""
    return bisect_left(range(len(one)), True, key=lambda last: one[: last + 1] != other[: last + 1])


def reuse(requests: Sequence[ModelRequest]) -> list[Reuse]:
    sent: list[bytes] = []  # sorted, so that the longest common prefix is with a neighbour
    found = []
    for request in requests:
        parts = [json.dumps(part).encode() for part in (request.body.get("tools"), *request.messages)]
        whole = b"".join(parts)
        place = bisect_left(sent, whole)
        neighbours = sent[max(place - 1, 0) : place + 1]
        prefix = max((common(whole, other) for other in neighbours), default=0)
        ends = [end for end in accumulate(map(len, parts)) if end <= prefix]
        found.append(Reuse(len(whole), prefix, max(ends, default=0)))
        sent.insert(place, whole)
    return found


def main() -> None:
    hours = 2 if harness.parser(__doc__).parse_args().quick else 24
    with System(CONFIG, files={"shop.py": SHOP}, roles=["worker"]) as system:
        requests = live_a_day(system, hours)
    calls = reuse(requests)
    firsts = [call for call, request in zip(calls, requests, strict=True) if not request.turn]
    total = sum(call.size for call in calls)
    report("Model calls", len(calls))
    report("Input tokens", total / BYTES_PER_TOKEN)
    report(
        "In a prefix that an earlier call sent", 100 * sum(c.prefix for c in calls) / total, "%", at_least=70
    )
    report("  counting only whole messages", 100 * sum(c.whole_messages for c in calls) / total, "%")
    report("  in first calls only", 100 * sum(c.prefix for c in firsts) / sum(c.size for c in firsts), "%")


if __name__ == "__main__":
    main()
