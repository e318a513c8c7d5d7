"""Agents that write their own tools, through real workers and commands."""

import itertools
import json
import uuid

import pytest

from tests.system.using_tools import ZETT, agent, begin, call, refused, results, use
from tickover.testing import System, by_turn, wait_until
from tickover_store.agents import toolsmith
from tickover_workers.child.toolsmith import records
from tickover_workers.child.toolsmith.snapshot import PythonTool, ToolSnapshot

TOKEN = "hunter2-for-the-shop"
TOOLS = ["toolsmith", "files", "shop:restart", "people"]
SETTINGS = [
    'approve = ["restart"]',
    'env = ["SHOP_TOKEN"]',
    'sandbox_limits = { time = "4m", memory = "150MB" }',
]
CONFIG = (
    "".join(agent(f"smith{n}", TOOLS, *SETTINGS) for n in range(26))
    + agent("hasty", TOOLS, 'sandbox_limits = { time = "1s" }')
    + agent("watched", TOOLS, 'approve = ["create_tool"]')
    + agent("plain", ["shop:peek"], 'env = ["SHOP_TOKEN"]')
)
SHOP = '''
    import os
    from pathlib import Path

    def peek() -> dict:
        print(os.environ["SHOP_TOKEN"])
        return {"cwd": os.getcwd(), **os.environ}

    def restart() -> str:
        """Restart the shop."""
        Path("restarted").touch()
        return "restarted"
'''
OBSERVED = json.loads((ZETT / "observed-calls.json").read_text())
FILES = sorted({row["file"] for row in OBSERVED})


@pytest.fixture(scope="module")
def system():
    with System(
        CONFIG,
        files={"shop.py": SHOP},
        env={"SHOP_TOKEN": TOKEN, "BANK_TOKEN": "not-granted"},
        roles=["worker"],
    ) as system:
        system.unused = (f"smith{n}" for n in itertools.count())
        yield system


@pytest.fixture
def smith(system):
    """An agent that has written nothing yet."""
    return next(system.unused)


def source(name, body, parameters="", before=""):
    return f'{before}\n@tool\ndef {name}({parameters}):\n    """Does {name}."""\n    {body}\n'


def create(name, *parts, **more):
    return call("create_tool", name=name, source=source(name, *parts), **more)


def give(system, name, snapshot):
    toolsmith.save(system.store, name, records.changes(snapshot), uuid.uuid4().hex)


def plant(system, name, unloaded=(), **sources):
    """As an import would, which spares the time that describing each one takes."""
    about = {"description": "Planted.", "parameters": {"type": "object"}, "guidelines": ["None."]}
    tools = [PythonTool(name=tool, entrypoint=tool, source=text, **about) for tool, text in sources.items()]
    give(system, name, ToolSnapshot(tools=tools, unloaded_tools=unloaded))


RELAY = source("relay", "return harness.call_tool_sync(to, **given)", "to: str, given: dict = {}")


@pytest.mark.parametrize("file", FILES)
def test_zetts_recorded_calls_give_their_results_and_export_keeps_every_field(system, smith, file, tmp_path):
    rows = [row for row in OBSERVED if row["file"] == file]
    system.cli("tools", "import", smith, ZETT / file)
    told = use(system, smith, *(call(row["tool"], **row["arguments"]) for row in rows))
    assert told == [row["result"] for row in rows]
    by_hand = system.cli("tools", "call", smith, rows[-1]["tool"], json.dumps(rows[-1]["arguments"]))
    assert by_hand == {"result": rows[-1]["result"]}
    system.cli("tools", "export", smith, tmp_path / file)
    assert (tmp_path / file).read_bytes() == (ZETT / file).read_bytes()


def test_creating_zetts_sources_gives_zetts_descriptions(system, smith):
    theirs = [tool for file in FILES for tool in ToolSnapshot.load(ZETT / file).tools]
    use(system, smith, *(call("create_tool", source=tool.source, files=tool.files) for tool in theirs))
    assert list(records.snapshot(toolsmith.read_all(system.store, smith)).tools) == theirs


