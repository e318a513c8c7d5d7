import sys

import pytest
from rich.cells import cell_len

from tickover import formatting
from tickover.terminal import output


def test_a_table_fits_the_terminal_by_cutting_prose_and_never_an_id(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "44")
    monkeypatch.setenv("NO_COLOR", "1")
    rows = [["a" * 16, None, 7, "\u6771\u4eac" * 40], ["b" * 16, "", 1234, "two\nlines"]]
    output.table(["id", "unused", ">n", "text~"], rows)
    header, first, second = capsys.readouterr().out.splitlines()
    assert header.split() == ["ID", "N", "TEXT"]
    assert (first[:24], first[-3:], cell_len(first)) == ("a" * 16 + "     7  ", "...", 44)
    assert second == "b" * 16 + "  1234  two lines"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.25, "250ms"), (4.21, "4.2s"), (5, "5s"), (185, "3m05s"), (7200, "2h"), (273_600, "3d04h")],
)
def test_a_length_of_time_is_given_in_its_largest_units(seconds, text):
    assert formatting.span(seconds) == text


def test_json_holds_no_bare_nan(capsys):
    output.emit({"amounts": [float("nan"), float("-inf"), 0.1], "text": "NaN"})
    assert capsys.readouterr().out == '{"amounts": ["NaN", "-Infinity", 0.1], "text": "NaN"}\n'


def test_a_small_cost_is_never_shown_as_nothing():
    costs = [formatting.money(usd) for usd in (0, 1e-7, 0.0123, 1234.5)]
    assert costs == ["$0.00", "<$0.0001", "$0.0123", "$1,234.50"]
