import random
from itertools import pairwise

from tickover_workers.node.probes.damping import DampingTimes, classify_change
from tickover_workers.protocol.probes import FAILED, Observation, failed_observation

TIMING = DampingTimes(settle=10, first_reminder=60, longest_reminder=3600)
UP, DOWN = (
    Observation(condition=status, fingerprint=status, well=status == "200") for status in ("200", "500")
)


def heard(looks):
    """What is told, and at which look. Looks are one unit of time apart."""
    state, told = None, []
    for number, look in enumerate(looks):
        state, news = classify_change(state, look, 1000 + number, TIMING)
        told += [(number, news, look)] if news else []
    return told


def page(status, text):
    return Observation(condition=status, text=str(text), fingerprint=f"{status} {text}")


def test_a_baseline_is_silent_unless_it_is_trouble():
    assert heard([UP] * 100) == []
    assert heard([DOWN] * 100) == [(0, "first", DOWN)]


def test_an_unchanged_look_leaves_the_state_as_it_was():
    state, _ = classify_change(None, UP, 0, TIMING)
    assert classify_change(state, UP, 10**9, TIMING) == (state, None)


def test_changes_that_are_far_apart_are_all_told_at_once():
    assert [number for number, *_ in heard(([UP] * 10 + [DOWN] * 10) * 5)] == list(range(10, 100, 10))


def test_flapping_is_told_once_and_so_is_how_it_ended():
    told = heard([UP, DOWN] * 20 + [DOWN] * 50)
    assert [news for _, news, _ in told] == ["changed"] * 3 + ["flapping", "steady"]
    assert told[-1] == (49, "steady", DOWN)


def test_a_day_of_flapping_costs_about_a_signal_an_hour():
    assert 24 <= len(heard([UP, DOWN] * 43_200)) <= 35


def test_a_page_that_always_changes_cannot_hide_an_outage():
    told = heard([page("200" if number < 500 else "500", number) for number in range(520)])
    assert told[-1][:2] == (500, "changed")


def test_a_failure_is_told_once_however_its_wording_varies():
    told = heard([UP] + [failed_observation(FAILED, f"error {number}") for number in range(100)] + [UP])
    assert [number for number, *_ in told] == [1, 101]


def test_the_agent_always_ends_up_knowing_the_truth():
    rng = random.Random(1)
    for _ in range(200):
        looks = [UP]
        for _ in range(rng.randrange(30)):
            looks += [rng.choice([UP, DOWN, page("200", rng.randrange(3))])] * rng.choice([1, 1, 2, 15])
        told = heard(looks + looks[-1:] * 11)
        assert (told[-1][2] if told else UP) == looks[-1]
        assert len(told) <= sum(one != other for one, other in pairwise(looks))
