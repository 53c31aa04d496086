"""A subclass is treated by what it overrides, and the order of a book changes nothing."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tailhedge as th
from tailhedge.contracts import Hedge, Leg
from tailhedge.hedging.premium import dealt
from tailhedge.spec.subclasses import effective_class

SCHEDULE = th.Schedule(5)
GBM = th.GBM(volatility=0.25, rate=0.03)
VASICEK = th.Vasicek(spot=0.03, level=0.04, mean_reversion=3, volatility=0.05)
JUMPS = {"volatility": 0.15, "jump_intensity": 5}
MARKETS = [
    GBM,
    VASICEK,
    th.CIR(spot=0.03, level=0.04, mean_reversion=3, volatility=0.3),
    th.Heston(
        variance=0.04, long_run_variance=0.05, mean_reversion=2, vol_of_vol=0.6, correlation=-0.7
    ),
    th.Merton(jump_mean=-0.05, jump_std=0.05, **JUMPS),
    th.Kou(up_probability=0.3, up_mean=0.03, down_mean=0.06, **JUMPS),
    th.GARCH(long_run_variance=0.04, alpha=0.1, beta=0.85),
    th.RoughBergomi(variance=0.04, hurst=0.1, vol_of_vol=1.5, correlation=-0.7, substeps=1),
    th.LocalVolatility(volatility=0.2, skew=-2),
    th.Historical(sample="sp500"),
    th.StoredPaths(
        data=100 * np.cumprod(np.random.default_rng(0).normal(1, 0.01, (99, 6)), 1), spot=100
    ),
]
HEDGES = [th.Spot(), th.Future(7), th.VarianceSwapHedge(), th.CallHedge(101), th.PutHedge(97, 9)]


def twin(part):
    """The same declaration, as an instance of a subclass that changes nothing."""
    fields = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    return type("Mine", (type(part),), {"__module__": __name__})(**fields)


def every_leg(seed):
    generator = np.random.default_rng(seed)

    def terms():
        return {"quantity": generator.normal(), "expiry": int(generator.integers(3, 6))}

    def strike():
        return generator.uniform(97, 103)

    return [
        *(th.Call(strike(), **terms()) for _ in range(3)),
        th.Put(strike(), **terms()),
        th.Digital(strike(), **terms()),
        th.Asian(strike(), **terms()),
        th.Lookback(strike(), **terms()),
        th.OneTouch(barrier=95, direction="down", **terms()),
        th.Barrier(strike(), barrier=106, direction="up", knock="out", **terms()),
        th.ForwardStart(1, **terms()),
        th.VarianceSwap(**terms()),
        th.PathPayoff(formula="max(prices) - min(prices)", **terms()),
    ]


def figures(market, book, hedges=(), schedule=SCHEDULE):
    """The premium, and the marks on the market's own paths."""
    problem = th.Spec(market, schedule, book, hedges=hedges).with_market_resolved()
    marker, premium = dealt(problem)
    paths = th.simulate(problem.market, schedule, 8, 1, "variance_swap" in problem.series)
    return premium, jax.device_get(marker(paths))


def assert_same(first, second):
    assert first[0] == second[0]
    jax.tree.map(np.testing.assert_array_equal, first[1], second[1])


def test_the_lists_here_hold_every_built_in_part():
    assert {market.tag for market in MARKETS} == {*th.Market.members()}
    assert {leg.tag for leg in every_leg(0)} | {"basket"} == {*Leg.members()}
    assert {hedge.tag for hedge in HEDGES} == {*Hedge.members()}


@pytest.mark.parametrize("market", MARKETS, ids=lambda market: market.tag)
def test_an_empty_subclass_of_a_market_changes_no_number(market):
    book = [th.Call(market.spot, quantity=-1)]
    assert_same(figures(twin(market), book), figures(market, book))


@pytest.mark.parametrize("seed", range(3))
def test_empty_subclasses_of_legs_in_any_order_change_no_number(seed):
    book, generator = every_leg(0), np.random.default_rng(seed)
    # The first two seeds subclass each leg once between them.
    chosen = np.arange(len(book)) % 2 == seed if seed < 2 else generator.random(len(book)) < 0.5
    mine = [twin(book[i]) if chosen[i] else book[i] for i in generator.permutation(len(book))]
    found, expected = figures(GBM, mine), figures(GBM, book)
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("market", "leg"),
    [
        (VASICEK, th.Asian(0.03, quantity=-1)),
        (
            th.GBM(spot=[100, 50], volatility=0.2, asset_correlation=0.3),
            th.Basket(150, (1, 1), quantity=1),
        ),
    ],
)
def test_an_empty_subclass_of_a_leg_changes_no_number_in_other_markets(market, leg):
    assert_same(figures(market, [twin(leg)]), figures(market, [leg]))


def test_empty_subclasses_of_hedges_change_no_number():
    book = [th.Call(100, quantity=-1)]
    assert_same(figures(GBM, book, [*map(twin, HEDGES)]), figures(GBM, book, HEDGES))


def test_an_empty_subclass_of_costs_may_serve_just_one_hedge():
    def frictions(costs):
        return th.Problem(GBM, SCHEDULE, [], hedges=[th.Spot(), th.Future(costs=costs)]).frictions

    costs = th.Costs(0.001, fixed=0.1)
    jax.tree.map(np.testing.assert_array_equal, frictions(twin(costs)), frictions(costs))


@pytest.mark.parametrize("family", [th.RiskMeasure, th.Policy])
def test_an_empty_subclass_is_dispatched_as_its_parent(family):
    for member in family.members().values():
        assert effective_class(type("Mine", (member,), {"__module__": __name__})) is member


