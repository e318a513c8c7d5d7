import random

import pytest

from tickover_workers.node.probes.differences import MOST_BYTES, describe, hunks


def changed(before, after):
    return [line for line in describe(before, after).splitlines() if line[0] in "-+"]


def test_the_hunks_always_turn_the_old_text_into_the_new():
    rng = random.Random(1)
    for _ in range(1000):
        variety = rng.choice([2, 10, 1000])
        old = [str(rng.randrange(variety)) for _ in range(rng.randrange(80))]
        new = list(old)
        for _ in range(rng.randrange(6)):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.choice([0, 1, 30])] = [
                str(rng.randrange(variety)) for _ in range(rng.randrange(4))
            ]
        patched = list(old)
        for hunk in reversed(list(hunks(old, new))):
            patched[hunk.old.start : hunk.old.stop] = new[hunk.new.start : hunk.new.stop]
        assert patched == new


def test_a_change_comes_with_its_neighbours_and_its_heading():
    before = "\n".join(["# Teas", *(f"Tea {number} | 4" for number in range(500))])
    assert describe(before, before.replace("250 | 4", "250 | 5")).splitlines() == [
        "Lines removed (-): 1. Lines added (+): 1.",
        "@@ under # Teas",
        *(f"  Tea {number} | 4" for number in (247, 248, 249)),
        "- Tea 250 | 4",
        "+ Tea 250 | 5",
        *(f"  Tea {number} | 4" for number in (251, 252)),
    ]


def test_changes_among_lines_that_all_repeat_are_found():
    old = ["Tea", "4", "Buy"] * 5000
    new = [*old[:3000], "Sale", *old[3000:9001], "5", *old[9002:]]
    assert changed("\n".join(old), "\n".join(new)) == ["+ Sale", "- 4", "+ 5"]


@pytest.mark.parametrize("separator", [" ", ". ", ",", "。", "><"])
def test_a_change_in_one_endless_line_is_shown(separator):
    before = separator.join(f"tea{number}=4" for number in range(20_000))
    lines = changed(before, before.replace("tea9000=4", "tea9000=19.99"))
    assert any(line[0] == "+" and "tea9000=19.99" in line for line in lines)
    assert len("".join(lines)) < 2000


def test_a_long_change_does_not_crowd_out_a_later_one_and_says_what_is_left_out():
    text = describe(
        "top\nmiddle\nTea 4", "top\n" + "".join(f"new {n}\n" for n in range(9000)) + "middle\nTea 5"
    )
    assert ("+ Tea 5" in text, "8,980 are left out" in text, len(text) < MOST_BYTES) == (True, True, True)
