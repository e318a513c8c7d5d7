"""Binding arguments with pydantic's core alone must never differ from pydantic, for which it stands in."""

import dataclasses
import enum
import itertools
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, List, Literal, Optional, Tuple  # noqa: UP035
from uuid import UUID

import pytest
from pydantic import BaseModel, Field

from tickover_workers.child.toolsmith.inside import core, parameters

Colour = enum.Enum("Colour", {"red": "x", "green": 1})
Size = enum.StrEnum("Size", {"small": "x", "large": "25"})
Rank = enum.IntEnum("Rank", {"first": 1, "last": 25})
Share = enum.Enum("Share", {"most": 2.5}, type=float)
Rights = enum.Flag("Rights", "read write")


class Lenient(enum.Enum):
    other = "other"

    @classmethod
    def _missing_(cls, value):
        return cls.other


class Item(BaseModel):
    k: int


SCALARS = [int, float, str, bool, bytes, date, time, datetime, timedelta, Decimal, UUID, Path]
SCALARS += [Colour, Size, Rank, Share, Literal["x", 1]]
STANDARD = [*SCALARS, None, Any, object, list, dict, set, frozenset, tuple, List, Tuple]  # noqa: UP006
STANDARD += [list[date], set[int], frozenset[str], dict[str, float], dict[int, Any], list[dict[str, Rank]]]
STANDARD += [tuple[int, ...], tuple[int, str], tuple[()], "list[Path]", Annotated[date, "When."]]
STANDARD += [Optional[list[str]], int | date | None, list[int] | tuple[str, ...] | set[str]]  # noqa: UP045
OTHERS = [Item, Lenient, Rights, list["date"], list[Item], Annotated[list, Field(min_length=1)]]
PLAIN = [None, True, 1, 3, 2.0, 2.5, 10**400, "25", "x", "", "yes", "1.50", "a/b", "P1DT2H", "10:30"]
PLAIN += ["2030-01-02", "2030-01-02T03:04:05.1234567", "2030-01-02T00:00:00+02:00", str(UUID(int=7))]
VALUES = [*PLAIN, [], {}, [1, "x"], [1, 1], [[1]], [{"k": "25"}], {"1": [2]}]
VALUES += [*([value] for value in PLAIN), *({"k": value} for value in PLAIN)]


def outcome(bind, function, arguments):
    try:
        return repr(function(**bind(function, arguments)))
    except parameters.Misfit as error:
        return str(error)


def taking(hint):
    def function(a: hint, *, b: int = 3):
        return a, b

    return function


def fitting(function, values):
    """Each value that pydantic accepts, with what the function then gets."""
    model = parameters._model(function)
    for value in values:
        try:
            yield value, model.model_validate({"a": value}).p_a
        except ValueError:
            continue


@pytest.mark.parametrize("hint", STANDARD + OTHERS, ids=str)
def test_a_call_gets_pydantics_values_or_its_error(hint):
    function = taking(hint)
    calls = [{"a": value} for value in VALUES] + [{}, {"b": 1}, {"a": 1, "b": "4"}, {"a": 1, "c": 1}]
    for arguments in calls:
        expected = outcome(parameters._with_pydantic, function, arguments)
        assert outcome(parameters.bind, function, arguments) == expected


@pytest.mark.parametrize("hint", STANDARD, ids=str)
def test_the_core_alone_takes_whatever_fits_a_standard_type(hint):
    function = taking(hint)
    accepted = list(fitting(function, VALUES))
    assert accepted
    for value, expected in accepted:
        assert repr(parameters._with_core(function, {"a": value})) == repr({"a": expected})


def test_a_union_picks_the_member_that_pydantic_picks():
    for first, second in itertools.permutations(SCALARS, 2):
        for value, expected in fitting(taking(first | second), PLAIN):
            assert repr(core.validate(value, first | second)) == repr(expected), (first, second, value)


def test_defaults_that_pydantic_interprets_are_still_its_to_fill():
    def field(a: date, b: list = Field(default_factory=list)):  # noqa: B008
        return b

    def dataclass_field(a: date, b: int = dataclasses.field(default=4)):
        return b

    def validated(a: date, b: Annotated[date, Field(validate_default=True)] = "2030-01-02"):
        return b

    for function, expected in ((field, []), (dataclass_field, 4), (validated, date(2030, 1, 2))):
        assert function(**parameters.bind(function, {"a": "2030-01-02"})) == expected
