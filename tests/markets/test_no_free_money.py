"""No allowed pair of market and hedge gives an edge, on average or in any state."""

import itertools

import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.sampler import Sampler

SCHEDULE = th.Schedule(10, 122)
BLOCKS = 12
OPTIONS = {"gbm", "heston", "merton", "kou", "vasicek"}
SWAPS = {"gbm", "heston", "merton", "kou", "garch", "rough_bergomi"}


def allowed_hedges(market, strike=1.02):
    own = {"asset": market.assets - 1}
    spot = np.ravel(market.spot)[-1]
    hedges = [th.Spot(**own), th.Future(15, multiplier=50, **own)]
    if market.tag in SWAPS:
        hedges += [th.VarianceSwapHedge(**own)]
    if market.tag in OPTIONS:
        hedges += [th.CallHedge(strike * spot, **own), th.PutHedge(0.95 * spot, 20, **own)]
    return hedges


def marked(market, hedges, blocks=BLOCKS):
    book = [th.Call(np.ravel(market.spot)[-1], quantity=-1, asset=market.assets - 1)]
    problem = th.Problem(market, SCHEDULE, book, hedges=hedges)
    marker, premium = dealt(problem)
    sampler = Sampler(market, SCHEDULE, 3, problem.series)
    first, *rest = (marker(sampler.block(Stream.TEST, index)) for index in range(blocks))
    return first.map_paths(lambda *parts: np.concatenate(parts, axis=-1), *rest), premium


def best_sharpe(marks, gains):
    """Of a whole episode, for the best portfolio in each cell of volatility, price and date."""

    def bucket(values, shares):
        return np.searchsorted(np.quantile(values[:, :4000], shares), values)

    cells = 3 * bucket(marks.volatilities[:-1, -1], [0.05, 0.3, 0.7])
    cells += bucket(marks.prices[:-1, 0], [0.3, 0.7])
    cells = 2 * cells + (np.arange(SCHEDULE.steps) == SCHEDULE.steps - 1)[:, None]
    gains = np.moveaxis(gains / gains.std(axis=(0, 2), keepdims=True), 1, -1).astype(float)
    excess = 0.0
    for cell in np.unique(cells):
        found = gains[cells == cell]
        # The ridge caps positions near a hundred full hedges.
        second = found.T @ found
        inverse = np.linalg.inv(second + (1e-4 * len(found) + 1) * np.eye(len(second)))
        excess += found.sum(axis=0) @ inverse @ found.sum(axis=0) - np.trace(inverse @ second)
    return (max(excess, 0) / marks.paths) ** 0.5


def test_gains_are_fair_in_every_state_and_so_is_the_premium(market, assert_mean):
    marks, premium = marked(market, allowed_hedges(market))
    gains = marks.gains[1:]
    assert_mean(gains.sum(axis=0).T, 0)
    assert best_sharpe(marks, gains) < 0.03
    planted = gains + 0.05 * gains.std(axis=2, keepdims=True) * (marks.last_return[:-1, None] > 0)
    assert best_sharpe(marks, planted) > 0.03

    # Under the Heston market here, the opening Black-Scholes mark is a third too high.
    hedge = marks.delta + (0 if marks.vega_hedge is None else marks.vega_hedge)
    hedged = marks.book_pnl[-1] + (hedge[:-1] * gains).sum(axis=(0, 1))
    assert_mean(hedged, 0, slack=3 * premium.error)

    # No multiple of delta hedges much better than delta.
    delta = (marks.delta[:-1] * gains).sum(axis=(0, 1))
    best = np.cov(marks.book_pnl[-1], delta)[0, 1] / delta.var()
    assert -1.1 < best < -0.65


@pytest.mark.parametrize(
    ("name", "changes", "strike", "idle"),
    [
        ("heston", {"vol_of_vol": 0.0}, 1.02, 2),
        ("heston", {"vol_of_vol": 0.3}, 2.0, 3),
        ("gbm", {}, 1.35, 3),
        ("merton", {"jump_std": 0.01}, 1.6, 3),
    ],
)
def test_a_price_that_barely_moves_cannot_be_geared_up(markets, name, changes, strike, idle):
    """Its gains are rounding, or the decay of an option that no drawn path reaches."""
    market = markets[name].replace(**changes)
    marks, _ = marked(market, allowed_hedges(market, strike), blocks=1)
    drifts = np.abs(marks.gains[1:, idle].mean(axis=-1, dtype=float)).sum()
    assert position_unit(marks)[idle] * drifts < 1e-4
    assert (marks.prices >= 0).all()


@pytest.mark.parametrize(
    ("name", "hedge"),
    [
        *((name, th.VarianceSwapHedge()) for name in ("local_volatility", "vasicek", "cir")),
        *itertools.product(
            ("garch", "rough_bergomi", "local_volatility", "cir"),
            (th.CallHedge(100), th.PutHedge(100)),
        ),
    ],
)
def test_a_pair_with_no_true_price_names_both_keys(markets, name, hedge):
    problem = th.Problem(markets[name], SCHEDULE, [], hedges=[th.Spot(), hedge])
    keys = rf"hedges\.1\.type: '{hedge.tag}'.*market\.model = '{name}'"
    with pytest.raises(th.InputError, match=keys):
        th.run(problem)