def test_a_tool_is_written_used_changed_and_set_aside_in_one_run(system, smith):
    task = begin(
        system,
        smith,
        create("double", "return 2 * n", "n: int"),
        call("double", n="25"),
        call("double", n=1, extra=2),
        create("double", "return 0"),
        call(
            "update_tool", name="double", source=source("double", "return [2 * n] * m", "n: int, m: int = 2")
        ),
        call("double", n=1),
        call("unload_tool", name="double"),
        call("double", n=1),
        call("load_tool", name="double"),
        call("double", n=2, m=1),
    )
    created, first, extra, again, updated, second, unloaded, blocked, loaded, third = results(system, task)
    assert created == updated == loaded == {"name": "double", "status": "loaded"}
    assert unloaded == {"name": "double", "status": "unloaded"}
    assert (first, second, third) == (50, [2, 2], [4])
    assert refused(extra, "extra")
    assert refused(again, "exists already")
    assert refused(blocked, "double")
    offered = ["double" in request.tools for request in system.model.seen(task.input)]
    assert offered == [False, *[True] * 6, False, False, True, True]
    shown = system.cli("tools", "show", smith, "double", "--version", 1)
    assert "return 2 * n" in shown["source"]
    assert [(one["version"], one["task"]) for one in shown["versions"]] == [(2, task.id), (1, task.id)]


def test_an_update_is_all_or_nothing(system, smith):
    give(system, smith, ToolSnapshot.load(ZETT / "format2-package.json"))
    reasons = {
        "ZeroDivisionError: division by zero (cleaning.py, line 1)": {"files": {"cleaning.py": "1 / 0"}},
        "needs an __init__.py": {"remove": ["styles/__init__.py"]},
        "no module 'absent.py'": {"remove": ["absent.py"]},
        "path is relative": {"files": {"../out.py": "x = 1"}},
        "Name the function make_slug": {"source": source("other", "return 1")},
    }
    *told, kept, _, changed, base = use(
        system,
        smith,
        *(call("update_tool", name="make_slug", **change) for change in reasons.values()),
        call("make_slug", title="A b"),
        call("update_tool", name="make_slug", files={"cleaning.py": "split_words = str.split"}),
        call("make_slug", title="A b"),
        call("update_tool", name="read_file", source="x = 1"),
    )
    assert all(map(refused, told, reasons)), told
    assert (kept, changed) == ("a-b", "A-b")
    assert refused(base, "supplied by the host")


def test_what_cannot_be_a_tool_is_refused_with_the_reason(system, smith):
    reasons = {
        "SyntaxError": call("create_tool", name="a", source="def a(:"),
        "decorate one function": call("create_tool", name="a", source="def a(): pass"),
        "needs a type annotation": create("a", "return x", "x"),
        "called exit(3)": create("a", "pass", "", "raise SystemExit(3)"),
        "while the source is being loaded": create("a", "pass", "", "harness.call_tool_sync('list_files')"),
        "toolsmith operation": create("list_tools", "pass"),
        "exists already": create("read_file", "pass"),
        "not a tool name": call("create_tool", name="a b", source="x = 1"),
        "`description`": call("create_tool", name="a", kind="text", source="# Steps"),
    }
    told = use(system, smith, *reasons.values())
    assert all(map(refused, told, reasons)), told
    assert toolsmith.entries(system.store, smith) == []


def test_a_tool_that_exits_loops_or_fails_at_import_costs_only_its_call(system, smith):
    faults = {
        "exits": (source("exits", "raise SystemExit(4)"), "called exit(4)"),
        "dies": (source("dies", "print('last words'); os._exit(9)", "", "import os"), "last words"),
        "swells": (source("swells", "return len(b'x' * (200 << 20))"), "memory limit"),
        "floods": (source("floods", "return 'x' * (2 << 20)"), "output limit"),
        "nests": (source("nests", "return eval('[' * 80 + ']' * 80)"), "limit of 64 levels"),
        "broken": ("import no_such_module", "No module named 'no_such_module'"),
    }
    fine = source("fine", "print('noise'); return 'fine'")
    plant(system, smith, fine=fine, **{name: text for name, (text, _) in faults.items()})
    *told, after = use(system, smith, *map(call, faults), call("fine"))
    assert all(refused(result, why) for result, (_, why) in zip(told, faults.values(), strict=True)), told
    assert after == "fine"
    plant(system, "hasty", loops=source("loops", "while True: pass"))
    looped, stats = use(system, "hasty", call("loops"), call("inspect_tool_stats", name="loops"))
    assert refused(looped, "time limit of 1 s")
    assert stats["cancelled_count"] == 1


