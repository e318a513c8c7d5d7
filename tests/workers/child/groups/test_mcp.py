import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from tests.paths import FIXTURES
from tickover_schedules.definitions.endpoints import McpServer
from tickover_store.model.errors import Invalid
from tickover_workers.child.groups.mcp_session import McpSession
from tickover_workers.child.tools.tool import Call, ToolError

COMMAND = [sys.executable, str(FIXTURES / "mcp_server.py")]
SECRETS = {"SHOP_TOKEN": "open-sesame", "BANK_TOKEN": "for-another-tool"}


@contextmanager
def opened(folder, **settings):
    with closing(McpSession("shop", McpServer(**settings), folder, SECRETS)) as session:
        yield {tool.name: tool for tool in session.open()}


def call(tool, **arguments):
    return tool.run(Call(arguments, "key"))


def test_a_stdio_server_offers_its_tools_with_only_its_own_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKOVER_REDIS_URL", "redis://:password@store")
    with opened(tmp_path, command=COMMAND, env=["SHOP_TOKEN"]) as tools:
        assert call(tools["add"], a=2, b=3) == "5"
        assert tools["add"].parameters["required"] == ["a", "b"]
        assert [name for name, tool in tools.items() if tool.idempotent] == ["add"]
        assert call(tools["picture"]) == "[image of type image/png, not shown]"
        with pytest.raises(ToolError, match="out of stock"):
            call(tools["stock_refuse"])
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(call, [tools["meet"]] * 2)) == ["met", "met"]

        server = json.loads(call(tools["whoami"]))
        assert server["cwd"] == str(tmp_path)
        assert server["env"]["SHOP_TOKEN"] == "open-sesame"
        assert not {"BANK_TOKEN", "TICKOVER_REDIS_URL"} & server["env"].keys()
    assert not psutil.pid_exists(server["pid"])


def test_a_server_that_dies_fails_the_call_with_its_last_words(tmp_path):
    with opened(tmp_path, command=COMMAND) as tools:
        with pytest.raises(ToolError, match=r"outcome is unknown.*the disk is on fire"):
            call(tools["die"])
        assert call(tools["add"], a=1, b=1) == "2"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"command": ["no-such-program"]}, "No such file"),
        ({"command": ["sh", "-c", "echo bad token $SHOP_TOKEN >&2"]}, r"bad token \[secret:SHOP_TOKEN\]"),
        ({"command": ["sh", "-c", "cat >/dev/null"], "timeout": 0.2}, "no answer within"),
    ],
)
def test_a_server_that_does_not_start_is_named_with_the_reason(tmp_path, settings, reason):
    before = set(psutil.Process().children())
    with pytest.raises(ToolError, match=f"'shop' could not be used.*{reason}"), opened(tmp_path, **settings):
        pass
    assert set(psutil.Process().children()) <= before


def test_a_server_cannot_have_a_secret_that_the_agent_lacks(tmp_path):
    with pytest.raises(Invalid, match="needs ROOT_KEY"), opened(tmp_path, command=COMMAND, env=["ROOT_KEY"]):
        pass


def test_an_http_server_is_reached_with_its_token(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        with opened(tmp_path, url=url, token_env="SHOP_TOKEN") as tools:
            assert call(tools["add"], a=2, b=3) == "5"
        with pytest.raises(ToolError, match="HTTP 401"), opened(tmp_path, url=url, token_env="BANK_TOKEN"):
            pass
    finally:
        server.kill()
        server.wait()
