"""How much of Redis's memory does a finished task take, and does it level off under a steady load?"""

import random
import statistics
import time
from collections import Counter
from pydoc_data.topics import topics

from benchmarks.harness import InstantModel, model_table, parser, report
from tickover.testing import Answer, ModelRequest, System, ToolUse, wait_until
from tickover_store.admin.verify import verify
from tickover_store.agents import signals
from tickover_store.redis.store import Store

RATE = 20
PERIODS = 18
FILE = """
[clock]
minute = "1s"
hour = "5s"
day = "20s"

[store]
keep = {keep}

[agents.ops]
instructions = "Work."
concurrency = 16
"""
TASKS = 300
TOOL_CALLS = 3
PROSE = " ".join(" ".join(topics.values()).split())
AGENTS = f"""
[agents.tiny]
instructions = "Work."
concurrency = 8

[agents.with_tools]
instructions = "{"Look each order up before you answer. " * 13}"
tools = ["shop:look_up"]
concurrency = 8
"""
SHOP = '''
from pathlib import Path


def look_up(order: int) -> str:
    """What is known about an order."""
    return Path("orders.txt").read_text("utf-8")[order : order + 2_000]
'''
PARTS = {"task": "its record", "journal": "its journal", "log": "its events"}


def prose(length: int) -> str:
    start = random.randrange(len(PROSE) - length)
    return PROSE[start : start + length]


def answer(request: ModelRequest) -> Answer:
    if "Look each order up" not in request.system:
        return Answer("OK")
    if request.turn < TOOL_CALLS:
        return Answer(calls=[ToolUse("look_up", {"order": random.randrange(len(PROSE) - 2_000)})])
    return Answer(prose(500))


def usage(store: Store) -> Counter[str]:
    """Bytes by family of keys, and under "all" Redis's `used_memory` without its connections' buffers."""
    info = store.redis.info("memory")
    found = Counter(all=info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"])
    for key in set(store.redis.scan_iter(f"{store.keys.prefix}*", count=1_000)):
        family = key.removeprefix(store.keys.prefix).partition(":")[0]
        found[family] += store.redis.memory_usage(key, samples=0) or 0
    return found


def run_tasks(system: System, agent: str, count: int) -> None:
    for task in [system.submit(agent, "Hello." if agent == "tiny" else prose(200)) for _ in range(count)]:
        if (ended := system.wait(task, timeout=600)).state != "done":
            raise SystemExit(f"A task did not succeed: {ended}")


def holds(store: Store, family: str) -> bool:
    return any(store.redis.scan_iter(f"{store.keys.prefix}{family}:*", count=1_000))


def finished_task(agent: str, count: int, *, quick: bool) -> None:
    """With default settings, except that a quick run does not wait as long for journals to move."""
    config = AGENTS + ('[store]\narchive_after = "1s"\n' if quick else "")
    with System(config, model=answer, files={"shop.py": SHOP, "orders.txt": PROSE}, embedded=True) as system:
        store = system.store
        run_tasks(system, agent, 16)  # Redis loads the scripts, and makes what all tasks share
        wait_until(lambda: not holds(store, "journal") and not holds(store, "deltas"), timeout=180)
        before = usage(store)
        system.projector.stop()  # so that every task is measured as it is when it has just ended
        run_tasks(system, agent, count)
        ended = usage(store)
        system.start("projector")
        wait_until(lambda: not holds(store, "journal") and not holds(store, "deltas"), timeout=180)
        settled = usage(store)

    print(f"{count} tasks of the agent {agent}")
    for when, after in (("as it ends", ended), ("once its journal has moved", settled)):
        each = {family: (after[family] - before[family]) / count / 1000 for family in ("all", *PARTS)}
        report(f"Redis for each task, {when}", each["all"], "kB")
        for family, name in PARTS.items():
            report(f"  {name}", each[family], "kB")
        report("  indexes and the rest", each["all"] - sum(each[family] for family in PARTS), "kB")


def sample(system: System, seconds: int) -> list[float]:
    """Megabytes in use, after each task."""
    used, began = [], time.monotonic()
    for number in range(seconds * RATE):
        time.sleep(max(0, began + number / RATE - time.monotonic()))
        system.submit("ops", f"Order {number}. " + "Details. " * 100, key=f"order-{number}")
        if number % RATE == 0:
            signals.send(system.store, "ops", f"Signal {number}", key=f"signal-{number}")
        used.append(system.store.redis.info("memory")["used_memory"] / 1e6)
    return used


def steady_load(keep: int) -> None:
    with (
        InstantModel() as model,
        System(FILE.format(keep=keep) + model_table(model), concurrency=16, embedded=True) as system,
    ):
        idle = system.store.redis.info("memory")["used_memory"] / 1e6
        used = sample(system, keep * PERIODS)
        checked = verify(system.store)
        archived = sum(file.stat().st_size for file in system.folder.rglob("*.jsonl.gz"))
    if not checked.ok:
        raise SystemExit(f"verify found problems: {checked.problems}")

    print(f"{len(used):,} tasks at {RATE} a second, kept for {keep} s; {checked.events:,} events")
    third = len(used) // 3
    middle, last = statistics.mean(used[third : 2 * third]), statistics.mean(used[2 * third :])
    report("Redis when idle", idle, "MB")
    report("Redis in the middle third of the run", middle, "MB")
    report("Redis in the last third", last, "MB")
    report("The last third against the middle", last / middle, "times", under=1.05)
    report("Growth between them, for each task", (last - middle) * 1e6 / third, "bytes")
    report("Archive, for each task", archived / len(used), "bytes")


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    random.seed(0)
    for agent in ("tiny", "with_tools"):
        finished_task(agent, 30 if quick else TASKS, quick=quick)
    steady_load(keep=1 if quick else 10)


if __name__ == "__main__":
    main()