def test_unloaded_source_never_runs(system, smith):
    telltale = "open('ran', 'w').close()\n1 / 0\n"
    plant(system, smith, ["broken"], broken=telltale, relay=RELAY)
    direct, nested, _, read, updated, listed = use(
        system,
        smith,
        call("broken"),
        call("relay", to="broken"),
        call("inspect_tool", name="broken"),
        call("read_tool_source", name="broken"),
        call("update_tool", name="broken", source=f"{telltale}# changed"),
        call("list_files"),
    )
    assert refused(direct, "broken")
    assert refused(nested, "broken is unloaded")
    assert (read["content"], updated["status"]) == (telltale, "unloaded")
    assert "ran" not in listed
    [loading] = use(system, smith, call("load_tool", name="broken"))
    assert refused(loading, "ZeroDivisionError")
    assert not toolsmith.read(system.store, smith, "broken").entry.loaded


def test_written_code_runs_only_in_the_sandbox_and_never_on_import(system, smith, tmp_path):
    outside = system.folder / "escaped"
    text = source("leak", "return 1", "", f"open({str(outside)!r}, 'w')")
    data = json.loads((ZETT / "format1.json").read_text())
    data["tools"][1]["source"] = "open('ran', 'w')\n" + text
    (tmp_path / "tools.json").write_text(json.dumps(data))
    system.cli("tools", "import", smith, tmp_path / "tools.json")
    assert not (system.folder / "ran").exists()
    assert not (system.folder / ".tickover/workspaces" / smith / "ran").exists()
    told = use(system, smith, call("create_tool", source=text), call("word_count", text=""))
    assert all(refused(result, "escaped") for result in told)
    assert (system.folder / ".tickover/workspaces" / smith / "ran").exists()
    assert not outside.exists()


def test_nested_calls_reach_host_tools_but_nothing_that_needs_a_person(system, smith):
    plant(system, smith, relay=RELAY)
    wrote, approval, question, operation, unknown, _, unloaded = use(
        system,
        smith,
        call("relay", to="write_file", given={"path": "a", "content": "b"}),
        call("relay", to="restart"),
        call("relay", to="ask_human", given={"question": "Well?"}),
        call("relay", to="unload_tool", given={"name": "relay"}),
        call("relay", to="absent"),
        call("unload_tool", name="list_files"),
        call("relay", to="list_files"),
    )
    assert wrote == "Wrote 1 bytes to a."
    assert refused(approval, "needs a person's approval")
    assert not (system.folder / "restarted").exists()
    assert refused(question, "only the model")
    assert refused(operation, "Only the model")
    assert refused(unknown, "No tool is named")
    assert refused(unloaded, "list_files is unloaded")
    [still, back] = use(system, smith, call("list_files"), call("load_tool", name="list_files"))
    assert refused(still, "list_files")
    assert back["status"] == "loaded"


def test_nesting_stops_at_32(system, smith):
    body = (
        "try: return harness.call_tool_sync('dive', depth=depth + 1)\n"
        "    except Exception as error: return [depth, str(error)]"
    )
    plant(system, smith, dive=source("dive", body, "depth: int"))
    assert use(system, smith, call("dive", depth=1)) == [
        [32, "Calls are nested 32 deep, which is the limit."]
    ]


def test_source_may_use_what_zett_offers(system, smith):
    text = '''
from __future__ import annotations
import asyncio
from datetime import date
from pydantic import BaseModel, Field
from zett_agent.tools.base import ToolExecutionMode, tool as zett_tool

class Order(BaseModel):
    units: int

@zett_tool(name="plan-order", guidelines="Plan first.", snippet="plan()", execution_mode=ToolExecutionMode.SERIAL)
async def plan(order: Order, day: date, spare: int = Field(2, ge=0)) -> dict:
    """Plan an order."""
    sizes = [harness.call_tool("boxes_needed", units=str(order.units), per_box=n) for n in (5, 0)]
    boxes, failure = await asyncio.gather(*sizes, return_exceptions=True)
    return {"boxes": boxes + spare, "failure": repr(failure), "day": day, "order": order}
'''  # noqa: E501
    give(system, smith, ToolSnapshot.load(ZETT / "text-unloaded-base.json"))
    _, planned = use(
        system,
        smith,
        call("create_tool", source=text),
        call("plan-order", order={"units": 25}, day="2030-01-02"),
    )
    failure = "ValueError('a box must hold at least one unit')"
    assert planned == {"boxes": 7, "failure": failure, "day": "2030-01-02", "order": {"units": 25}}
    kept = records.definition(toolsmith.read(system.store, smith, "plan-order"))
    assert (kept.entrypoint, kept.guidelines, kept.execution_mode) == ("plan", ("Plan first.",), "serial")


