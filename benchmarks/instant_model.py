"""An OpenAI-compatible endpoint that costs almost nothing, so that a benchmark measures its client.

It runs in its own process, says "OK" to everything, and notes when each request arrived.
"""

import json
import re
import selectors
import socket
import subprocess
import sys
import time
import urllib.request
from typing import NamedTuple, Self

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
_STREAM = re.compile(rb'"stream": ?true')
_MARK = re.compile(rb"mark-[\w.-]+")


class Arrival(NamedTuple):
    time: float
    """By `time.time()`."""
    mark: str | None
    """The last word in the request that starts with "mark-"."""


class InstantModel:
    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        self._root = f"http://127.0.0.1:{int(self._process.stdout.readline())}"
        self.url = f"{self._root}/v1"
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()

    def count(self) -> int:
        """How many requests have arrived."""
        return int(self._get("count"))

    def arrivals(self) -> list[Arrival]:
        return [Arrival(*row) for row in json.loads(self._get("arrivals"))]

    def hold(self) -> None:
        """Leave requests unanswered until `release`."""
        self._get("hold")

    def release(self) -> None:
        self._get("release")

    def _get(self, path: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{self._root}/{path}"
        ) as reply:
            return bytes(reply.read())


def _response(kind: str, body: str) -> bytes:
    return f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


def _completion(kind: str, field: str) -> str:
    choice = {"index": 0, field: {"role": "assistant", "content": "OK"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
    return json.dumps(
        {"id": "1", "object": kind, "created": 0, "model": "instant", "choices": [choice], "usage": usage}
    )


class _Server:
    def __init__(self) -> None:
        chunk = _completion("chat.completion.chunk", "delta")
        self._streamed = _response("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        self._whole = _response("application/json", _completion("chat.completion", "message"))
        self._arrivals: list[Arrival] = []
        self._held: list[tuple[socket.socket, bytes]] = []
        self._holding = False

    def serve(self) -> None:
        """Until standard input closes."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        print(listener.getsockname()[1], flush=True)
        selector = selectors.DefaultSelector()
        selector.register(listener, selectors.EVENT_READ)
        selector.register(sys.stdin, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fileobj is listener:
                    selector.register(listener.accept()[0], selectors.EVENT_READ, bytearray())
                elif not isinstance(key.fileobj, socket.socket):
                    return
                elif not self._read(key.fileobj, key.data):
                    selector.unregister(key.fileobj)
                    key.fileobj.close()

    def _read(self, client: socket.socket, received: bytearray) -> bool:
        try:
            data = client.recv(1 << 18)
        except OSError:
            return False
        received += data
        head, blank, body = bytes(received).partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if blank and len(body) >= (int(length[1]) if length else 0):
            received.clear()
            self._answer(client, head, body)
        return bool(data)

    def _answer(self, client: socket.socket, head: bytes, body: bytes) -> None:
        if head.startswith(b"POST"):
            marks = _MARK.findall(body)
            self._arrivals.append(Arrival(time.time(), marks[-1].decode() if marks else None))
            self._held.append((client, self._streamed if _STREAM.search(body) else self._whole))
        else:
            path = head.split()[1]
            self._holding = {b"/hold": True, b"/release": False}.get(path, self._holding)
            value = self._arrivals if path == b"/arrivals" else len(self._arrivals)
            client.sendall(_response("application/json", json.dumps(value)))
        while self._held and not self._holding:
            waiting, response = self._held.pop()
            try:
                waiting.sendall(response)
            except OSError:
                continue


if __name__ == "__main__":
    _Server().serve()
