"""Three hosts work through orders and ticks while the roles, Redis, the network and the model fail."""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.chaos import faults, load, network
from tests.chaos.fleet import LEASE_SECONDS, MODEL_KEY, PLACES, Fleet
from tests.chaos.promises import PROMISES, Evidence
from tests.fleet.servers import until
from tickover.testing import ScriptedModel
from tickover_store.admin import health
from tickover_store.model.task import UNFINISHED
from tickover_store.tasks import records, workers

_SHOWN = 10


def recovered(fleet: Fleet, orders: int) -> bool:
    """Every order has ended, every signal is read, and all of the workers are back."""
    store, keys = fleet.store, fleet.store.keys
    if any(
        store.redis.zcard(keys.by_agent("shop", state)) > 3 for state in UNFINISHED
    ):  # more than its ticks
        time.sleep(1)
        return False
    unread = store.redis.llen(keys.signals("watch"))
    reading = [
        task
        for task in records.find(store, agent="watch", limit=0)
        if task.level == "minute" and not task.finished
    ]
    ended = sum(1 for task in records.find(store, agent="shop", kind="task", limit=0) if task.finished)
    if unread or reading or ended < orders or len(workers.live(store)) != len(PLACES["worker"]):
        time.sleep(0.5)
        return False
    return all(problem.kind == "tick_set_aside" for problem in health.status(store).details)


def run(seed: int, folder: Path, *, short: bool) -> bool:
    if short:
        orders, plan = 120, faults.plan(seed, rounds=1, thorough=False, gap=1, longest=LEASE_SECONDS * 2)
    else:
        orders, plan = 10_000, faults.plan(seed, rounds=3, thorough=True, gap=5, longest=LEASE_SECONDS * 3)
    network.lay_networks()
    with (
        ScriptedModel(load.script, host=network.driver_address("model"), api_key=MODEL_KEY) as model,
        ThreadPoolExecutor() as pool,
    ):
        fleet = Fleet(folder, model)
        fleet.start()
        seconds = max(fault.end for fault in plan) * 1.2  # faults run late, as they wait for their moment
        sending = pool.submit(load.send, fleet.store, orders, seconds)
        faults.inflict(fleet, plan)
        sent, healed = sending.result(), time.monotonic()
        try:
            until(lambda: recovered(fleet, orders), timeout=120 if short else 1_800)
            print(f"ok      healthy and caught up {time.monotonic() - healed:.0f} s after the last fault")
            kept = True
        except TimeoutError:
            print(f"BROKEN  it did not recover: {health.status(fleet.store)}")
            kept = False
        fleet.kill_roles()
        seen = Evidence(fleet, sent, model.requests)
    print(seen.summary())
    for promise in PROMISES:
        breaches = list(promise(seen))
        print(f"{'BROKEN' if breaches else 'ok':8}{promise.__name__.replace('_', ' ')}")
        for breach in breaches[:_SHOWN]:
            print(f"          {breach}")
        kept = kept and not breaches
    return kept


def main() -> int | str:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeats a run's faults")
    parser.add_argument("--short", action="store_true", help="120 orders and 15 faults, not 10,000 and 64")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return 0 if run(arguments.seed, arguments.inside, short=arguments.short) else 1
    if obstacle := network.obstacle():
        return f"Cannot run: {obstacle}"

    print(f"seed {arguments.seed}", flush=True)
    folder = tempfile.mkdtemp(prefix="tickover-chaos-")
    command = [
        sys.executable,
        "-m",
        "tests.chaos",
        *sys.argv[1:],
        f"--seed={arguments.seed}",
        f"--inside={folder}",
    ]
    if subprocess.run(network.enclosure(command)).returncode:
        return f"Failed with seed {arguments.seed}. The logs and Redis's data are in {folder}."
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
