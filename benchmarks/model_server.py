"""The process of the benchmarks' model. It searches requests rather than parses them, to cost little.

It prints its port, and then answers each line of its standard input with a line of JSON until that closes.
An argument names a file with a key and a certificate, and turns TLS on.
"""

import asyncio
import json
import re
import ssl
import sys
import time
from typing import cast

from benchmarks.model_replies import TOOL_RESULT, Turn, events

CHUNKS_A_SECOND = 200

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
_MARK = re.compile(rb"mark-[\w.-]+")
_SCRIPT = re.compile(rb"Take (\d+) turns of (\d+) chunks")
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_END = b"0\r\n\r\n"


class _Server:
    def __init__(self) -> None:
        self.arrivals: list[tuple[float, str | None]] = []
        self.connections = 0
        self.held: list[tuple[_Connection, Turn, bool]] | None = None

    async def serve(self, tls: ssl.SSLContext | None) -> None:
        loop = asyncio.get_running_loop()
        listener = await loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, ssl=tls, backlog=4096)
        print(listener.sockets[0].getsockname()[1], flush=True)
        commands = asyncio.StreamReader()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
        async for line in commands:
            print(json.dumps(self._obey(line.decode().strip())), flush=True)

    def _obey(self, command: str) -> object:
        if command == "hold":
            self.held = self.held or []
        elif command == "release":
            held, self.held = self.held or [], None
            for connection, turn, anthropic in held:
                connection.reply(turn, anthropic)
        answers = {"count": len(self.arrivals), "arrivals": self.arrivals, "connections": self.connections}
        return answers.get(command)


class _Connection(asyncio.Protocol):
    """asyncio sets TCP_NODELAY, and sends each write at once as a TLS record of its own."""

    def __init__(self, server: _Server) -> None:
        self._server = server
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.connections += 1

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, blank, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if blank and len(body) >= (int(length[1]) if length else 0):
            self._received = b""
            self._accept(body, anthropic=head.startswith(b"POST /v1/messages"))

    def _accept(self, body: bytes, anthropic: bool) -> None:
        marks = _MARK.findall(body)
        self._server.arrivals.append((time.time(), marks[-1].decode() if marks else None))
        turns, chunks = map(int, (_SCRIPT.findall(body) or [(1, 1)])[-1])
        number = body.count(TOOL_RESULT.encode()) + 1
        turn = Turn(number, chunks, calls_tool=number < turns)
        if self._server.held is None:
            self.reply(turn, anthropic)
        else:
            self._server.held.append((self, turn, anthropic))

    def reply(self, turn: Turn, anthropic: bool) -> None:
        chunks = events(turn, anthropic)
        if turn.chunks == 1:
            chunks = (b"".join(chunks),)
        self._send((_HEAD + chunks[0], *chunks[1:]), 0, asyncio.get_running_loop().time())

    def _send(self, chunks: tuple[bytes, ...], index: int, began: float) -> None:
        if self._transport.is_closing():
            return
        self._transport.write(chunks[index])
        index += 1
        if index == len(chunks):
            self._transport.write(_END)
        else:
            due = began + index / CHUNKS_A_SECOND
            asyncio.get_running_loop().call_at(due, self._send, chunks, index, began)


def main() -> None:
    tls = None
    if sys.argv[1:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[1])
    asyncio.run(_Server().serve(tls))


if __name__ == "__main__":
    main()