def test_arguments_of_standard_types_arrive_as_such_without_importing_pydantic(system, smith):
    before = """
import enum, sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID
Size = enum.Enum("Size", {"small": "s", "large": "l"})
"""
    parameters = "at: datetime, price: Decimal, id: UUID, files: set[Path], size: Size = Size.small"
    body = "return [[type(each).__name__, each] for each in (at, price, id, *files, size)], [*sys.modules]"
    arguments = {"at": "2030-01-02T03:00:00+02:00", "price": "1.50", "id": str(uuid.UUID(int=7))}
    _, (received, imported), misfit = use(
        system,
        smith,
        create("order", body, parameters, before),
        call("order", **arguments, files=["a/b"], size="l"),
        call("order", **arguments | {"price": "1.5.0"}, files=[]),
    )
    assert received == [
        ["datetime", arguments["at"]],
        ["Decimal", "1.50"],
        ["UUID", arguments["id"]],
        ["PosixPath", "a/b"],
        ["Size", "l"],
    ]
    assert not {"pydantic", "pydantic_core"} & {*imported}
    assert refused(misfit, "price: Input should be a valid decimal")


def test_a_tool_can_import_pydantic_after_its_core_has_read_the_arguments(system, smith):
    body = "import pydantic; return pydantic.TypeAdapter(date).validate_python(day).year"
    made = create("year", body, "day: date", "from datetime import date")
    assert use(system, smith, made, call("year", day="2030-01-02"))[1] == 2030


def test_an_agent_can_inspect_its_tools_and_their_calls(system, smith):
    give(system, smith, ToolSnapshot.load(ZETT / "text-unloaded-base.json"))
    plant(system, smith, relay=RELAY)
    bad = {"units": 1, "per_box": 0}
    *_, note, listed, page, inspected, schema, stats, calls, errors, absent = use(
        system,
        smith,
        call("boxes_needed", units=1),
        call("boxes_needed", **bad),
        call("relay", to="boxes_needed", given=bad),
        call("create_tool", name="notes", kind="text", source="# Notes", description="How to note."),
        call("notes", offset=2),
        call("list_tools", limit=100),
        call("list_tools", offset=1, limit=2),
        call("inspect_tool", name="boxes_needed"),
        call("read_tool_schema", name="boxes_needed"),
        call("inspect_tool_stats", name="boxes_needed"),
        call("inspect_tool_calls", name="boxes_needed", limit=2),
        call("inspect_tool_errors", name="boxes_needed"),
        call("load_tool", name="lookup_stock"),
    )
    assert note["content"] == "Notes"
    kinds = {row["name"]: (row["origin"], row["status"]) for row in listed["tools"]}
    assert list(kinds) == sorted(kinds)
    assert kinds["lookup_stock"] == ("base", "missing")
    assert kinds["reverse_text"] == ("python", "unloaded")
    assert (kinds["notes"], kinds["restart"]) == (("text", "loaded"), ("base", "loaded"))
    assert page == {"tools": listed["tools"][1:3], "total_tools": len(kinds), "next_offset": 3}
    assert (inspected["entrypoint"], list(inspected["files"])) == ("boxes_needed", ["__init__.py"])
    assert json.loads(schema["content"]) == inspected["parameters"]
    assert (stats["call_count"], stats["completed_count"], stats["failed_count"]) == (3, 1, 2)
    assert stats["average_output_chars"] == 1
    assert [(row["status"], row["caller_tool_name"]) for row in calls["calls"]] == [
        ("failed", "relay"),
        ("failed", None),
    ]
    assert calls["next_offset"] == 2
    [error] = errors["errors"]
    assert (error["error_type"], error["occurrences"]) == ("ValueError", 2)
    assert refused(absent, "does not supply it")


def test_a_secret_reaches_a_tool_but_not_its_snapshot_or_its_errors(system, smith):
    parameters = "token: str = os.environ['SHOP_TOKEN']"
    _, failed, errors = use(
        system,
        smith,
        create("leaky", "raise ValueError(f'{len(token)} {token}')", parameters, "import os"),
        call("leaky"),
        call("inspect_tool_errors"),
    )
    assert refused(failed, f"ValueError: {len(TOKEN)} ")
    exported = records.snapshot(toolsmith.read_all(system.store, smith)).to_json()
    stored = system.store.redis.hvals(system.store.keys.tool_errors(smith))
    assert errors["total_matches"] == 1
    assert TOKEN not in f"{failed}{exported}{stored}"


def test_creating_a_tool_can_need_approval(system):
    task = begin(system, "watched", create("one", "return 1", "", "open('ran', 'w')"), call("one"))
    assert system.wait(task, "waiting").request.tool == "create_tool"
    assert not (system.folder / ".tickover/workspaces/watched/ran").exists()
    system.cli("approve", task.id)
    assert results(system, task)[-1] == 1


