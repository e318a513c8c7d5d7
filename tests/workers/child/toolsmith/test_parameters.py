"""The quick check of arguments must never differ from pydantic, for which it stands in."""

from typing import Annotated, Any, Literal, Optional

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, ValidationError

from tickover_workers.child.toolsmith.inside import parameters

HINTS = [int, float, str, bool, list, dict, list[int], dict[str, float], int | None, float | str, "list[str]"]
HINTS += [Literal["x", 1], Optional[list[str]], dict[str, Any], Annotated[list, Field(min_length=1)]]  # noqa: UP045
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.0, 2.5, "25", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.sampled_from(HINTS), st.dictionaries(st.sampled_from("aaabc"), VALUES, min_size=1, max_size=2))
def test_binding_agrees_with_pydantic(hint, arguments):
    def function(a: hint, *, b: int = 3):
        return a, b

    try:
        parsed = parameters._model(function).model_validate(arguments)
        expected = repr((parsed.p_a, parsed.p_b))
    except ValidationError:
        expected = None
    try:
        found = repr(function(**parameters.bind(function, arguments)))
    except parameters.Misfit:
        found = None
    assert found == expected
