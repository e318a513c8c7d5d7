import pytest

from tickover_schedules.definitions.namespace import Definitions
from tickover_workers.child import inventory
from tickover_workers.protocol.steps import StepOptions

SHOP = "tests.system.shop_tools"


def problems(**settings):
    definitions = Definitions(
        models={"default": {"base_url": "http://localhost:1/v1", "name": "unused"}},
        mcp={"github": {"command": ["unused"]}},
        agents={"ops": {"instructions": "Work.", **settings}},
    )
    return inventory.problems(definitions, "ops")


@pytest.mark.parametrize(
    "settings",
    [
        {"tools": [f"{SHOP}:tools", "files"], "approve": ["restart", "write_file", "files", "*"]},
        {"day": {"tools": ["toolsmith"]}, "approve": ["create_tool"]},
        {"tools": ["mcp:github"], "approve": ["known_only_to_the_server"]},
        {"tools": [f"{SHOP}:tools"], "hour": {"tools": [f"{SHOP}:restart"]}},
    ],
)
def test_sound_tools_have_no_problems(settings):
    assert problems(**settings) == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tools": [f"{SHOP}:restart"], "approve": ["restrat"]}, "Did you mean 'restart'?"),
        (
            {"tools": [f"{SHOP}:stock"], "approve": ["shell"]},
            "agents.ops.approve: 'shell' matches none of its tools",
        ),
        ({"tools": [f"{SHOP}:tools", f"{SHOP}:restart"]}, "both have a tool named 'restart'"),
        ({"tools": ["no_such_module:tool"], "approve": ["tool"]}, "there is no module"),
        ({"tools": [f"{SHOP}:os"]}, "not a function"),
        ({"runner": f"{SHOP}:tools"}, "agents.ops.runner"),
    ],
)
def test_each_mistake_is_reported_once_with_its_place(settings, said):
    [problem] = problems(**settings)
    assert said in problem


def test_a_read_only_step_keeps_only_what_changes_nothing():
    options = StepOptions(read_only=True, unattended=True)
    assert options.allowed_sources(["files", "shell", "mcp:github", "shop:tools", "memory"]) == (
        "files",
        "memory",
    )
    assert {"write_file", "remember", "ask_human"} <= options.denied_tools()
    assert {"read_file", "recall"}.isdisjoint(options.denied_tools())