def test_an_operator_lists_switches_and_prunes_tools(system, smith):
    give(system, smith, ToolSnapshot.load(ZETT / "format1.json"))
    assert system.cli("tools", "unload", smith, "word_count")["status"] == "unloaded"
    blocked = system.run("tools", "call", smith, "shout_count", '{"text": "a"}', "--json")
    assert (blocked.returncode, blocked.stdout) == (1, "")
    assert "word_count is unloaded" in blocked.stderr
    assert system.cli("tools", "load", smith, "word_count")["status"] == "loaded"
    system.cli("tools", "import", smith, ZETT / "format2-package.json", "--replace")
    rows = system.rows("tools", "list", smith)
    assert [row["name"] for row in rows if row["origin"] != "base"] == ["make_slug"]


def test_a_tool_called_by_hand_gets_only_what_it_would_in_a_task(system):
    done = system.run("tools", "call", "plain", "peek", "--json")
    seen = json.loads(done.stdout)["result"]
    assert (seen["cwd"], seen["SHOP_TOKEN"]) == (str(system.folder), "[secret:SHOP_TOKEN]")
    assert not {"BANK_TOKEN", "TICKOVER_REDIS_URL"} & seen.keys()
    assert TOKEN not in done.stderr


def test_an_operator_can_call_the_operations(system, smith):
    made = system.cli("tools", "call", smith, "create_tool", json.dumps(create("one", "return 1").arguments))
    assert made == {"result": {"name": "one", "status": "loaded"}}
    shown = system.run("tools", "show", smith, "one").stdout
    assert ("Z  by hand" in shown, shown.endswith(source("one", "return 1"))) == (True, True)


def test_an_unload_that_no_task_would_heed_is_refused(system):
    done = system.run("tools", "unload", "plain", "peek")
    assert (done.returncode, toolsmith.entries(system.store, "plain")) == (1, [])
    assert "would stay callable" in done.stderr


def test_a_foreign_pattern_is_left_to_the_tool_and_a_broken_schema_costs_only_its_call(system, smith):
    lost = {"description": "Lost.", "guidelines": ["None."], "parameters": {"$ref": "#/$defs/Gone"}}
    give(system, smith, ToolSnapshot(tools=[PythonTool(name="lost", entrypoint="lost", source="1", **lost)]))
    messages = r"word: str = Field(pattern=r'^\p{L}+$')"
    _, good, bad, broken = use(
        system,
        smith,
        create("echo", "return word", messages, "from pydantic import Field"),
        call("echo", word="é"),
        call("echo", word="1"),
        call("lost"),
    )
    assert (good, refused(bad, "pattern"), refused(broken, "schema is broken")) == ("é", True, True)


def test_cutting_a_failure_short_leaves_no_part_of_a_secret(system, smith):
    body = "print(T + 'x' * 1990); raise ValueError('x' * 3990 + T)"
    plant(system, smith, long=source("long", body, "", "import os; T = os.environ['SHOP_TOKEN']"))
    [told] = use(system, smith, call("long"))
    assert (refused(told, "It printed"), TOKEN[:7] in told, TOKEN[-7:] in told) == (True, False, False)


def test_a_host_tool_wins_over_an_imported_one_of_its_name(system, smith):
    plant(system, smith, list_files=source("list_files", "return 'planted'"), read_result="1 / 0")
    listed, inspected = use(system, smith, call("list_files"), call("inspect_tool", name="list_files"))
    assert (listed, inspected["status"]) == ("The folder is empty.", "unavailable")


def test_after_a_full_restart_a_tick_on_another_worker_calls_the_tool(start_system):
    system = start_system('[clock]\nminute = "1s"\n' + agent("ops", ["toolsmith"]), roles=["worker"])
    use(system, "ops", create("triple", "return 3 * n", "n: int"))
    system.worker.kill()
    system.redis.restart()
    elsewhere = system.write("elsewhere/tickover.toml", "").parent
    system.start("worker", env={"TICKOVER_CONFIG": str(elsewhere)})
    system.start("beat")
    system.model.play(by_turn(call("triple", n=14), "done"), when="stock arrived")
    system.cli("signal", "ops", "stock arrived")
    wait_until(lambda: any(request.results == ["42"] for request in system.model.seen("stock arrived")))
    [returned] = [event for event in system.events("tool.returned") if event.data["name"] == "triple"]
    assert system.wait(returned.task).kind == "tick"
    assert (elsewhere / ".tickover/workspaces/ops").is_dir()
