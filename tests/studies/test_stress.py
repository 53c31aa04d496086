import dataclasses

import numpy as np
import pytest
from scipy.stats import kurtosis, norm

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.markets.overlays import clustering, jumps, overlaid
from tailhedge.studies.stress import SCENARIOS, costs_times

TIMES = "\N{MULTIPLICATION SIGN}"


def call_price(volatility):
    return 100 * (2 * norm.cdf(volatility * np.sqrt(12 / 252) / 2) - 1)


@pytest.fixture(scope="module")
def found(small_run):
    return th.stress(small_run.fit)


@pytest.mark.parametrize("factor", [0.75, 1.5])
def test_the_hedger_is_not_told_of_the_volatility(found, factor):
    delta = found.scores[f"volatility {TIMES} {factor}"]["delta"]
    undercharged = call_price(0.2) - call_price(0.2 * factor)
    assert delta.mean + delta.costs == pytest.approx(undercharged, abs=0.02)


def test_costs_scale_on_the_same_draws(found):
    base, dear = (found.scores[case]["delta"] for case in ("as trained", f"costs {TIMES} 5"))
    assert dear.costs == pytest.approx(5 * base.costs, rel=1e-5)
    assert dear.mean == pytest.approx(base.mean - 4 * base.costs, rel=1e-4)


def test_an_instruments_own_costs_are_stressed_too(small_run):
    spec = small_run.spec.replace(costs=th.Costs(), hedges=[th.Spot(costs=th.Costs(fixed=0.5))])
    doubled = costs_times(2).change(spec)
    assert doubled.hedge_costs[0].fixed == 1


class Tabulated(th.Market):
    def simulate(self, key, schedule, paths):
        return th.GBM(volatility=0.2).simulate(key, schedule, paths)


def test_a_scenario_with_no_meaning_is_left_out_with_its_reason(small_run):
    spec = small_run.spec.replace(market=Tabulated(), costs=th.Costs())
    scenarios = [scenario for scenario in SCENARIOS[1:] if not scenario.overlay]
    found = th.stress(dataclasses.replace(small_run.fit, spec=spec), scenarios)
    assert not found.scores
    assert "no `volatility` field" in found.left_out[f"volatility {TIMES} 1.5"]
    assert "no costs" in found.left_out[f"costs {TIMES} 2"]


@pytest.mark.parametrize("assets", [(), (2,)])
@pytest.mark.parametrize(("overlay", "variance"), [(jumps, 1 + 4 * 1.25 / 16), (clustering, 1)])
def test_overlays_fatten_the_tails_and_add_no_drift(overlay, variance, assets):
    returns = np.random.default_rng(0).normal(-5e-5, 0.01, (40_000, 12, *assets))
    spot = 100 * np.exp(np.insert(returns, 0, 0, axis=1).cumsum(axis=1))
    paths = overlaid(overlay, Stream.STUDY.key(0), {"spot": spot, "variance_swap": 0 * spot}, 0.004)
    after = np.diff(np.log(paths["spot"]), axis=1)
    assert paths["spot"][:, -1].mean() == pytest.approx(spot[:, -1].mean(), abs=0.04)
    assert after.var() == pytest.approx(variance * 1e-4, rel=0.03)
    assert kurtosis(after, axis=None) > 0.5
    assert paths["variance_swap"][:, -1] == pytest.approx((after**2 - returns**2).sum(axis=1))


def test_clustering_keeps_the_variance_of_a_market_that_clusters_already():
    generator = np.random.default_rng(0)
    returns = generator.normal(0, 0.01, (30, 8192)) * generator.lognormal(0, 0.5, 8192)
    after = clustering(Stream.STUDY.key(0), returns, 0.004)
    assert after.var() == pytest.approx(returns.var(), rel=0.03)
