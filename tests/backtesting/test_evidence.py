import numpy as np
import pytest

import tailhedge as th
from tailhedge.backtesting import evidence
from tailhedge.backtesting.evidence import consistency, disjoint, gaps

STEPS, EPISODES = 10, 1500
STARTS = np.arange(EPISODES)


def overlapping(generator):
    """Each loss is the sum of its episode's daily losses, so neighbours share most of them."""
    return np.convolve(generator.standard_normal(EPISODES + STEPS - 1), np.ones(STEPS), "valid")


def compare(learned, delta, generator):
    starts = STARTS[: len(delta)]
    losses = {"delta": delta, "learned": learned}
    return gaps(losses, th.CVaR(), starts, starts + STEPS, generator)["delta"]


def test_episodes_that_share_a_step_count_once():
    starts = np.array([30, 0, 1, 9, 10, 19, 100])
    assert disjoint(starts, starts + 10) == 4


def test_intervals_have_the_width_that_overlap_gives():
    generator = np.random.default_rng(0)
    found = compare(overlapping(generator), overlapping(generator), generator)
    # Each day is in STEPS episodes, so the mean has STEPS times the variance of independent ones.
    assert np.ptp(found["mean_loss"].interval) == pytest.approx(
        2 * 1.96 * STEPS * (2 / EPISODES) ** 0.5, rel=0.2
    )


def test_equally_good_hedges_are_seldom_told_apart(monkeypatch):
    monkeypatch.setattr(evidence, "_RESAMPLES", 100)
    generator = np.random.default_rng(1)
    pairs = ((overlapping(generator), overlapping(generator)) for _ in range(30))
    verdicts = [compare(*pair, generator)["risk"].verdict for pair in pairs]
    assert verdicts.count("inconclusive") >= 26


def test_a_steady_gain_is_a_verdict_unless_few_events_stand_behind_it(monkeypatch):
    monkeypatch.setattr(evidence, "_RESAMPLES", 100)
    generator = np.random.default_rng(2)
    losses = overlapping(generator)
    assert compare(0.9 * losses, losses, generator)["risk"].verdict == "better"
    assert compare(1.1 * losses, losses, generator)["risk"].verdict == "worse"
    assert compare(0.9 * losses[:100], losses[:100], generator)["risk"].interval is None
    losses[500:515] += 100
    assert compare(0.9 * losses, losses, generator)["cvar99"].interval is None


def test_a_gain_in_one_crisis_is_not_consistent():
    losses = overlapping(np.random.default_rng(3))
    crisis = losses + 100 * (abs(STARTS - 560) < 10)
    assert consistency(losses, crisis, th.CVaR(), STEPS) == pytest.approx(1, abs=0.01)
    assert consistency(0.9 * losses, losses, th.CVaR(), STEPS) > 5
