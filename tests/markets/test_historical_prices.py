"""The historical market deals the book and every hedge at what its own paths pay."""

import numpy as np
import pytest

import tailhedge as th
from tailhedge.hedging.premium import dealt

SCHEDULE = th.Schedule(10)
IMPLIED = {"implied_volatility": {"sample": "vix"}, "implied_volatility_scale": 0.01}
BOOK = [th.Call(100, quantity=-1)]
HEDGES = [th.Spot(), th.PutHedge(95), th.PutHedge(88, 15), th.CallHedge(100), th.CallHedge(104)]


def problem_of(hedges=(), **keys):
    market = th.Historical(sample="sp500", **keys)
    return th.Spec(market, SCHEDULE, BOOK, hedges=hedges).with_market_resolved()


@pytest.mark.parametrize(
    "keys",
    [
        IMPLIED,
        IMPLIED | {"volatility": 0.11, "rate": 0.05, "dividend": 0.02},
        IMPLIED | {"random_start": True},
        {"volatility": 0.5},
    ],
)
def test_no_instrument_earns_a_mean_profit_in_any_state(keys, assert_mean):
    problem = problem_of(HEDGES, **keys)
    marker, premium = dealt(problem)
    marks = marker(th.simulate(problem.market, SCHEDULE, 2**17))
    gains, volatility = np.asarray(marks.gains[1:]), np.asarray(marks.volatility[:-1, None])
    assert_mean(marks.book_pnl[-1], 0, slack=3 * premium.error)
    for held in (
        1,
        volatility > np.median(volatility),
        np.asarray(marks.last_return[:-1, None]) < 0,
    ):
        assert_mean((held * gains).sum(axis=0).T, 0)
    # Less what the spot explains, an option's gain has little noise to hide a bias in.
    totals = gains.sum(axis=0)
    slopes = totals[1:] @ totals[0] / (totals[0] @ totals[0])
    assert_mean((totals[1:] - slopes[:, None] * totals[0]).T, 0)


def test_a_price_is_the_mean_over_every_sequence_of_bars():
    problem = problem_of(**IMPLIED)
    market, two = problem.market, th.Schedule(2)
    moves, changes, _, _, level, persistence = market.shocks.unpadded()
    first = 1 + market.volatility * two.dt**0.5 * moves
    after = np.exp(level + persistence * (np.log(market.volatility) - level) + changes)
    final = 100 * first[:, None] * (1 + after[:, None] * two.dt**0.5 * moves)
    hedges = [th.PutHedge(90), th.PutHedge(97), th.CallHedge(100), th.CallHedge(103)]
    marker = dealt(th.Problem(market, two, [], hedges=hedges))[0]
    prices = marker(th.simulate(market, two, 1)).prices[0, :, 0]
    exact = [np.maximum(h.sign * (final - h.strike), 0).mean() for h in hedges]
    assert np.asarray(prices) == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize("keys", [IMPLIED, IMPLIED | {"block": 10}, {"drift": 0.5}])
def test_the_premium_is_what_the_paths_pay(keys, assert_mean):
    problem = problem_of(**keys)
    premium = dealt(problem)[1]
    spot = th.simulate(problem.market.replace(drift=None), SCHEDULE, 2**17)["spot"]
    assert_mean(np.maximum(spot[:, -1] - 100, 0), premium.value, slack=3 * premium.error)
    assert premium.mark == pytest.approx(premium.value, rel=0.1)


def test_no_option_is_traded_where_bars_come_in_blocks():
    with pytest.raises(th.InputError, match=r"hedges\.1\.type: .*set market\.block = 1"):
        dealt(problem_of(HEDGES, block=5, **IMPLIED))


def test_a_hedge_that_seeks_profit_finds_none(assert_mean):
    problem = problem_of(HEDGES[:2], **IMPLIED).replace(risk=th.CVaR(0.5))
    run = th.run(problem, training={"effort": "quick"}, evaluation={"paths": 50_000})
    assert_mean(run.results["learned"].pnl - run.results["none"].pnl, 0)
    assert run.price > run.premium
