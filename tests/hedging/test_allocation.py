"""The baselines use what can be traded, by its risk and its cost, whatever its order."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.hedging.allocation import Allocation, Shares
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.rollout import positions

STEPS = th.Schedule(6, 52)
ONE = th.GBM(volatility=0.2)
CALL = [th.Call(100, quantity=-1)]
DEAR, CHEAP = th.Costs(0.005), th.Costs(0.0001)


def quick(hedges, market=ONE, book=CALL, effort="quick", limits=None, **keys):
    problem = th.Problem(market, STEPS, book, th.Costs(0.001), hedges=hedges)
    problem = problem.replace(limits=limits or th.Limits())
    return th.run(problem, training={"effort": effort}, evaluation={"paths": 20_000}, **keys)


def risks(run):
    return {name: score.risk for name, score in run.scores.items()}


def greeks(strike, years, spot=100.0, volatility=0.2):
    """Black-Scholes delta, gamma and vega of a call."""
    spread = volatility * years**0.5
    d1 = np.log(spot / strike) / spread + spread / 2
    return np.array([norm.cdf(d1), norm.pdf(d1) / spot / spread, norm.pdf(d1) * spot * years**0.5])


def opening(problem, **shares):
    marker = Marker.of(problem)
    marker = marker.allocated(marker.allocation.changed(**shares))
    return marker(th.simulate(problem.market, problem.schedule, 1))


def test_a_proxy_takes_the_delta_of_least_variance():
    market = th.GBM((100.0, 40.0), volatility=(0.2, 0.3), asset_correlation=-0.8)
    marks = opening(th.Problem(market, STEPS, CALL, hedges=[th.Spot(asset=1, multiplier=5)]))
    beta = -0.8 * (100 * 0.2) / (40 * 0.3)
    assert marks.delta[0, 0] == pytest.approx(greeks(100, 6 / 52)[0] * beta / 5, rel=1e-4)


def test_two_proxies_share_it_as_a_regression_does():
    links = np.array([[1, 0.8, 0.7], [0.8, 1, 0.5], [0.7, 0.5, 1]])
    market = th.GBM((100.0,) * 3, volatility=0.2, asset_correlation=links.tolist())
    marks = opening(th.Problem(market, STEPS, CALL, hedges=[th.Spot(asset=2), th.Spot(asset=1)]))
    betas = np.linalg.solve(links[1:, 1:], links[1:, 0])[::-1]
    assert marks.delta[0, :, 0] == pytest.approx(greeks(100, 6 / 52)[0] * betas, rel=1e-4)


@pytest.mark.parametrize(("greek", "shares"), [(2, {}), (1, {"vega": 0.0, "gamma": 1.0})])
def test_several_options_together_are_neutral(greek, shares):
    hedges = [th.CallHedge(96, expiry=12), th.Spot(), th.CallHedge(104, multiplier=10)]
    weights = {"convex_weights": np.array([0.3, 0, 0.7]), "static": np.array([0.2, 0, 0])}
    marks = opening(th.Problem(ONE, STEPS, CALL, hedges=hedges), **weights, **shares)
    held = np.ravel(marks.delta[0] + marks.vega_hedge[0])
    each = np.array([greeks(96, 12 / 52), [1, 0, 0], 10 * greeks(104, 6 / 52)])
    book = greeks(100, 6 / 52)
    assert (held @ each)[[0, greek]] == pytest.approx(book[[0, greek]], rel=0.005)


@pytest.mark.parametrize(
    "keys", [{"limits": th.Limits(max_position=(9, 0.25))}, {"band": (0, 0.6)}]
)
def test_the_underlying_hedges_the_options_that_are_really_held(keys):
    hedges, limits = [th.Spot(), th.CallHedge(103)], keys.get("limits", th.Limits())
    problem = th.Problem(ONE, STEPS, CALL, hedges=hedges, limits=limits)
    rule = th.Rule(vega=1.0, band=keys.get("band", 0.0), allocation=Allocation.of(problem))
    shares, calls = positions(rule, problem.frictions, opening(problem))[0, 0]
    assert 0.2 < calls < 0.6
    assert shares + calls * greeks(103, 6 / 52)[0] == pytest.approx(greeks(100, 6 / 52)[0], 1e-4)


def test_a_dear_instrument_is_left_alone_wherever_it_is_listed():
    alone = risks(quick([th.Future(costs=CHEAP)]))
    run = quick([th.Spot(costs=DEAR), th.Future(costs=CHEAP)])
    assert risks(run) == pytest.approx(alone, rel=0.015)
    assert not run.positions(th.simulate(ONE, STEPS, 8), "rule")[..., 0].any()


@pytest.fixture(scope="module")
def listed():
    costs = th.Costs(0.01)
    return [th.Spot(), th.CallHedge(96, costs=costs), th.PutHedge(104, costs=costs)]


@pytest.fixture(scope="module")
def both(listed):
    return quick(listed)


def test_one_more_option_is_never_worse(listed, both):
    for kept in (1, 2):
        for name, fewer in risks(quick([listed[0], listed[kept]])).items():
            assert both.scores[name].risk < 1.01 * fewer, name


@pytest.mark.parametrize("order", [[2, 0, 1], [0, 2, 1]])
def test_the_order_of_hedges_changes_no_result(listed, both, order):
    other, paths = quick([listed[index] for index in order]), th.simulate(ONE, STEPS, 8)
    assert risks(other) == pytest.approx(risks(both), rel=2e-3)
    for name in both.scores:
        expected = both.positions(paths, name)[..., order]
        assert other.positions(paths, name) == pytest.approx(expected, abs=0.01), name


def test_a_book_that_the_options_replicate_has_next_to_no_risk(listed):
    book = [th.Call(96, quantity=-2), th.Put(104, quantity=1)]
    run = quick(listed, book=book)
    held = run.positions(th.simulate(ONE, STEPS, 8), "rule")
    assert held[:, :-1, 1:] == pytest.approx(np.broadcast_to([2, -1], (8, 5, 2)), abs=0.25)
    assert run.scores["rule"].risk < 0.3 * run.scores["delta"].risk


def test_a_lone_option_is_never_worse_than_its_own_delta_hedge():
    found = risks(quick([th.CallHedge(95, costs=th.Costs(0.01))]))
    assert found["rule"] <= found["delta"] < found["none"] / 3


def test_an_option_whose_vega_fades_goes_back_to_its_delta_hedge():
    problem = th.Problem(th.GBM(115, volatility=0.1), STEPS, CALL, hedges=[th.CallHedge(100)])
    marks = opening(problem)
    assert np.ravel(marks.delta[0] + marks.vega_hedge[0]) == pytest.approx(1, abs=0.01)


def test_a_proxy_hedges_the_delta_of_an_option_that_is_held_for_its_vega():
    market = th.GBM((100.0, 40.0), volatility=(0.2, 0.3), asset_correlation=0.9)
    marks = opening(th.Problem(market, STEPS, CALL, hedges=[th.Spot(asset=1), th.CallHedge(104)]))
    proxy, calls = np.ravel(marks.delta[0] + marks.vega_hedge[0])
    left = greeks(100, 6 / 52) - calls * greeks(104, 6 / 52)
    assert left[2] == pytest.approx(0, abs=0.05)
    assert proxy == pytest.approx(left[0] * 0.9 * (100 * 0.2) / (40 * 0.3), rel=0.02)


def test_a_saved_run_keeps_its_allocation(both, tmp_path):
    again, paths = th.load(both.save(tmp_path / "run")), th.simulate(ONE, STEPS, 8)
    for name in both.scores:
        assert again.positions(paths, name) == pytest.approx(both.positions(paths, name)), name
    shares = Shares.from_table(both.summary()["allocation"]["rule"])
    assert shares.delta_weights.tolist() == [1, 0, 0]


def test_a_run_of_format_1_hedges_with_the_instruments_that_it_did(tmp_path):
    folder = Path(__file__).parents[1] / "studies" / "stored" / "several-hedges-format-1"
    expected = json.loads((folder / "expected.json").read_text())
    old, spot = th.load(folder / "run"), np.array(expected.pop("spot"))
    for run in (old, th.load(old.save(tmp_path / "again"))):
        for name, held in expected.items():
            assert run.positions(spot, name) == pytest.approx(np.array(held), abs=5e-4), name


def test_a_correction_that_sits_on_its_bound_gets_a_wider_one(tmp_path):
    narrow = th.Shared(full_hedge=(0.02,))
    run, kept = (
        quick([], policy=narrow.replace(max_correction=x), effort="default") for x in (None, 0.5)
    )
    assert kept.fit.policy.max_correction == 0.5 < run.fit.policy.max_correction
    assert run.scores["learned"].risk < 0.995 * kept.scores["learned"].risk
    again, paths = th.load(run.save(tmp_path / "run")), th.simulate(ONE, STEPS, 8)
    assert again.positions(paths) == pytest.approx(run.positions(paths))


class Pair(th.Market):
    """It does not say how its two assets are correlated."""

    assets = 2
    volatility: tuple[float, float] = (0.2, 0.3)
    link: float = -0.8

    def simulate(self, key, schedule, paths):
        generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        first, apart = generator.normal(size=(2, paths, schedule.steps))
        shocks = np.stack([first, self.link * first + (1 - self.link**2) ** 0.5 * apart], axis=-1)
        growth = 1 + np.array(self.volatility) * schedule.dt**0.5 * shocks
        return {"spot": 100 * np.insert(growth, 0, 1, axis=1).cumprod(axis=1)}


def test_correlations_that_a_market_does_not_state_are_measured():
    stated = th.GBM((100.0, 100.0), volatility=(0.2, 0.3), asset_correlation=-0.8)
    book = [*CALL, th.Basket(100, weights=(0.5, 0.5), quantity=-1)]
    problems = (th.Problem(x, STEPS, book, hedges=[th.Spot(asset=1)]) for x in (Pair(), stated))
    mine, known = (dealt(problem) for problem in problems)
    paths = th.simulate(stated, STEPS, 8)
    assert mine[1].mark == pytest.approx(known[1].mark, rel=0.01)
    found, expected = (np.asarray(marker(paths).delta[0]) for marker, _ in (mine, known))
    assert found == pytest.approx(expected, rel=0.05)


def test_two_assets_that_move_as_one_hedge_the_delta_once():
    hedges = [th.Spot(), th.Spot(asset=1, costs=DEAR)]
    marks = opening(th.Problem(Pair(volatility=(0.2, 0.2), link=1.0), STEPS, CALL, hedges=hedges))
    assert marks.delta[0].sum() == pytest.approx(greeks(100, 6 / 52)[0], rel=1e-3)


@pytest.mark.parametrize(
    ("future", "limits", "held"),
    [
        (th.Future(), th.Limits(max_position=(0.2, 9)), 0.2),
        (th.Future(), th.Limits(max_trade=(0.1, 9)), 0.1),
        (th.Future(lot=0.3), th.Limits(), 0.6),
    ],
)
def test_another_instrument_takes_the_delta_that_the_first_cannot_hold(future, limits, held):
    problem = th.Problem(ONE, STEPS, CALL, hedges=[future, th.Spot(costs=DEAR)], limits=limits)
    allocation = Allocation.of(problem).changed(overflow_weights=np.array([0.0, 1.0]))
    found = positions(th.Rule(allocation=allocation), problem.frictions, opening(problem))[0, 0]
    assert found == pytest.approx([held, greeks(100, 6 / 52)[0] - held], rel=1e-4)


def test_a_cheap_instrument_is_used_up_to_its_limit():
    hedges, limits = [th.Spot(costs=DEAR), th.Future(costs=CHEAP)], th.Limits((9, 0.75))
    run = quick(hedges, limits=limits)
    paths = th.simulate(ONE, STEPS, 64)
    held, spot = run.positions(paths, "delta"), np.asarray(paths["spot"])[:, :-1]
    delta = greeks(100, (6 - np.arange(6)) / 52, spot)[0]
    assert held[..., 1] == pytest.approx(np.minimum(delta, 0.75), abs=1e-4)
    assert held.sum(axis=-1) == pytest.approx(delta, abs=1e-4)
    assert run.scores["rule"].risk < run.scores["delta"].risk
