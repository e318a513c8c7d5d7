"""A service that takes webhooks."""

import base64
import json
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tickover.testing import wait_until

SECRET = "whsec_" + base64.b64encode(b"a secret of the team").decode()


class Receiver(ThreadingHTTPServer):
    """Keeps what each path was sent, and answers with its entry in `status`; None never answers.

    Alerts of `status` come whenever the projector looks, so they are taken at once and kept apart.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.got = defaultdict(list)
        self.problems = defaultdict(list)
        self.status = defaultdict(lambda: 204, hung=None, gone=410)
        self.closing = threading.Event()

    retry_after = ""

    def bodies(self, sink, count, task=None):
        def arrived():
            found = [Webhook(SECRET).verify(body, headers) for headers, body in list(self.got[sink])]
            found = [body for body in found if task in (None, body["data"]["task"])]
            return len(found) >= count and found

        return wait_until(arrived, f"{count} deliveries to {sink}")


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        sink = "chat" if self.path.endswith("/chat") else self.path.strip("/")
        status = self.server.status[sink]
        body = self.rfile.read(int(self.headers["content-length"]))
        if (said := json.loads(body))["type"].startswith("problem."):
            self.server.problems[sink].append(said)
            status = 204
        else:
            self.server.got[sink].append((dict(self.headers), body))
        if status is None:
            self.server.closing.wait()
            return
        with suppress(ConnectionError):
            self.send_response_only(status)
            if status == 429:
                self.send_header("retry-after", self.server.retry_after)
            self.end_headers()


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
