"""The commands that keep running: `up`, and the three roles that make a complete system."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import Json

if TYPE_CHECKING:
    from tickover_store.redis.store import Store

_CONCURRENCY = 16
_STOP_MARGIN = 15

Concurrency = Annotated[
    int,
    typer.Option(
        "--concurrency", min=1, max=4096, metavar="N", help="How many tasks the worker runs at once."
    ),
]


def up(
    concurrency: Concurrency = _CONCURRENCY,
    port: Annotated[
        int | None,
        typer.Option("--port", min=1, max=65535, metavar="P", help="Also serve the HTTP API here."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Apply the file, then run beat, a worker and a projector, and restart any that dies.

    Ctrl-C or SIGTERM gives running tasks their grace period and hands back the rest.
    """
    from tickover.cli.setup import apply_file
    from tickover.roles.supervisor import Role, Supervisor
    from tickover_store.common import logs

    environment = dict(os.environ)  # from before .env is read, so that a restarted role reads it afresh
    settings = config.locate()
    definitions = config.load(settings.file)
    roles = [
        Role(["beat"]),
        Role(["worker", "--concurrency", str(concurrency)], definitions.store.grace + _STOP_MARGIN),
        Role(["projector"], stops_last=True),
    ]
    if port:
        _check_api(port)
        roles.append(Role(["serve", "--port", str(port)]))
    logs.configure()
    store = config.connect()
    apply_file(store, settings)
    environment |= {
        "TICKOVER_CONFIG": str(settings.file),
        "TICKOVER_NAMESPACE": settings.namespace,
        "TICKOVER_REDIS_URL": settings.redis_url or "",
    }
    supervisor = Supervisor(roles, environment)
    _announce(store, "up", as_json, roles=[role.name for role in roles], port=port)
    if not as_json:
        example = next(iter(definitions.agents), "AGENT")
        output.remark(f'Ctrl-C stops it. From another terminal, try: tickover task {example} "Hello" --wait')
    supervisor.run()


def beat(as_json: Json = False) -> None:
    """Run the clock. Any number may run: each slot still counts once."""
    from tickover_schedules.scheduler.beat import run

    run(_begin("beat", as_json))


def worker(
    concurrency: Concurrency = _CONCURRENCY,
    queue: Annotated[
        str, typer.Option("--queue", metavar="Q", help="Serve the agents that have this `queue`.")
    ] = "default",
    as_json: Json = False,
) -> None:
    """Run tasks and ticks, each attempt in a process of its own.

    SIGTERM gives running tasks their grace period and hands back the rest.
    """
    from tickover.intake import consumer, revoking
    from tickover_workers.node.worker import Worker

    store = _begin("worker", as_json, concurrency=concurrency, queue=queue)
    revoking.install(store)
    Worker(store, config.locate().folder, concurrency, queue, {"intake": consumer.run}).run()


def projector(as_json: Json = False) -> None:
    """Keep the projections, the deliveries and the archive up with the log."""
    from tickover_workers.projector.role import run

    run(_begin("projector", as_json))


def _begin(role: str, as_json: bool, **details: object) -> "Store":
    from tickover_store.common import logs

    store = config.connect()
    logs.configure()
    if as_json:
        _announce(store, role, as_json, **details)
    return store


def _announce(store: "Store", role: str, as_json: bool, **details: object) -> None:
    from tickover_store.redis.connection import redact

    url = redact(store.url)
    facts = {"role": role, "pid": os.getpid(), "namespace": store.namespace, "store": url, **details}
    output.result(facts, as_json, output.Styled("Tickover is up", "green"), f"({store.namespace} on {url}).")


def _check_api(port: int) -> None:
    """A missing extra or a taken port is an error now, rather than a role that dies for ever."""
    from tickover.api.listening import listen
    from tickover_store.common.extras import require

    require("uvicorn", "api")
    listen("127.0.0.1", port).close()
