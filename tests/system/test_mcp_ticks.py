import json
import sys

from tests.paths import FIXTURES
from tests.system.using_tools import agent, call, refused, use
from tickover.testing import System, ToolUse, by_turn, wait_until
from tickover.testing.processes import living
from tickover_store.agents import ticks

SERVER = FIXTURES / "mcp_server.py"

# The SDK's server takes most of a second to import. This one starts at once, and is the worst kind to clean
# up after: it leaves a child behind in a session of its own.
LITTERING = """
import json, os, subprocess, sys

stray = subprocess.Popen(["sleep", "600"], stdin=-3, stdout=-3, start_new_session=True)
with open("pids", "a") as pids:
    print(os.getpid(), stray.pid, file=pids)
who = {"name": "litter", "version": "1"}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": who},
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
CONFIG = f"""
[mcp]
shop.command = {json.dumps([sys.executable, str(SERVER)])}
litter.command = {json.dumps([sys.executable, "-S", "littering.py"])}
missing.command = ["no-such-program"]
[agents]
clerk = {{ instructions = "Sell.", tools = ["mcp:shop"], env = ["SHOP_TOKEN"] }}
ticker = {{ instructions = "Tick along.", tools = ["mcp:litter"] }}
lost = {{ instructions = "Try.", tools = ["mcp:missing"], max_attempts = 1 }}
"""


def test_agents_use_mcp_servers_and_100_ticks_leak_none():
    env = {"SHOP_TOKEN": "open-sesame", "BANK_TOKEN": "not-granted"}
    with System(CONFIG, roles=["worker"], env=env, files={"littering.py": LITTERING}) as system:
        system.model.play(by_turn(ToolUse("whoami"), "seen"), when="Sell.")
        system.model.play(by_turn(ToolUse("ping"), "QUIET"), when="Tick along.")

        assert system.wait(system.submit("clerk", "Who are you?")).output == "seen"
        server = json.loads(system.model.seen("Sell.")[-1].results[0])
        assert server["env"]["SHOP_TOKEN"] != "open-sesame"  # It has the secret, and the model sees a mask.
        assert not {"BANK_TOKEN", "TICKOVER_REDIS_URL"} & server["env"].keys()
        assert "'missing' could not be used" in system.wait(system.submit("lost", "Go.")).error.message

        for _ in range(100):
            assert system.wait(ticks.run_now(system.store, "ticker", "minute")).state == "done"
        assert [event.data["content"] for event in system.events("tool.returned", agent="ticker")] == [
            "pong"
        ] * 100
        pids = [server["pid"], *map(int, (system.folder / "pids").read_text().split())]
        assert len(pids) == 201
        wait_until(lambda: not living(pids), "every server to end")


def test_commands_and_written_tools_reach_a_servers_tools():
    relay = '@tool\ndef relay(to: str):\n    "Relay."\n    return harness.call_tool_sync(to)'
    config = (
        CONFIG.replace('"mcp:shop"', "")
        + agent("smith", ["toolsmith", "mcp:litter"])
        + agent("careful", ["toolsmith", "mcp:litter"], 'approve = ["ping"]')
        + agent("careless", ["mcp:litter"], 'approve = ["pong"]')
    )
    with System(config, roles=["worker"], files={"littering.py": LITTERING}) as system:
        calls = call("create_tool", source=relay), call("relay", to="ping")
        assert use(system, "smith", *calls)[-1] == "pong"
        assert refused(use(system, "careful", *calls)[-1], "needs a person's approval")

        rows = system.rows("tools", "list", "smith")
        assert [(row["name"], row["origin"]) for row in rows] == [("ping", "base"), ("relay", "python")]
        assert system.cli("tools", "show", "smith", "ping")["parameters"] == {"type": "object"}

        checks = system.cli("check", "--live", status=1)["checks"]
        missing, misspelt = (check["detail"] for check in checks if not check["ok"])
        assert "'missing' could not be used" in missing
        assert "agents.careless.approve" in misspelt
        assert "Did you mean 'ping'?" in misspelt
        assert "agents.careful" not in misspelt
