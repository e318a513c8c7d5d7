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
from tickover_schedules.definitions.models import Model
from tickover_store.model.entries import Message
from tickover_store.model.task import Task
from tickover_workers.child import task
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.process.channel import Channel
from tickover_workers.protocol.agent import AgentJob
from tickover_workers.protocol.base import WorkerRequest, answer_adapter
from tickover_workers.protocol.steps import StepOptions

_CALL = {"index": 0, "id": "a", "function": {"name": "list_tasks", "arguments": "{}"}}
_REPLIES = [{"tool_calls": [_CALL]}, {"content": "OK"}]
_RUNS = 10
"""Python rewrites bytecode that has run a few times, and each fork would have to copy those pages."""


class _StandInChannel:
    """Stands in for the worker, and grants everything."""

    def call(self, name: str, /, **arguments: Any) -> Any:
        return {"ListTasks": [], "ListWrittenTools": [], "ReserveCall": {}, "StartTools": True}.get(name)

    def tell(self, name: str, /, **arguments: Any) -> None:
        pass


def warm(*groups: str) -> None:
    """With the `tasks` group and these others, none of which may touch anything until it is called."""
    for request in WorkerRequest.__subclasses__():
        answer_adapter(request)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(5)
        server = threading.Thread(target=_answer, args=(listener,), daemon=True)
        server.start()
        try:
            payload = _job(listener.getsockname()[1], ("tasks", *groups)).model_dump(mode="json")
            for _ in range(_RUNS):
                task.main(payload, cast(Channel, _StandInChannel())).model_dump_json()
        finally:
            server.join()


def _job(port: int, groups: tuple[str, ...]) -> AgentJob:
    model = Model(base_url=f"http://127.0.0.1:{port}/v1", name="warmup", idle_timeout=5)
    return AgentJob(
        task=Task(id="warmup", agent="warmup", kind="task", state="running", created=datetime.now(UTC)),
        agent=Agent(instructions="Warm up."),
        options=StepOptions(),
        folder=".",
        sources=groups,
        endpoints=(Endpoint(name="warmup", model=model),),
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