def test_a_whole_run_of_empty_subclasses_with_its_book_reversed_is_the_same(tiny_spec):
    book = [th.Lookback(100, quantity=-1), th.Asian(100, quantity=2)]
    spec = tiny_spec.replace(book=book, evaluation=th.Evaluation(4000))
    keys = "market", "schedule", "costs", "risk", "limits", "policy", "training"
    mine = spec.replace(
        book=[*map(twin, reversed(book))],
        hedges=[*map(twin, spec.hedges)],
        **{key: twin(getattr(spec, key)) for key in keys},
    )
    found, expected = th.run(mine), th.run(spec)
    assert (found.premium, found.scores) == (expected.premium, expected.scores)


class Labelled(th.Asian):
    desk: str = "rates"

    def describe(self):
        return self.desk


def test_a_subclass_that_only_adds_things_keeps_the_marks_of_its_parent():
    found, expected = (figures(VASICEK, [cls(0.03, quantity=-1)]) for cls in (Labelled, th.Asian))
    assert found[0].mark == pytest.approx(expected[0].mark, rel=1e-4)


class Doubling:
    def settle(self, memory, now):
        return 2 * super().settle(memory, now)


class DoubledByMixin(Doubling, th.Asian):
    pass


class DoubledCall(Doubling, th.Call):
    pass


class HeadStart(th.Asian):
    def first_memory(self, spot, steps):
        return jnp.full_like(spot, 10.0)


class TouchedEarly(th.OneTouch):
    def touches(self, spot):
        return spot <= self.barrier + 5


@pytest.mark.parametrize(
    ("mine", "same"),
    [
        (
            DoubledByMixin(100, "call", "geometric", quantity=1),
            th.Asian(100, "call", "geometric", quantity=2),
        ),
        (DoubledCall(100, quantity=1), th.Call(100, quantity=2)),
        (HeadStart(102, quantity=1), th.Asian(100, quantity=1)),
        (
            TouchedEarly(barrier=92, direction="down", quantity=1),
            th.OneTouch(barrier=97, direction="down", quantity=1),
        ),
    ],
)
def test_another_payoff_is_never_marked_with_the_formula_of_its_parent(mine, same):
    found, expected = (dealt(th.Problem(GBM, SCHEDULE, [leg]))[1] for leg in (mine, same))
    assert found.method == "simulation"
    assert found.value == pytest.approx(expected.value, abs=4 * (found.error + expected.error))
    assert found.mark == pytest.approx(expected.value, rel=0.05)


def dropping(parent, share):
    class Dropping(parent):
        def simulate(self, key, schedule, paths):
            simulated = super().simulate(key, schedule, paths)
            kept = np.where(np.arange(schedule.steps + 1) >= 10, 1 - share, 1)
            return simulated | {"spot": np.asarray(simulated["spot"]) * kept}

    return Dropping


class Plain(th.Market):
    volatility: float = 0.25

    def simulate(self, key, schedule, paths):
        generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        spread = self.volatility * schedule.dt**0.5
        returns = generator.normal(-(spread**2) / 2, spread, (paths, schedule.steps))
        return {"spot": self.spot * np.exp(np.pad(returns, [(0, 0), (1, 0)]).cumsum(axis=1))}

    def risk_neutral(self):
        return self


class Mistaken(dropping(Plain, 0.02)):
    martingale = True


@pytest.mark.parametrize(
    ("market", "share"),
    [
        (dropping(Plain, 0.02)(), 0.02),
        (dropping(Plain, 0.0004)(), 0.0004),  # too small for a sample to show
        (dropping(th.GBM, 0.02)(volatility=0.25), 0.02),
        (Mistaken(), 0.02),
    ],
)
def test_a_market_that_is_no_martingale_gets_its_premium_with_an_honest_error(market, share):
    premium = dealt(th.Problem(market, th.Schedule(20), [th.Put(100, quantity=-1)]))[1]
    exact = th.black_scholes(100 * (1 - share), 100, 0.25, 20 / 252, option="put").price
    assert premium.value == pytest.approx(exact, abs=3 * premium.error)
    assert premium.error < 0.015


class MarkedHigh(th.GBM):
    def marking_volatility(self, state, years):
        return 2 * self.volatility


def test_marks_at_another_volatility_are_no_prices():
    premium = figures(MarkedHigh(volatility=0.25), [th.Call(100, quantity=-1)])[0]
    exact = th.black_scholes(100, 100, 0.25, SCHEDULE.horizon).price
    assert premium.value == pytest.approx(exact, abs=4 * premium.error)


@pytest.mark.parametrize("market", [GBM, VASICEK, *MARKETS[3:5]], ids=lambda market: market.tag)
def test_another_simulation_is_never_priced_with_the_formulas_of_its_parent(market):
    mine = dropping(type(market), 0.02)(**vars(market))
    assert mine.vanilla_price(1, market.spot, 5, SCHEDULE) is None
    for hedge in (th.CallHedge(market.spot), th.VarianceSwapHedge()):
        with pytest.raises(th.InputError, match="no true price"):
            dealt(th.Problem(mine, SCHEDULE, [], hedges=[hedge]))


def test_a_subclass_may_vouch_for_its_own_simulation():
    class Vouched(th.GBM):
        lognormal = True

        def simulate(self, key, schedule, paths):
            return super().simulate(key, schedule, paths)

    book = [th.Call(100, quantity=-1)]
    assert figures(Vouched(**vars(GBM)), book)[0].method == "formula"
