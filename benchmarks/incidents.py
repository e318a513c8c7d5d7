"""A day with three incidents: the model calls that it takes, and how soon each incident reaches the model.

Minutes, hours and the day are shortened. The second is real, so the delays are too. The model is scripted: it
uses one tool for each incident, and otherwise answers in one call.
"""

import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks import harness
from benchmarks.harness import report
from tickover.testing import ModelRequest, System, ToolUse, wait_until
from tickover_store.agents import history
from tickover_store.tasks import records
from tickover_workers.protocol.prompts import NEW_SIGNALS

HEARTBEAT_CALLS = 48
CONFIG = """
clock = {{ second = "1s", minute = "1s", hour = "{hour}s", day = "{day}s" }}

[agents.ops]
instructions = "Keep the shop online."
second.probes = [{{ http = "{url}", every = "1s", urgent = true, settle = "{settle}s" }}]
"""


class Shop(BaseHTTPRequestHandler):
    incident = ""

    def do_GET(self) -> None:
        incident = Shop.incident
        self.send_response(503 if incident else 200)
        self.end_headers()
        self.wfile.write(incident.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def think(request: ModelRequest) -> str | ToolUse:
    acting = "Now: HTTP 503" in request.prompt.partition(NEW_SIGNALS)[2]
    return ToolUse("recall", {"query": "503"}) if acting and not request.turn else "Noted."


def live_a_day(system: System, day: int) -> list[float]:
    """Returns the seconds from each incident to the first request that tells of it."""
    rng, delays = random.Random(0), []
    time.sleep(day - time.time() % day)
    midnight = time.time()
    for number, share in enumerate((0.1, 0.4, 0.7)):
        time.sleep(max(0, midnight + share * day + rng.random() - time.time()))
        Shop.incident, began = f"incident-{number}", time.time()
        delays.append(system.model.wait(1, Shop.incident)[0].time - began)
        time.sleep(day / 24)
        Shop.incident = ""
    time.sleep(max(0, midnight + day - time.time()))
    wait_until(lambda: history.summaries(system.store, "ops", "day"), "the day's report")
    return delays


def main() -> None:
    day = 24 if harness.parser(__doc__).parse_args().quick else 120
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{shop.server_port}/health"
        config = CONFIG.format(url=url, day=day, hour=day / 24, settle=day / 12)
        with System(config, model=think, embedded=True) as system:
            delays = live_a_day(system, day)
            by_level: Counter[str | None] = Counter()
            for tick in records.find(system.store, agent="ops", limit=0):
                by_level[tick.level] += system.wait(tick).usage.calls
            report("Model calls in the day", len(system.model.requests), under=HEARTBEAT_CALLS)
            for level in ("minute", "hour", "day"):
                report(f"  at the {level} level", by_level[level])
            report("A 30-minute heartbeat's, by arithmetic", HEARTBEAT_CALLS)
            report("Incident to first request", delays, "s")
            report("Incident to first request, the slowest", max(delays), "s", under=2)
        shop.shutdown()


if __name__ == "__main__":
    main()
