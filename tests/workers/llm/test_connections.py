"""A connection to a model is kept from call to call, and costs no call when the server drops it."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tickover_schedules.definitions.models import Model
from tickover_workers.llm import client, pacing
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.faults import ModelFault
from tickover_workers.llm.prompt import Prompt, PromptMessage

REPLY = {"choices": [{"delta": {"content": "Fine."}, "finish_reason": "stop"}]}
EVENTS = f"data: {json.dumps(REPLY)}\n\ndata: [DONE]\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    """The prompt says how to behave."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][0]["content"]
        seen, port = self.server.seen, self.client_address[1]
        used = any(each.port == port for each in seen)
        seen.append(SimpleNamespace(port=port, headers=self.headers))
        if order == "hang up" or (order == "hang up if used" and used):
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nset-cookie: a=b\r\n\r\n"
        end = b"" if order == "never end" else b"0\r\n\r\n"
        self.wfile.write(b"%b%x\r\n%b\r\n%b" % (head, len(EVENTS), EVENTS, end))


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(server, order, login=""):
    model = Model(base_url=f"http://{login}127.0.0.1:{server.server_port}/v1", name="any")
    return client.complete(Endpoint(name="m", model=model), Prompt([PromptMessage("user", order)])).content


def connections(server):
    return len({each.port for each in server.seen})


def test_calls_share_a_connection_and_no_cookie(server):
    assert [ask(server, "answer") for _ in range(3)] == ["Fine."] * 3
    assert (connections(server), [each.headers["cookie"] for each in server.seen]) == (1, [None] * 3)


def test_a_response_that_never_ends_costs_only_its_connection(server):
    assert [ask(server, "never end"), ask(server, "answer"), connections(server)] == ["Fine.", "Fine.", 2]


def test_a_request_is_sent_again_only_if_a_kept_connection_was_closed_under_it(server):
    with pytest.raises(ModelFault, match="broke off"):
        ask(server, "hang up")
    assert len(server.seen) == 1
    assert [ask(server, "hang up if used") for _ in range(2)] == ["Fine.", "Fine."]
    assert len(server.seen) == 4


def test_a_login_in_the_address_is_sent(server):
    ask(server, "answer", "me:p%40ss@")
    assert server.seen[0].headers["authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("gap", "work", "most_wakes"), [(0.005, 0.00005, 100), (0, 0.002, 1000), (0.5, 0, 2000)]
)
def test_pacing_saves_wakes_on_a_steady_stream_and_never_falls_far_behind(monkeypatch, gap, work, most_wakes):
    clock = SimpleNamespace(now=1.0, wakes=0)

    def sleep(seconds):
        clock.now, clock.wakes = clock.now + seconds, clock.wakes + 1

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    pacer = pacing.Pacer()
    for arrives in (1 + number * gap for number in range(600)):
        if arrives > clock.now:
            sleep(arrives - clock.now)
        clock.now += work
        pacer.after_chunk()
    assert clock.wakes < most_wakes
    assert clock.now - 1 < 600 * max(gap, work) + 0.5
