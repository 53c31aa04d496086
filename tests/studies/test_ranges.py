import numpy as np
import pytest

import tailhedge as th
from tailhedge.hedging.ranges import scenarios

RANGES = {"book.0.strike": [97, 103], "market.volatility": [0.1, 0.4], "book.0.expiry": [3, 5]}


@pytest.fixture(scope="module")
def ranged(tiny_spec):
    return tiny_spec.replace(book=[th.Call(100, quantity=-1, expiry=5)], ranges=RANGES)


def test_one_policy_does_about_as_well_as_one_trained_for_the_point(ranged, tmp_path):
    point = {"book.0.strike": 101.5, "market.volatility": 0.33, "book.0.expiry": 4}
    run = th.load(th.run(ranged).save(tmp_path / "run")).at(point)
    single = th.run(ranged.at(point), ranges=None)
    assert run.scores["delta"] == single.scores["delta"]
    assert run.scores["learned"].risk < run.scores["rule"].risk
    assert run.scores["learned"].risk < 1.05 * single.scores["learned"].risk


def test_scenarios_reach_both_ends_and_keep_steps_whole(ranged):
    drawn = scenarios(ranged, ranged.ranges, 16, np.random.default_rng(0))
    for key, ends in RANGES.items():
        assert [min(s[key] for s in drawn), max(s[key] for s in drawn)] == pytest.approx(ends)
    assert {scenario["book.0.expiry"] for scenario in drawn} == {3, 4, 5}


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"book.0.strike": 110}, r"book\.0\.strike: should be within the policy's range, 97 to"),
        ({"costs.proportional": 0.01}, r"costs\.proportional: the policy has no range"),
    ],
)
def test_a_policy_is_not_used_outside_its_ranges(ranged, point, message):
    with pytest.raises(th.InputError, match=message):
        ranged.at(point)


def test_score_saves_another_point_as_a_run(command):
    small = "--set=schedule.steps=5", "--set=training.effort=quick", "--set=evaluation.paths=9000"
    command("run", *small, "--set=ranges.book.0.strike=[95,105]", "--out=ranged")
    assert command("score", "ranged", "--set=book.0.strike=97", "--out=point")[0] == 0
    assert th.load("point").scores == th.load("ranged").at({"book.0.strike": 97}).scores
    code, _, errors = command("score", "ranged", "--set=book.0.strike=120")
    assert (code, "95 to 105" in errors) == (2, True)
