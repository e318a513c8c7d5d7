import pytest

from tickover_schedules.definitions.flows.expressions import BadExpression, evaluate

INPUT = {"n": 2, "rows": [{"id": 1}, {"id": 5}], "deep": {"size": 7, "none": None}, "key": "a"}
NODES = {"a": {"output": "REDO", "runs": 1}, "b-c": {"output": {"input": 3}, "runs": 2}}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("input.deep.none", None),
        ("input.deep.size + input.deep.size ()", 9),
        ("[has(input.deep.size), has(input.deep.absent), has(nodes.z)]", [True, False, False]),
        ("input.rows.filter(row, row.id > input.n)", [{"id": 5}]),
        ("input.rows.map(input, input.id)", [1, 5]),
        ("input.rows[1].id + input['n']", 7),
        ("nodes[input.key].output + nodes . a . output", "REDOREDO"),
        ("nodes['b-c'].output.input + nodes.size()", 5),
        ("'key' in input && input.n == 2", True),
        ('"nodes[\'" + input.key + "\']"', "nodes['a']"),
    ],
)
def test_an_expression_sees_all_that_it_names(expression, value):
    assert evaluate(expression, INPUT, NODES) == value


def test_what_an_expression_does_not_name_is_not_handed_to_the_library():
    assert evaluate("input.n + nodes.a.runs", {"n": 1, "x": object()}, NODES | {"z": object()}) == 2


def test_a_plain_path_gives_its_value_exactly():
    items = ["a\0b", 2**64 - 1, 1.0]
    assert evaluate("input.items", {"items": items}, {}) == items


def test_a_condition_reads_past_a_nul_or_half_a_surrogate_pair():
    assert all(evaluate("input.contains('REDO')", f"a{odd}REDO", {}) for odd in "\0\ud800")


@pytest.mark.parametrize(
    ("expression", "input", "why"),
    [("input.map(x, x)", list(range(10_001)), "10,000 items"), ("input.topic", "text", "not an object")],
    ids=["too long", "text"],
)
def test_a_failure_says_why(expression, input, why):
    with pytest.raises(BadExpression, match=why):
        evaluate(expression, input, {})
