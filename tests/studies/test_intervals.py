import numpy as np
import pytest
from scipy import stats

from tailhedge import OCE, CVaR, CVaRMix, Entropic, compare
from tailhedge.hedging.scoring import Totals
from tailhedge.studies import intervals

SAMPLES = 400


def pair(generator, paths, shape):
    """Correlated P&L with a skewed loss tail, whose statistics are known."""
    shared, own = generator.standard_normal((2, paths))
    normals = shared, 0.8 * shared + 0.6 * own
    return [Totals(-np.exp(s * z), 0.0, 0.0) for s, z in zip(shape, normals, strict=True)]


def lognormal_statistics(s):
    law = stats.lognorm(s)

    def cvar(level):
        return law.mean() * stats.norm.cdf(s - stats.norm.ppf(level)) / (1 - level)

    return {
        "mean": -law.mean(),
        "std": law.std(),
        "var95": law.ppf(0.95),
        "cvar95": cvar(0.95),
        "cvar99": cvar(0.99),
        "cvar999": cvar(0.999),
        "risk": cvar(0.9),
    }


@pytest.mark.parametrize("paths", [800, 40_000])
def test_intervals_cover_the_true_difference_95_times_in_100(paths):
    generator, shape = np.random.default_rng(0), (0.3, 0.4)
    ours, theirs = map(lognormal_statistics, shape)
    hits = {}
    for _ in range(SAMPLES):
        learned, delta = pair(generator, paths, shape)
        found = compare({"learned": learned, "delta": delta}, CVaR(0.9))["delta"]
        for name, difference in found.items():
            if difference.margin is not None:
                error = difference.estimate - (ours[name] - theirs[name])
                hits.setdefault(name, []).append(abs(error) <= difference.margin)
    coverage = {name: np.mean(each) for name, each in hits.items()}
    assert len(coverage) == (7 if paths == 40_000 else 4)
    assert coverage == pytest.approx(dict.fromkeys(coverage, 0.95), abs=0.035)


@pytest.mark.parametrize("risk", [Entropic(0.2), Entropic(2), Entropic(100), CVaRMix((0, 0.999))])
def test_equal_strategies_are_seldom_told_apart_by_a_risk_that_rests_on_few_paths(risk):
    def verdict(samples):
        learned, delta = (Totals(pnl, 0.0, 0.0) for pnl in samples)
        found = intervals.compare_risk({"learned": learned, "delta": delta}, risk)
        return found["delta"]["risk"].verdict

    verdicts = list(map(verdict, np.random.default_rng(0).normal(0, 3, (200, 2, 2000))))
    assert verdicts.count("inconclusive") >= 180


def test_exponential_utility_rests_on_all_equal_losses_and_on_one_far_loss():
    for risk in Entropic(), OCE():
        assert risk.decisive_paths(np.ones(50, np.float32)) == pytest.approx(50)
        assert risk.decisive_paths(np.r_[np.zeros(49), 1000]) == pytest.approx(1)


def test_the_multiplier_is_students():
    assert pytest.approx(stats.t.ppf(0.975, intervals.SECTIONS - 1)) == intervals._STUDENT


def test_pairing_sees_a_shift_far_smaller_than_the_noise():
    pnl = np.random.default_rng(1).standard_normal(2000)
    results = {
        "learned": Totals(pnl, 0, 0),
        "below": Totals(pnl - 1e-3, 0, 0),
        "above": Totals(pnl + 1e-3, 0, 0),
        "same": Totals(pnl, 0, 0),
    }
    found = compare(results, CVaR())
    for statistic in ("mean", "risk"):
        verdicts = [found[name][statistic].verdict for name in ("below", "above", "same")]
        assert verdicts == ["better", "worse", "inconclusive"]


@pytest.mark.parametrize("paths", [1, 19, 500])
def test_too_few_paths_give_no_verdict(paths):
    results = {"learned": Totals(np.ones(paths), 0, 0), "delta": Totals(np.zeros(paths), 0, 0)}
    difference = compare(results, CVaR())["delta"]["risk"]
    assert (difference.margin, difference.verdict) == (None, "inconclusive")
    assert difference.estimate == pytest.approx(-1)
