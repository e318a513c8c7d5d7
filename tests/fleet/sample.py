"""Makes a small backup with something of every kind in it: `python -m tests.fleet.sample FILE`.

Each store format keeps one in tests/fixtures, made when the format was new. Never make one again: that
later releases can still use it is the point.
"""

import gzip
import sys
from datetime import UTC, datetime
from pathlib import Path

from celery import Celery

from tests.fleet.scripts import submit_scripted
from tests.fleet.servers import until
from tickover.testing import Answer, HttpError, System, ToolUse
from tickover_store.agents import signals
from tickover_store.log import deliveries
from tickover_store.redis.connection import celery_settings
from tickover_store.tasks import intake, lifecycle, records

FILE = """
budget = { calls = 1000 }

[store]
keep = "KEEP"
archive = "archive"
lease = "3s"

[models.default]
base_url = "$MODEL_URL"
name = "scripted"
price = { input = 1, output = 2 }
requests_per_minute = 600

[sinks.team]
webhook = "$MODEL_URL/refuses-everything"

[agents.ops]
instructions = "Keep the shop online."
tools = ["memory", "people", "toolsmith", "shop:restart", "shop:watch"]
approve = ["restart"]
second.probes = [{ files = "inbox/*.txt" }]
day.deliver = ["team"]

[agents.site]
instructions = "Watch ${town}."
queue = "abroad"
second.prompt = "Look closely."

[agents.unlucky]
instructions = "Have no luck."
max_attempts = 1

[agents.thrifty]
instructions = "Spend little."
budget = { calls = 1, per = "month" }

[flows.release]
kind = "graph"
nodes.plan = { agent = "ops", prompt = "Plan the release." }
nodes.confirm = { ask = "Go ahead?" }
edges = [{ from = "plan", to = "confirm" }]
"""
FOR_EVER = FILE.replace("KEEP", "36500d")
FILES = {
    "inbox/first.txt": "Hello",
    "shop.py": '''
        import pathlib, time
        from tickover import tool

        def restart(service: str) -> str:
            """Restart a service."""
            return f"restarted {service}"

        @tool(idempotent=True)
        def watch() -> str:
            """Watch until it is over."""
            while not pathlib.Path("over").exists():
                time.sleep(0.05)
            return "it is over"
    ''',
}
_TOOL = '''
@tool
def double(number: int) -> int:
    """Double a number."""
    assert number > 0
    return number * 2
'''


def _history(system: System) -> None:
    """A task that has expired, and whose events are only in the archive."""
    system.wait(system.submit("ops", "Long ago"))
    until(
        lambda: (
            system.events("task.expired") and system.store.redis.hexists(system.store.keys.meta, "trimmed")
        )
    )
    system.apply(FOR_EVER)


def _finished(system: System) -> None:
    remember = ToolUse("remember", {"key": "owner", "text": "The café team"})
    write = ToolUse("create_tool", {"name": "double", "source": _TOOL})
    use = Answer(calls=[ToolUse("double", {"number": number}) for number in (21, -1)])
    system.wait(submit_scripted(system, "Learn", Answer(calls=[remember, write]), use, "Learnt"), "done")
    system.wait(system.submit("ops", "With a key", key="order-7"), "done")
    system.wait(submit_scripted(system, "Fail", HttpError(401)), "failed")
    lifecycle.cancel(system.store, system.submit("ops", "Never mind", next_tick=True).id)
    signals.send(system.store, "ops", "The shop is slow", key="alarm")
    for level in ("minute", "hour", "day"):
        system.model.play(f"The {level} went well.", when="Keep the shop online")
        system.wait(system.cli("tick", level, "--agent", "ops")["id"], "done")
    until(lambda: deliveries.problems(system.store))


def _unfinished(system: System) -> None:
    system.model.play("OK", when="Keep the shop online")
    system.model.play(HttpError(400), when="Have no luck")
    signals.send(system.store, "unlucky", "Set aside")
    for _ in range(3):
        system.wait(system.cli("tick", "minute", "--agent", "unlucky")["id"], "failed")
    system.wait(submit_scripted(system, "Approve", ToolUse("restart", {"service": "web"})), "waiting")
    asking = submit_scripted(system, "Ask", ToolUse("ask_human", {"question": "Which one?"}))
    system.wait(asking, "waiting")
    system.cli("say", asking.id, "No hurry")
    system.submit("release", {"version": 2})
    until(lambda: any(task.step == "confirm" for task in records.find(system.store, state="waiting")))
    system.wait(system.submit("thrifty", "Spend"))
    system.wait(system.submit("thrifty", "Overspend"), "waiting")
    system.submit("ops", "Far ahead", at=datetime(2200, 1, 1, tzinfo=UTC))
    system.rows("agents", "add", "paris", "--like", "site", "--set", "town=Paris")
    system.rows("pause", "paris")
    system.submit("paris", "Held", next_tick=True)
    signals.send(system.store, "paris", "Unread")
    with Celery(set_as_current=False) as app:
        app.conf.update(celery_settings(system.url))
        for arguments in ({"agent": "paris", "text": "Queued"}, {"nonsense": True}):
            app.send_task("tickover.submit", kwargs=arguments, queue="tickover")
    until(lambda: intake.rejects(system.store) and not intake.depth(system.store))
    running = submit_scripted(system, "Running", ToolUse("watch"))
    until(lambda: system.events("tool.called", task=running))
    system.store.redis.xgroup_create(system.store.keys.log, "billing", "$")


def main(file: Path) -> None:
    with System(FILE.replace("KEEP", "1s"), files=FILES) as system:
        _history(system)
        _finished(system)
        _unfinished(system)
        system.cli("backup", "sample.gz")
        text = gzip.decompress((system.folder / "sample.gz").read_bytes()).decode()
    file.write_bytes(gzip.compress(text.replace(str(system.folder), "/srv/shop").encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
