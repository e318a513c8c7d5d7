"""How fast the live view opens on a large namespace, and whether its memory levels off.

`tickover watch` runs as a process on a pseudo-terminal, and its time includes starting Python. This script
plays the workers' part on the real store, so that no model or worker competes with it for the machine.
"""

import os
import pty
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from itertools import count

import psutil

from benchmarks import harness
from benchmarks.harness import report
from tickover.testing import System, wait_until
from tickover_schedules.scheduler import registration
from tickover_store.admin import overview
from tickover_store.model.entries import Reply, ToolResult, ToolStarted
from tickover_store.model.outcomes import Done
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import Lease, new_id
from tickover_store.redis.store import Store
from tickover_store.tasks import deltas, journal, leases, lifecycle, workers

CONFIG = """
store.lease = "1h"
agents.agent.instructions = "Look after ${customer}."
agents.agent.concurrency = 100
"""
STREAMS = 50
PIECES = 40
"""Of each streamed reply, a tenth of a second apart, as a worker sends them."""


class View:
    def __init__(self, system: System) -> None:
        self._terminal, inside = pty.openpty()
        termios.tcsetwinsize(inside, (40, 120))
        self.written = b""
        began = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tickover", "watch"],
            stdin=inside,
            stdout=inside,
            stderr=inside,
            cwd=system.folder,
            env={**system.env, "TERM": "xterm-256color"},
        )
        os.close(inside)
        while b"Order" not in self.written or b"Workers" not in self.written:  # the tree, and the overview
            self.written += os.read(self._terminal, 1 << 16)
        self.opened_in = time.monotonic() - began
        self.opening_cpu = harness.cpu_seconds(self.process.pid)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def press(self, keys: str) -> None:
        os.write(self._terminal, keys.encode())

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._terminal)

    def _read(self) -> None:
        with suppress(OSError):
            while piece := os.read(self._terminal, 1 << 16):
                self.written = self.written[-50_000:] + piece


def start(store: Store, agent: str, n: int) -> Lease:
    lease = Lease(lifecycle.submit(store, agent, f"Order {n}: find out where it is.").task.id, new_id())
    assert leases.claim(store, lease, "bench")
    return lease


def finish(store: Store, lease: Lease, text: str) -> None:
    called = ToolStarted(call="1", name="look", arguments={"task": lease.task})
    reply = Reply(model="default", content=text, input_tokens=900, output_tokens=100)
    journal.append(store, lease, 0, [called, ToolResult(call="1", name="look", content=text), reply])
    leases.finish(store, lease, Done(output=text))


def follow(store: Store, view: View, names: list[str], seconds: int) -> tuple[list[float], float]:
    """Tasks stream, end and are replaced, while the cursor wanders. Returns MB each second, and deltas."""
    running = [start(store, name, 0) for name in names[:STREAMS]]
    process, sizes, began = psutil.Process(view.process.pid), [], time.monotonic()
    for beat in count():
        for place, lease in enumerate(running):
            deltas.write(store, lease, "stream", f"piece {beat} of the reply ")
            if (beat + place) % PIECES == 0:
                finish(store, lease, f"Reply {beat}. " * 100)
                running[place] = start(store, names[place], beat)
        if beat % 10 == 0:
            view.press("g" if beat % 200 == 0 else "j")
            sizes.append(process.memory_info().rss / 1e6)
        if time.monotonic() - began > seconds:
            break
        time.sleep(max(began + beat / 10 - time.monotonic(), 0))
    return sizes, beat * STREAMS / (time.monotonic() - began)


def main() -> None:
    quick = harness.parser(__doc__).parse_args().quick
    many, logged, opens, seconds = (500, 3_000, 2, 10) if quick else (10_000, 100_000, 5, 240)
    with System(CONFIG, roles=[]) as system:
        store, names = system.store, [f"agent-{n}" for n in range(many)]
        store.redis.config_set("appendfsync", "no")  # only to fill it sooner
        registration.add(store, names, "agent", {"customer": "a shop"})
        workers.heartbeat(store, WorkerIdentity(name="bench", host="here", pid=1, queue="default"), 100, [])
        for n in range((logged - many) // 6):
            finish(store, start(store, names[n % many], n), "It is on its way. " * 20)
        print(f"{many:,} agents, {overview.head(store).seq:,} events")

        times, costs = [], []
        for _ in range(opens):
            view = View(system)
            times.append(view.opened_in)
            costs.append(view.opening_cpu)
            view.close()
        report("Opening, from the command to a full screen", times, "s", under=2)
        report("CPU that opening took", costs, "s")

        system.cli("rebuild", "timeline")  # as a projector would have kept it
        view = View(system)
        try:
            idle = harness.cpu_seconds(view.process.pid)
            time.sleep(5)
            busy = harness.cpu_seconds(view.process.pid)
            sizes, rate = follow(store, view, names, seconds)
            used = harness.cpu_seconds(view.process.pid) - busy
            view.press("g")
            wait_until(lambda: b"of the reply" in view.written, "the view to show the streams")
        finally:
            view.close()
        third = max(len(sizes) // 3, 1)
        report("CPU with nothing happening", (busy - idle) / 5 * 100, "% of a core")
        report(f"Deltas from {STREAMS} streaming tasks", rate, "a second")
        report("CPU while following them", used / seconds * 100, "% of a core")
        report("Memory at the start", sizes[0], "MB")
        middle = report("Memory, peak in the second third", max(sizes[-2 * third : -third]), "MB")
        end = report("Memory, peak in the last third", max(sizes[-third:]), "MB")
        report("Growth between those", (end / middle - 1) * 100, "%", under=2)


if __name__ == "__main__":
    main()
