"""A real OpenAI-compatible HTTP server whose answers come from a script."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tickover.testing import model_wire
from tickover.testing.model_script import Answer, HttpError, ModelRequest, Script, Step, ToolUse, by_turn

__all__ = ["Answer", "HttpError", "ModelRequest", "ScriptedModel", "ToolUse", "by_turn"]

_POLL = 0.05


class ScriptedModel:
    """Listens on a free loopback port from the moment it is made. Give `url` to a `[models.*]` table.

    A script is text, a `ToolUse`, an `Answer`, an `HttpError`, a function from the request to one of
    these, or a list of them, used in order of arrival with the last repeating. An exception in a script
    is answered with status 500 and raised again by `close`.

    Like a strict provider, it refuses a conversation with broken or unanswered tool calls, a wrong
    `api_key`, and a prompt past `context_window`.
    """

    url: str
    requests: list[ModelRequest]
    test_calls: list[ModelRequest]
    """These are kept out of `requests`, and use up no step of a list."""

    def __init__(
        self,
        script: Script = "OK",
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        api_key: str | None = None,
        context_window: int | None = None,
    ) -> None:
        self.requests = []
        self.test_calls = []
        self.api_key = api_key
        self.context_window = context_window
        self._routes = {"": _as_step(script)}
        self._errors: list[Exception] = []
        self._arrived = threading.Condition()
        self._closed = threading.Event()
        self._server = _HttpServer((host, port), _Handler)
        self._server.model = self
        self.url = f"http://{host}:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(_POLL,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def play(self, script: Script, *, when: str = "") -> None:
        """Use this script for requests whose messages contain `when`. The latest match wins.

        Without `when`, it replaces the script that answers everything else.
        """
        others = {marker: step for marker, step in self._routes.items() if marker != when or not when}
        self._routes = {**others, when: _as_step(script)}

    def seen(self, containing: str = "") -> list[ModelRequest]:
        """The requests so far whose messages contain this text."""
        return [request for request in list(self.requests) if not containing or containing in request.text]

    def wait(self, count: int = 1, containing: str = "", *, timeout: float = 60) -> list[ModelRequest]:
        """Block until that many such requests have arrived, and return them."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self.seen(containing)) >= count, timeout):
                seen = len(self.seen(containing))
                raise TimeoutError(
                    f"The model got {seen} of {count} requests with {containing!r} in {timeout} s."
                )
        return self.seen(containing)

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors.pop(0)

    def _decide(self, request: ModelRequest) -> Answer | HttpError:
        with self._arrived:
            (self.test_calls if request.is_test else self.requests).append(request)
            self._arrived.notify_all()
        if refusal := self._refusal(request):
            return refusal
        text = request.text
        step = next(step for marker, step in reversed(self._routes.items()) if marker in text)
        try:
            while callable(step):
                step = step(request)
        except Exception as error:
            self._errors.append(error)
            return HttpError(500, f"the script raised {error!r}")
        if isinstance(step, str):
            return Answer(step)
        return Answer(calls=[step]) if isinstance(step, ToolUse) else step

    def _refusal(self, request: ModelRequest) -> HttpError | None:
        if self.api_key and request.headers.get("authorization") != f"Bearer {self.api_key}":
            return HttpError(401, "invalid API key")
        if self.context_window and model_wire.input_tokens(request) > self.context_window:
            return HttpError(400, f"This model's maximum context length is {self.context_window} tokens.")
        return model_wire.objection(request)


def _as_step(script: Script) -> Step:
    if isinstance(script, str) or not isinstance(script, Sequence):
        return script
    steps, lock = deque(script), threading.Lock()

    def next_step(request: ModelRequest) -> Step:
        with lock:
            return steps[0] if request.is_test or len(steps) == 1 else steps.popleft()

    return next_step


class _HttpServer(ThreadingHTTPServer):
    """Serves a `ScriptedModel`."""

    request_queue_size = 1024
    model: ScriptedModel

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # tests kill clients all the time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    """Answers one request from the script."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16
    server: _HttpServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self._json(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        else:
            self._refuse(HttpError(404, "no such route"))

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length or self.server.model._closed.is_set():
            self.close_connection = True
        elif self.path != "/v1/chat/completions":
            self._refuse(HttpError(404, "no such route"))
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = ModelRequest(json.loads(body), headers, time.time())
            answer = self.server.model._decide(request)
            if isinstance(answer, HttpError):
                self._refuse(answer)
            else:
                self._answer(answer, request)

    def _answer(self, answer: Answer, request: ModelRequest) -> None:
        while answer.gate and not answer.gate.wait(_POLL):
            self._pause(0)
        self._pause(answer.delay)
        if answer.fault == "empty_body":
            self._send(200, b"", {"content-type": "text/event-stream"})
        elif answer.fault == "error_body":
            self._json(200, model_wire.ERROR)
        elif answer.fault == "plain_json" or not request.body.get("stream"):
            self._json(200, model_wire.whole(answer, request))
        else:
            self._stream(answer, model_wire.stream(answer, request))

    def _stream(self, answer: Answer, chunks: Iterable[bytes]) -> None:
        self._head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for chunk in chunks:
            self._chunk(chunk, answer.pace)
        while answer.fault == "drip":
            self._chunk(b": still here\n\n", answer.pace or _POLL)
        if answer.fault == "disconnect":
            self.close_connection = True
        else:
            self._chunk(b"", 0)

    def _chunk(self, data: bytes, pause: float) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if pause:
            self.wfile.flush()
            self._pause(pause)

    def _pause(self, seconds: float) -> None:
        if self.server.model._closed.wait(seconds):
            raise ConnectionAbortedError

    def _refuse(self, error: HttpError) -> None:
        headers = {} if error.retry_after is None else {"retry-after": str(error.retry_after)}
        self._json(error.status, {"error": {"message": error.message}}, headers)

    def _json(self, status: int, body: object, headers: dict[str, str] | None = None) -> None:
        self._send(status, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})})

    def _send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self._head(status, {**headers, "content-length": str(len(body))})
        self.wfile.write(body)

    def _head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
