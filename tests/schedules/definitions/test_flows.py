import json

import pytest
from pydantic import TypeAdapter, ValidationError

from tests.paths import FIXTURES
from tests.workers.node.flows.playing import graph
from tickover_schedules.definitions.fields import dotted, explain
from tickover_schedules.definitions.flows import (
    Flow,
    drawing,
    inline_files,
    modules,
    parse,
    problems,
    warnings,
)
from tickover_schedules.definitions.namespace import Definitions

AGENTSCOPE = FIXTURES / "agentscope"
FLOWS = TypeAdapter(dict[str, Flow])


def findings(tables, folder=AGENTSCOPE):
    try:
        found = problems(FLOWS.validate_python(inline_files(tables, folder)), ["ops", "summariser"])
    except ValidationError as error:
        found = explain(error)
    return "\n".join(f"{dotted(place)}: {why}" for place, why in found)


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"kind": "grahp"}, "f.kind: 'grahp' is no kind of flow. Did you mean 'graph'?"),
        ({"nodes": {}}, "f.kind: This key is required"),
        (
            graph("a>b", {"a": {"agent": "ops", "promt": "x"}}),
            "f.nodes.a.promt: Unknown key. Did you mean 'prompt'?",
        ),
        (graph("a>b", {"a": {"agent": "ops", "call": "m:f"}}), "This one has agent and call"),
        (
            graph("a>b", {"a": {"call": "m:f", "prompt": "x"}}),
            "f.nodes.a.prompt: Only a node with an `agent`",
        ),
        (
            graph("a>b", {"a": {"agent": "opz"}}),
            "nodes.a.agent: There is no agent 'opz'. Did you mean 'ops'?",
        ),
        (graph("a>b", {"a": {"flow": "g"}}), "nodes.a.flow: There is no flow 'g'"),
        (graph("a>b", {"a": {"flow": "f"}}), "It contains itself: f > f"),
        (
            graph("a>write") | {"edges": [{"from": "a", "to": "writ"}]},
            "edges[0].to: There is no node 'writ'. Did",
        ),
        (graph("a>b; c>d", start="a"), "nodes.d: Node 'd' is unreachable"),
        (graph("a>b; c>d; d>c"), "nodes.c: Node 'c' is unreachable"),
        (graph("a>b; b>a"), "f.start: An edge leads to every node"),
        (
            graph("a>b:nodes.a.output ==="),
            "edges[0].when: The condition 'nodes.a.output ===' is not valid CEL",
        ),
        (graph("a>b:output == 1"), "undeclared reference to 'output'"),
        (graph("a>b:1 + 1"), "must give true or false"),
        (graph("a>b:nodes['zz'].output == 1"), "edges[0].when: There is no node 'zz'"),
        (graph("a>b; a>c; b>d:nodes.c.output == 1"), "Node 'c' does not run before 'b'"),
        (graph("a>b", {"b": {"agent": "ops", "each": "'text'"}}), "nodes.b.each"),
        (graph("a>b", {"b": {"agent": "ops", "output_schema": {"type": "text"}}}), "not a valid JSON Schema"),
        ({"kind": "swarm", "agents": ["ops", "ops"]}, "listed twice"),
        ({"kind": "sop"}, "at least one step"),
        ({"kind": "sop", "file": "absent.json"}, "f.file: Cannot read"),
        ({"kind": "sop", "file": "sop-minimal.json", "steps": []}, "Remove steps"),
        ({"kind": "sop", "file": "sop-agent-and-human.json"}, "step 2: There is no agent 'reviewer'"),
        ({"kind": "runner", "runner": "shop.py"}, "f.runner"),
    ],
)
def test_a_mistake_is_named_with_its_place(table, named):
    assert named in findings({"f": table})


def test_text_and_functions_in_a_condition_are_not_taken_for_nodes():
    assert not findings({"f": graph("a>b:nodes.size() > 0 && nodes.a.output.lowerAscii() != 'nodes.zz'")})


def test_flows_survive_the_store_and_name_their_modules():
    tables = {
        "g": graph("a>b", {"a": {"call": "shop.stock:count", "timeout": "1 min"}}) | {"kind": " Graph"},
        "s": {"kind": "SOP", "file": "sop-agent-and-human.json"},
        "r": {"kind": "runner", "runner": "own:events"},
    }
    flows = FLOWS.validate_python(inline_files(tables, AGENTSCOPE))
    assert FLOWS.validate_json(FLOWS.dump_json(flows)) == flows
    assert [modules(flow) for flow in flows.values()] == [{"shop.stock"}, set(), {"own"}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("file", ["sop-minimal.json", "sop-agent-and-human.json"])
def test_a_file_may_come_from_windows_and_hold_unknown_fields_that_the_toml_may_not(tmp_path, file, encoding):
    sop = json.loads((AGENTSCOPE / file).read_text())
    sop["id"] = sop["steps"][0]["executor"]["colour"] = "unknown"
    (tmp_path / file).write_text(json.dumps(sop, indent=2), encoding, newline="\r\n")
    table = {"f": {"kind": "sop", "file": file}}
    assert inline_files(table, tmp_path) == inline_files(table, AGENTSCOPE)
    assert "f.id: Unknown key" in findings({"f": sop | {"kind": "sop"}})


def test_a_model_that_no_table_names_is_a_warning():
    flows = FLOWS.validate_python(
        inline_files({"f": {"kind": "sop", "file": "sop-minimal.json"}}, AGENTSCOPE)
    )
    assert "'example-small'" in next(warnings(flows, {"default": "auto"}))[1]
    assert not list(warnings(flows, {"default": "example-small"}))


def test_a_loop_is_drawn_as_a_lane_that_leads_back():
    picture = drawing.picture(parse(graph("plan>write; write>check; check>write:input == 1")))
    assert drawing.terminal(picture).splitlines() == [
        "      plan   agent ops  (start)",
        "╭────── to write",
        "├───▶ write  agent ops",
        "│ ╭──── to check",
        "│ ╰─▶ check  agent ops",
        "╰────── back to write when input == 1",
    ]


def test_mermaids_own_words_stay_text():
    picture = drawing.picture(parse(graph("", {"a": {"ask": "direction LR, style:a&b: c"}})))
    assert "ask direction#32;LR, style#58;a#38;b: c" in drawing.mermaid(picture)


def test_names_and_conditions_stay_text_in_mermaid():
    picture = drawing.picture(parse(graph('a>end:input == "<b>" || false')))
    assert drawing.mermaid(picture).splitlines()[2:] == [
        '    n1["end<br/>agent ops"]',
        '    n0 -->|"when input == #34;#60;b#62;#34; #124;#124; false"| n1',
    ]


@pytest.mark.parametrize(
    "table",
    [
        graph("", {"a": {"ask": "Well?"}}),
        {"kind": "swarm", "agents": ["summariser"]},
        {"kind": "sop", "file": "sop-minimal.json"},
        {"kind": "runner", "runner": "own:events"},
    ],
)
def test_every_kind_delivers_to_sinks_that_exist(table):
    def load(sink):
        return Definitions.model_validate(
            {
                "models": {"default": {"base_url": "http://localhost/v1", "name": "auto"}},
                "agents": {"summariser": {"instructions": "Sum up."}},
                "sinks": {"team": {"apprise_env": "TEAM_URL"}},
                "flows": inline_files({"f": table | {"deliver": sink}}, AGENTSCOPE),
            }
        )

    assert load("team").flows["f"].deliver == ("team",)
    with pytest.raises(ValidationError, match="no sink named 'taem'"):
        load("taem")
