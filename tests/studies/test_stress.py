import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kurtosis, norm

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.other_markets import OtherMarket
from tailhedge.markets.overlays import (
    Clustering,
    FatTails,
    Jumps,
    RegimeChange,
    StochasticVolatility,
    overlaid,
)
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
@pytest.mark.parametrize(
    ("overlay", "variance"),
    [
        (Jumps(), 1 + 4 * 1.25 / 16),
        (Clustering(), 1),
        (FatTails(6), 1),
        (StochasticVolatility(3), 1),
        (RegimeChange(2, 0.25), 1 + 3 * 0.25 * 11 / 24),
    ],
)
def test_overlays_fatten_the_tails_and_add_no_drift(overlay, variance, assets):
    returns = np.random.default_rng(0).normal(-5e-5, 0.01, (40_000, 12, *assets))
    spot = 100 * np.exp(np.insert(returns, 0, 0, axis=1).cumsum(axis=1))
    paths = overlaid(
        overlay, Stream.STUDY.generator(0), {"spot": spot, "variance_swap": 0 * spot}, 0.004
    )
    after = np.diff(np.log(paths["spot"]), axis=1)
    assert paths["spot"][:, -1].mean() == pytest.approx(spot[:, -1].mean(), abs=0.04)
    assert after.var() == pytest.approx(variance * 1e-4, rel=0.03)
    assert kurtosis(after, axis=None) > 0.5
    assert paths["variance_swap"][:, -1] == pytest.approx((after**2 - returns**2).sum(axis=1))


def test_clustering_keeps_the_variance_of_a_market_that_clusters_already():
    generator = np.random.default_rng(0)
    returns = generator.normal(0, 0.01, (30, 8192)) * generator.lognormal(0, 0.5, 8192)
    after = Clustering()(Stream.STUDY.generator(0), returns, 0.004)
    assert after.var() == pytest.approx(returns.var(), rel=0.03)


HESTON = th.Heston(
    variance=0.04, long_run_variance=0.04, mean_reversion=2, vol_of_vol=0.5, correlation=-0.6
)
MERTON = th.Merton(volatility=0.15, jump_intensity=4, jump_mean=-0.05, jump_std=0.04)


def test_a_run_is_scored_in_the_market_of_another_spec(small_run, command):
    folder = small_run.save("run")
    # Only the market counts, and it is moved to the book's price level.
    Path("wild.toml").write_text("[market]\nspot = 5000\nvolatility = 0.3\n")
    Path("calm.toml").write_text("[market]\nvolatility = 0.1\n[schedule]\nsteps = 99\n")
    against = "--against", "wild.toml", "--against", "calm.toml", "--paths", 30_000
    status, output, _ = command("stress", folder, *against, "--json")
    rows = {row["market"]: row["strategies"]["delta"] for row in json.loads(output)["rows"]}
    assert (status, [*rows]) == (0, ["as trained", "wild.toml", "calm.toml"])
    for name, volatility in (("wild.toml", 0.3), ("calm.toml", 0.1)):
        undercharged = call_price(0.2) - call_price(volatility)
        assert rows[name]["mean"] + rows[name]["costs"] == pytest.approx(undercharged, abs=0.02)
    assert "wild.toml" in command("stress", folder, *against)[1]
    assert "No scenario raises" in command("stress", folder, *against[2:])[1]


def test_stored_paths_that_are_fewer_than_asked_for_are_counted(small_run, command):
    np.savez("few.npz", **th.simulate(MERTON, small_run.spec.schedule, 2000))
    Path("few.toml").write_text("[market]\nmodel = 'paths'\nfile = 'few.npz'\n")
    arguments = "stress", small_run.save("run"), "--against=few.toml", "--paths=4000"
    assert "few.toml has only 300 paths" in command(*arguments)[1]
    rows = json.loads(command(*arguments, "--json")[1])["rows"]
    assert [row["paths"] for row in rows] == [4000, 300]


@pytest.mark.parametrize(
    "keys", [{"against": {"volatility": 0.3}}, {"against": 0.3}, {"paths": -1}]
)
def test_arguments_with_no_meaning_are_refused(small_run, keys):
    with pytest.raises(th.InputError, match=next(iter(keys))):
        th.stress(small_run, **keys)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[schedule]\nsteps = 3", "no [market] table"),
        ("[market]\nvolatility = 20", "market.volatility"),
        ("[market]\nspot = [1, 2]\nvolatility = 0.2\nasset_correlation = 0", "2 assets"),
        ("[market]\nmodel='vasicek'\nlevel=1\nmean_reversion=1\nvolatility=0.1", "reach zero"),
    ],
)
def test_a_market_that_the_run_cannot_hedge_in_is_refused(small_run, command, text, cause):
    Path("other.toml").write_text(text)
    status, _, errors = command("stress", small_run.save("run"), "--against", "other.toml")
    assert status == 2
    assert cause in errors
    assert "other.toml" in errors


def test_a_rate_far_from_the_books_is_refused_by_its_key():
    rate = th.Vasicek(spot=0.03, level=0.03, mean_reversion=1, volatility=0.01)
    problem = th.Problem(rate, th.Schedule(12), [th.Call(0.03, quantity=-1)])
    far = rate.replace(spot=0.2)
    with pytest.raises(th.InputError, match=r"market.spot: set this near the book's, 0.03"):
        OtherMarket.of(problem, far).translated(th.simulate(far, problem.schedule, 4))


def test_a_policy_gets_the_variance_that_another_market_lacks(small_run):
    fit = th.run(small_run.spec, market=HESTON, policy=th.Delta(), evaluation={"paths": 4000}).fit
    flat = th.Scenario("merton", lambda spec: spec.replace(market=MERTON))
    assert (
        th.stress(fit, [flat])
        .table()["merton"]
        .equals(th.stress(fit, against=MERTON).table()["merton"])
    )
    other = OtherMarket.of(fit.spec, MERTON)
    variance = other.translated(th.simulate(MERTON, fit.spec.schedule, 4))["variance"]
    assert variance == pytest.approx(0.15**2 + 4 * (0.05**2 + 0.04**2))


def test_an_option_trades_at_the_other_markets_price_or_not_at_all(small_run):
    spec = small_run.spec.replace(hedges=[th.CallHedge(100)], costs=th.Costs(), policy=th.Delta())
    fit = th.run(spec, evaluation={"paths": 4000}).fit
    # It is the book's own option, so the loss is the difference in price on every path.
    delta = th.stress(fit, against=th.GBM(volatility=0.3)).scores["gbm"]["delta"]
    assert delta.mean == pytest.approx(call_price(0.2) - call_price(0.3), abs=0.02)
    with pytest.raises(th.InputError, match="no true price"):
        th.stress(fit, against=th.GARCH(long_run_variance=0.04, alpha=0.05, beta=0.9))
