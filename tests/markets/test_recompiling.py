"""A number that sets no array shape can change without anything being compiled again."""

import pytest

import tailhedge as th
from tailhedge.compute.jit import compiled
from tailhedge.hedging.marker import Marker

SCHEDULE = th.Schedule(6)
ONE = {"quantity": 1, "expiry": 5, "multiplier": 2}
UP = {"barrier": 110, "direction": "up", "knock": "in", **ONE}
GRID = th.LocalVolatility(prices=[90, 110], times=[0, 1], volatilities=[[0.3, 0.2], [0.2, 0.1]])
LEGS = [
    th.Call(100, **ONE),
    th.Digital(100, **ONE),
    th.OneTouch(**UP),
    th.Barrier(100, **UP),
    th.Lookback(100, **ONE),
    th.Asian(100, start=2, **ONE),
    th.ForwardStart(2, 1, **ONE),
    th.VarianceSwap(1, **ONE),
]


def nudged(value):
    """Whole numbers, which a spec may give without a point, move to ones that have it."""
    if isinstance(value, list):
        return [nudged(item) for item in value]
    return value * 0.99 if isinstance(value, float) else value - 1


def variants(part):
    for key, value in part.to_table().items():
        if type(value) in (int, float, list) and key != "asset":
            whole = key == "substeps"
            yield key, part.replace(**{key: value + 1 if whole else nudged(value)})


def assert_traced_once(inputs, part):
    """`inputs` makes what the compiled programs are given, from a variant of `part`."""
    traces = []
    program = compiled(lambda given: traces.append(given))
    program(inputs(part))
    for key, variant in variants(part):
        program(inputs(variant))
        assert len(traces) == 1, key


def marker(market, book, **keys):
    return Marker.of(th.Problem(market, SCHEDULE, book, **keys))


def test_numbers_of_a_market(markets):
    stepped = [markets[name].replace(substeps=2) for name in ("heston", "cir", "local_volatility")]
    for market in [*markets.values(), *stepped, GRID, th.GBM(100, 0, volatility=1, drift=0)]:
        assert_traced_once(lambda each: marker(each, [th.Call(1, quantity=1)]), market)


@pytest.mark.parametrize("leg", LEGS, ids=lambda leg: leg.tag)
def test_numbers_of_a_leg(markets, leg):
    assert_traced_once(lambda each: marker(markets["gbm"], [each] * 3), leg)


def test_numbers_of_a_basket(markets):
    basket = th.Basket(100, [1, 2], **ONE)
    assert_traced_once(lambda each: marker(markets["two_hestons"], [each]), basket)


def test_numbers_beside_a_payoff_formula(markets):
    leg = th.PathPayoff(formula="max(prices)", quantity=1)
    assert_traced_once(lambda each: marker(markets["gbm"], [each]), leg)


@pytest.mark.parametrize("hedge", [th.Future(9, lot=1), th.PutHedge(100, 9)], ids=["future", "put"])
def test_numbers_of_a_hedge_instrument(markets, hedge):
    assert_traced_once(lambda each: marker(markets["gbm"], [], hedges=[each]), hedge)


def test_numbers_of_costs_and_limits(markets):
    costs = th.Costs(0, per_unit=1, fixed=1, impact=0, impact_exponent=1, volatility_spread=1)
    limits = th.Limits(max_position=[1], max_trade=1, stop_loss=1, daily_loss=1)
    problem = th.Problem(markets["gbm"], SCHEDULE, [])
    assert_traced_once(lambda each: problem.replace(costs=each).frictions, costs)
    assert_traced_once(lambda each: problem.replace(limits=each).frictions, limits)
