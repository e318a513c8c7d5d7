"""MCP servers as they really behave, over HTTP."""

import json
import re
import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.system.shop import echo, work
from tests.system.using_tools import agent, call, refused, use
from tickover.testing import System, ToolUse, by_turn

ROWS = {"rows": [{"id": 7}]}
LONG = "x" * 1_400_000 + "the needle" + "y" * 100_000


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


RESULTS = {
    "list_rows": text("Found 1 row.", structuredContent=ROWS),
    "list_twice": text(json.dumps(ROWS, indent=2), structuredContent=ROWS),
    "dump": text(LONG),
}


class Server(BaseHTTPRequestHandler):
    """Streamable HTTP with sessions. `restart` forgets them, and `hang_up` drops the connection."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, session, state = request["method"], self.headers["mcp-session-id"], self.server
        if method == "initialize":
            state.sessions.add(session := uuid.uuid4().hex)
            who = {"name": "scripted", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": who}
        elif session not in state.sessions:
            return self.answer(404 if session else 400)
        elif "id" not in request:
            return self.answer(202)
        elif method == "tools/list":
            names = [*RESULTS, "search", "recall", "restart", "hang_up", "a.b", "a_b"]
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
        else:
            state.calls.append(name := request["params"]["name"])
            if name == "hang_up":
                return None
            if name == "restart":
                state.sessions.clear()
            result = RESULTS.get(name) or text(f"{name} at {self.path}")
        event = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
        return self.answer(200, f"event: message\ndata: {event}\n\n", session)

    def do_GET(self):
        self.answer(405)

    do_DELETE = do_GET  # noqa: N815

    def answer(self, status, body="", session=None):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        if session:
            self.send_header("content-type", "text/event-stream")
            self.send_header("mcp-session-id", session)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.sessions, server.calls = set(), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def system(server):
    """Everything here runs under a proxy that refuses connections."""
    url = f"http://127.0.0.1:{server.server_port}"
    config = f"""
[mcp]
wiki.url = "{url}/wiki"
code = {{ url = "{url}/code", tools = ["search", "list_*"] }}
typo = {{ url = "{url}/typo", tools = ["serach"] }}
"""
    config += agent("ops", ["mcp:wiki", "mcp:code", "memory"], "history = false")
    config += agent("coder", ["mcp:code"], 'approve = ["code_list_rows"]', "history = false")
    config += agent("careful", ["mcp:wiki", "mcp:code"], 'approve = ["search", "wiki_list_rows"]')
    config += agent("hasty", ["mcp:typo"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {"HTTP_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
        with System(config, roles=["worker"], env=env) as system:
            yield system


def test_a_servers_tools_picks_a_subset(system):
    found, left_out = use(system, "coder", call("search"), call("dump"))
    assert (found, refused(left_out, "No tool named 'dump'")) == ("search at /code", True)
    assert list(system.model.requests[-1].tools) == ["list_rows", "list_twice", "search"]


def test_tools_that_share_a_name_are_all_callable(system):
    names = ["wiki_search", "code_search", "wiki_recall", "wiki_a_b", "wiki_a_b_2"]
    said = ["search at /wiki", "search at /code", "recall at /wiki", "a.b at /wiki", "a_b at /wiki"]
    assert use(system, "ops", *map(call, names)) == said
    assert {*names, "recall"} <= {row["name"] for row in system.rows("tools", "list", "ops")}


@pytest.mark.parametrize(
    ("name", "tool", "state"),
    [
        ("careful", "wiki_search", "waiting"),
        ("careful", "code_search", "waiting"),
        ("careful", "wiki_list_rows", "waiting"),
        ("careful", "code_list_rows", "done"),
        ("coder", "list_rows", "waiting"),
    ],
)
def test_approve_knows_a_tool_with_and_without_its_servers_name(system, name, tool, state):
    assert work(system, name, by_turn(ToolUse(tool), echo), "waiting", "done").state == state


def test_structured_content_follows_a_summary_but_is_not_said_twice(system):
    summary, once = use(system, "ops", call("code_list_rows"), call("code_list_twice"))
    assert (summary, once) == (f"Found 1 row.\n{json.dumps(ROWS)}", ROWS)


def test_a_lost_session_or_connection_is_replaced_and_no_call_runs_twice(system, server):
    server.calls.clear()
    names = ["restart", "wiki_search", "hang_up", "wiki_search"]
    _, renewed, dropped, again = use(system, "ops", *map(call, names))
    assert renewed == again == "search at /wiki"
    assert refused(dropped, "outcome is unknown")
    assert server.calls == ["restart", "search", "hang_up", "search"]


def test_a_result_of_a_megabyte_and_a_half_is_shortened_and_all_readable(system):
    def read_on(request):
        id = re.search(r'id "(.+?)"', request.results[0])[1]
        return ToolUse("read_result", {"id": id, "find": "needle", "length": 100})

    shown, page = work(system, "ops", by_turn(ToolUse("dump"), read_on, echo)).output.split(" | ")
    assert f"{len(LONG) - 16_000:,} of {len(LONG):,} characters are left out" in shown
    assert "the needle" in page


def test_check_counts_the_tokens_that_a_call_carries_and_finds_a_misspelt_pattern(system):
    system.model.play("OK")
    assert "not counted: mcp:wiki, mcp:code (--live" in " ".join(system.run("check").stdout.split())
    report = system.cli("check", "--live", status=1)
    [failed] = [check["detail"] for check in report["checks"] if not check["ok"]]
    assert "'serach' matches none of its tools. Did you mean 'search'?" in failed
    [cost] = [cost for cost in report["tools"] if cost["agent"] == "ops"]
    request = system.cli("prompt", "ops")
    assert (cost["tools"], cost["tokens"]) == (len(request["tools"]), request["tool_tokens"])
    assert cost["sources"]["mcp:code"] < cost["sources"]["mcp:wiki"]
