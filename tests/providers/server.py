"""A provider's own API on loopback, which refuses what the real one refuses."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-for-tests-only"


class Refusal(Exception):
    def __init__(self, message, status=400, headers=None, kind="invalid_request_error"):
        super().__init__(message)
        self.status, self.headers, self.kind = status, headers or {}, kind


def require(condition, message):
    if not condition:
        raise Refusal(message)


@dataclass
class Turn:
    """What the model is to write, in no provider's terms."""

    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str = ""
    stop: str | None = None
    """In the provider's word, where it is not the ordinary one."""
    keep: int | None = None
    """Send only so many of the stream's events. A negative number counts from the end."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict


class Provider:
    """Plays a list of turns, or refusals. A subclass has `check`, `events` and `error`."""

    api = model = ""
    content_type = "text/event-stream"
    INPUT, CACHED, OUTPUT = 1000, 600, 50

    def __init__(self, *turns):
        self.turns = list(turns)
        self.requests = []
        self.refusals = []
        self.signed = {}
        """Each signature that was handed out, with the text that it covers."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def table(self):
        return {"api": self.api, "name": self.model, "base_url": self.url, "api_key_env": "PROVIDER_KEY"}

    def sign(self, text):
        """Valid base64, since some SDKs decode it."""
        signature = f"{self.api[:4]}sign{len(self.signed):04}"
        self.signed[signature] = text
        return signature

    def respond(self, request):
        self.requests.append(request)
        try:
            self.check(request)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            raise
        turn = self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]
        if isinstance(turn, Refusal):
            raise turn
        return b"".join(list(self.events(turn))[: turn.keep])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            status, more = 200, {"content-type": provider.content_type}
            content = provider.respond(Request(self.path, headers, body))
        except Refusal as refusal:
            status, more = refusal.status, {"content-type": "application/json", **refusal.headers}
            content = json.dumps(provider.error(refusal)).encode()
        self.send_response(status)
        for name, value in more.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode()


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]
