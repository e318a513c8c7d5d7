"""What probes cost: model calls for noise and for real changes, and time and memory as their input grows.

The first part runs a whole system against a page and a JSON answer that differ on every request. The second
makes single looks and differences in forked processes, and reads each one's CPU time and peak memory.
"""

import itertools
import json
import multiprocessing
import random
import resource
import secrets
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import report
from tickover.testing import System, wait_until
from tickover_workers.child.probes import looks
from tickover_workers.node.probes import differences
from tickover_workers.protocol.probes import LogPlace, ProbeJob
from tickover_workers.protocol.prompts import NEW_SIGNALS

PRODUCTS = 1_000
CONFIG = """
clock = {{ second = "100ms", minute = "1s", hour = "5000w", day = "5000w" }}

[agents.prices]
instructions = "Report changes of price."
second.probes = [{{ http = "{url}/page", urgent = true }}, {{ http = "{url}/data", urgent = true }}]
"""


def page(prices: Iterable[str]) -> str:
    token, now = secrets.token_urlsafe(random.randrange(8, 24)), time.time()
    rows = "".join(
        f'<tr data-rendered="{now}"><td><a href="/tea/{n}?s={token}">Tea {n}</a><td>{price}</tr>'
        for n, price in enumerate(prices)
    )
    return (
        f'<!doctype html><script nonce="{token}">var now = {now}</script><!-- {now} --><h1>Teas</h1>'
        f'<form><input type="hidden" name="csrf" value="{token}"></form><table>{rows}</table>'
    )


def data(prices: Iterable[str]) -> str:
    teas = [[("name", f"Tea {n}"), ("price", price), ("stocked", True)] for n, price in enumerate(prices)]
    return json.dumps(
        {"teas": [dict(random.sample(tea, 3)) for tea in teas]}, indent=random.choice([None, 1])
    )


class Shop(BaseHTTPRequestHandler):
    prices = {path: ["4.00"] * PRODUCTS for path in ("/page", "/data")}  # noqa: RUF012
    looks = 0
    fixed: Iterable[bytes] = ()

    def do_GET(self) -> None:
        Shop.looks += 1
        self.send_response(200)
        self.send_header("content-type", "application/json" if "data" in self.path else "text/html")
        self.end_headers()
        write = {"/page": page, "/data": data}.get(self.path)
        with suppress(ConnectionError):
            self.wfile.writelines([write(Shop.prices[self.path]).encode()] if write else Shop.fixed)

    def log_message(self, format: str, *args: object) -> None:
        pass


def let_look(times: int) -> None:
    wanted = Shop.looks + times
    wait_until(lambda: Shop.looks >= wanted, timeout=600)


def count_calls(url: str, quiet_looks: int, changes: int) -> None:
    rng, exact = random.Random(0), 0
    with System(CONFIG.format(url=url), model="Noted.", embedded=True) as system:
        let_look(quiet_looks)
        report("Looks at answers that differ only in noise", Shop.looks)
        report("  model calls", len(system.model.requests), under=1)
        for number, product in enumerate(rng.sample(range(PRODUCTS), changes)):
            before, price = len(system.model.requests), f"{5 + number}.25"
            Shop.prices["/data" if number % 2 else "/page"][product] = price
            system.model.wait(before + 1)
            let_look(24)
            calls = [request.prompt.partition(NEW_SIGNALS)[2] for request in system.model.requests[before:]]
            added = [line for line in calls[0].splitlines() if line.startswith("  > + ")]
            exact += len(calls) == len(added) == 1 and f"Tea {product}" in added[0] and price in added[0]
        report(f"Of {changes} changes, one call each that shows it", exact, at_least=changes)
        report("  model calls in all", len(system.model.requests))


def measure(what: str, work: Callable[[], object], *, traced: bool = False) -> None:
    """Memory is what the work adds to the peak of a new process or, if `traced`, what Python allocates."""

    def run() -> None:
        peak, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        work()
        took = time.process_time() - began
        results.put((took * 1000, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024))

    context = multiprocessing.get_context("fork")
    results, measured = context.Queue(), []
    for _ in range(3):
        (process := context.Process(target=run)).start()
        measured.append(results.get(timeout=120))
        process.join()
    report(what, [ms for ms, _ in measured], "ms of CPU")
    memory = max(mib for _, mib in measured)
    if traced:  # small objects fit in what the process has freed, and do not show in its peak
        tracemalloc.start()
        work()
        memory = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    report("  memory", memory, "MiB")


def look(kind: str, target: object, says: str = "") -> None:
    job = ProbeJob(kind=kind, target=str(target), timeout=60, place=LogPlace())
    seen = looks.look(job, None)  # type: ignore[arg-type]
    assert seen.well
    assert says in seen.caveat + "".join(seen.batch.lines if seen.batch else ())


def scale_looks(url: str, folder: Path) -> None:
    looks.warm()
    for write, name, usual in ((page, "page", 3_000), (data, "data", 6_000)):
        for products in (usual, 10 * usual):
            Shop.fixed = [body := write(["4.00"] * products).encode()]
            measure(
                f"A look at {len(body) / 1e6:.1f} MB of {name}", partial(look, "http", f"{url}/fixed-{name}")
            )
    Shop.fixed = itertools.repeat(page(["4.00"] * PRODUCTS).encode())
    measure("A look at a page that never ends", partial(look, "http", f"{url}/fixed", "limit of 5 MiB"))
    log = folder / "shop.log"
    for count in (20_000, 200_000):
        log.write_text("".join(f"09:14:07 ERROR order {number} timed out\n" for number in range(count)))
        measure(f"A look at {count:,} new lines", partial(look, "tail", log))
    for megabytes in (20, 200):
        with log.open("wb") as file:
            file.writelines([*[b"x" * 10**6] * megabytes, b"\n"])
        measure(f"A look at one line of {megabytes} MB", partial(look, "tail", log, "shortened"))


def scale_differences() -> None:
    rng = random.Random(0)
    for count in (10_000, 100_000):
        rows = [f"Tea {number} | 4.00" for number in range(count)]
        cases = {
            "one changed": (rows, [*rows[: count // 2], "Sale", *rows[count // 2 + 1 :]]),
            "every other changed": (rows, [f"{row}!" if n % 2 else row for n, row in enumerate(rows)]),
            "shuffled": (rows, rng.sample(rows, count)),
            "of five kinds": (rng.choices(rows[:5], k=count), rng.choices(rows[:5], k=count)),
        }
        for name, (old, new) in cases.items():
            work = partial(differences.describe, "\n".join(old), "\n".join(new))
            measure(f"A difference of {count:,} lines, {name}", work, traced=True)


def main() -> None:
    quick = harness.parser(__doc__).parse_args().quick
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as shop, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{shop.server_port}"
        count_calls(url, *((50, 2) if quick else (1_000, 20)))
        scale_looks(url, Path(folder))
        scale_differences()
        shop.shutdown()


if __name__ == "__main__":
    main()
