"""One task, played in the fork server against a canned reply.

Afterwards the lazy imports, schemas, certificates and caches that a task needs are in memory that every
fork shares. It leaves no thread, connection or secret behind.
"""

import json
import socket
import threading
from datetime import UTC, datetime
from typing import Any, cast

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.endpoints import Model
from tickover_store.model.entries import Message
from tickover_store.model.task import Task
from tickover_workers.agent import process
from tickover_workers.agent.brief import Brief
from tickover_workers.agent.order import Order
from tickover_workers.isolation import Host
from tickover_workers.models.endpoint import Endpoint

_CALL = {"index": 0, "id": "a", "function": {"name": "list_tasks", "arguments": "{}"}}
_REPLIES = [{"tool_calls": [_CALL]}, {"content": "OK"}]
_RUNS = 10
"""Python rewrites bytecode that has run a few times, and each fork would have to copy those pages."""


class _Understudy:
    """Stands in for the worker, and grants everything."""

    def call(self, name: str, /, **arguments: Any) -> Any:
        return [] if name == "work.find" else {}

    def tell(self, name: str, /, **arguments: Any) -> None:
        pass


def rehearse(*groups: str) -> None:
    """With the `tasks` group and these others, none of which may touch anything until it is called."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(5)
        server = threading.Thread(target=_answer, args=(listener,), daemon=True)
        server.start()
        try:
            payload = _order(listener.getsockname()[1], ("tasks", *groups)).model_dump(mode="json")
            for _ in range(_RUNS):
                process.main(payload, cast(Host, _Understudy())).model_dump_json()
        finally:
            server.join()


def _order(port: int, groups: tuple[str, ...]) -> Order:
    model = Model(base_url=f"http://127.0.0.1:{port}/v1", name="rehearsal", idle_timeout=5)
    return Order(
        task=Task(id="rehearsal", agent="rehearsal", kind="task", state="running", created=datetime.now(UTC)),
        agent=Agent(instructions="Rehearse."),
        brief=Brief(),
        folder=".",
        sources=groups,
        endpoints=(Endpoint(name="rehearsal", model=model),),
        journal=(Message(role="user", content="Begin."),),
    )


def _answer(listener: socket.socket) -> None:
    for delta in _REPLIES * _RUNS:
        event = f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': 'stop'}]})}\n\n"
        head = "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n"
        connection, _ = listener.accept()
        with connection:
            connection.settimeout(5)
            connection.sendall(f"{head}{len(event):x}\r\n{event}\r\n0\r\n\r\n".encode())
            while connection.recv(1 << 16):  # closing with the request unread would reset the connection
                pass
