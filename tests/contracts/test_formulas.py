"""Value formulas against QuantLib, exact discrete values and finite differences."""

import itertools

import numpy as np
import pytest
import QuantLib as ql
from scipy.special import ndtr

import tailhedge as th
from tailhedge.contracts.variance_swap import Realised
from tailhedge.valuation.greeks import Conditions

TODAY, DAYS = ql.Date(2, 1, 2024), ql.Actual365Fixed()
TYPES = {"call": ql.Option.Call, "put": ql.Option.Put}
CARRIES = [(0.06, 0.01), (0.03, 0.03), (0.0, 0.08)]
BARRIERS = [
    th.Barrier(strike, option, barrier=barrier, direction=direction, knock=knock, quantity=1)
    for (direction, barrier), knock, option, strike in itertools.product(
        [("up", 108), ("down", 93)], ["in", "out"], TYPES, [90, 100, 111]
    )
]
CONTINUOUS = 1e-16


def process(rate, dividend):
    ql.Settings.instance().evaluationDate = TODAY
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(TODAY, x, DAYS)) for x in (dividend, rate))
    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.TARGET(), 0.25, DAYS))
    return ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(100)), *curves, surface)


def priced(option, engine):
    option.setPricingEngine(engine)
    return option.NPV()


def opening(carry, days=73, dt=1 / 365):
    return Conditions(100.0, 0.25, days / 365, *carry, 0, dt)


@pytest.mark.parametrize("carry", CARRIES)
def test_continuous_limits_match_quantlib(carry, unit_greeks):
    law, expiry = process(*carry), ql.EuropeanExercise(TODAY + 73)

    def check(leg, memory, option, engine):
        ours = unit_greeks(leg, memory, opening(carry, dt=CONTINUOUS)).value[0]
        assert ours == pytest.approx(priced(option, engine), rel=1e-5, abs=1e-6), leg

    for leg in BARRIERS:
        kind = getattr(ql.Barrier, leg.direction.title() + leg.knock.title())
        payoff = ql.PlainVanillaPayoff(TYPES[leg.option], leg.strike)
        option = ql.BarrierOption(kind, leg.barrier, 0, payoff, expiry)
        check(leg, 0, option, ql.AnalyticBarrierEngine(law))
    for word, direction, level in [("call", "up", 108), ("put", "down", 93)]:
        cash = ql.CashOrNothingPayoff(TYPES[word], level, 1)
        touch = ql.VanillaOption(cash, ql.AmericanExercise(TODAY, TODAY + 73, True))
        leg = th.OneTouch(barrier=level, direction=direction, quantity=1)
        check(leg, 0, touch, ql.AnalyticDigitalAmericanEngine(law))
        digital = ql.VanillaOption(cash, expiry)
        check(th.Digital(level, word, quantity=1), (), digital, ql.AnalyticEuropeanEngine(law))
    # QuantLib's lookbacks divide by the carry.
    law = process(carry[0], carry[1] + 1e-8)
    for word, level, other in [("call", 104, 97), ("put", 97, 104)]:
        payoff = ql.PlainVanillaPayoff(TYPES[word], 101)
        option = ql.ContinuousFixedLookbackOption(level, payoff, expiry)
        engine = ql.AnalyticContinuousFixedLookbackEngine(law)
        check(th.Lookback(101, word, quantity=1), level, option, engine)
        option = ql.ContinuousFloatingLookbackOption(
            other, ql.FloatingTypePayoff(TYPES[word]), expiry
        )
        engine = ql.AnalyticContinuousFloatingLookbackEngine(law)
        check(th.Lookback(None, word, quantity=1), other, option, engine)


@pytest.mark.parametrize("carry", CARRIES)
@pytest.mark.parametrize(("word", "strike", "start"), [("call", 101, 1), ("put", 98, 30)])
def test_dated_payoffs_match_quantlib(carry, word, strike, start, unit_greeks):
    law, expiry = process(*carry), ql.EuropeanExercise(TODAY + 73)
    payoff = ql.PlainVanillaPayoff(TYPES[word], strike)
    dates = [TODAY + day for day in range(start, 74)]
    for average, so_far, engine, tolerance in [
        ("geometric", 1.0, ql.AnalyticDiscreteGeometricAveragePriceAsianEngine(law), 1e-9),
        ("arithmetic", 0.0, ql.ChoiAsianEngine(law, 5, 2**10), 3e-3),
    ]:
        kind = getattr(ql.Average, average.title())
        option = ql.DiscreteAveragingAsianOption(kind, so_far, 0, dates, payoff, expiry)
        ours = unit_greeks(th.Asian(strike, word, average, start, quantity=1), 0, opening(carry))
        assert ours.value[0] == pytest.approx(priced(option, engine), rel=tolerance)
    option = ql.ForwardVanillaOption(strike / 100, TODAY + start, payoff, expiry)
    ours = unit_greeks(th.ForwardStart(start, strike / 100, word, quantity=1), 1, opening(carry))
    assert ours.value[0] == pytest.approx(priced(option, ql.ForwardEuropeanEngine(law)))


def by_quadrature(payoff, side, steps, now):
    """The exact value of a payoff that dies at a barrier of 100 on any of the dates."""
    spread = now.volatility * now.dt**0.5
    cell, drift = spread / 50, (now.rate - now.dividend) * now.dt - spread**2 / 2
    spots = 100 * np.exp(-side * cell * (np.arange(2500) + 0.5))
    weights = np.diff(ndtr((cell * np.arange(-350.5, 351) + side * drift) / spread))
    value = payoff(spots) * np.exp(-now.rate * now.dt * steps)
    for _ in range(steps):
        value = np.correlate(np.r_[np.zeros(350), value, np.full(350, value[-1])], weights)
    return spots[1:513:8], value[1:513:8], np.gradient(value, spots)[1:513:8]


@pytest.mark.parametrize("steps", [1, 2, 5, 30])
@pytest.mark.parametrize(("direction", "side"), [("up", 1), ("down", -1)])
def test_discrete_barriers_match_exact_values(steps, direction, side, unit_greeks):
    terms = {"barrier": 100, "direction": direction, "knock": "out", "quantity": 1}
    now = Conditions(0, 0.25, steps / 252, 0.06, 0.01)
    strike = 100 - 8 * side
    for leg, payoff in [
        (th.OneTouch(**terms), np.ones_like),
        (th.Barrier(strike, "call", **terms), lambda spot: np.maximum(spot - strike, 0)),
        (th.Barrier(strike, "put", **terms), lambda spot: np.maximum(strike - spot, 0)),
    ]:
        spots, value, delta = by_quadrature(payoff, side, steps, now)
        ours = unit_greeks(leg, 0, now._replace(spot=spots))
        assert abs(ours.value - value).max() < (1e-3 if steps == 1 else 0.02) * value.max()
        assert abs(ours.delta - delta).max() < (1e-3 if steps == 1 else 0.05) * abs(delta).max()


@pytest.mark.parametrize("steps", [1, 2, 5, 30])
@pytest.mark.parametrize("carry", CARRIES)
def test_discrete_lookbacks_match_simulation(steps, carry, unit_greeks, lognormal):
    market = th.GBM(volatility=0.25, rate=carry[0], dividend=carry[1])
    future = lognormal(2_000_000 // (steps + 4), steps, market)[:, 1:]
    now = Conditions(100, 0.25, steps / 252, *carry)
    for (word, side), gap in itertools.product([("call", 1), ("put", -1)], [0, 1.5]):
        level, extreme = 100 + side * gap, side * (side * future).max(axis=1)
        ours = unit_greeks(th.Lookback(level, word, quantity=1), level, now)
        beyond = np.exp(-now.rate * now.years) * np.maximum(side * (extreme - level), 0)
        assert ours.value[0] == pytest.approx(beyond.mean(), rel=0.025)
        pathwise = side * np.exp(-now.rate * now.years) * (beyond > 0) * extreme / 100
        # The correction for discrete dates is asymptotic, so it is weakest with two left.
        assert ours.delta[0] == pytest.approx(pathwise.mean(), abs=0.022 if steps == 2 else 0.012)


MID_LIFE = [
    (th.Call(101, quantity=1), ()),
    (th.Put(101, quantity=1), ()),
    (th.Digital(101, "put", quantity=1), ()),
    (th.OneTouch(barrier=106, direction="up", quantity=1), 0),
    *((leg, 0) for leg in BARRIERS[1::3]),
    (th.Lookback(101, quantity=1), 106),
    (th.Lookback(quantity=1), 94),
    (th.Asian(100, quantity=1), 3),
    (th.Asian(100, "put", "geometric", quantity=1), 0.03),
    (th.ForwardStart(2, quantity=1), 99),
    (th.ForwardStart(5, option="put", quantity=1), 99),
    (th.VarianceSwap(0.04, quantity=1), Realised(100, 1e-3)),
]
SPOTS = np.linspace(94.01, 105.99, 64)


def years(leg, steps):
    """Left on step 4. A forward start has a step at least after its strike is set."""
    return (steps + (leg.tag == "forward_start" and leg.start > 4)) / 252


@pytest.mark.parametrize(("leg", "memory"), MID_LIFE, ids=lambda x: getattr(x, "tag", ""))
def test_greeks_match_finite_differences(leg, memory, unit_greeks):
    for carry, steps in itertools.product(CARRIES, [1, 20]):

        def at(spot=0.0, volatility=0.0, carry=carry, steps=steps):
            now = Conditions(SPOTS + spot, 0.25 + volatility, years(leg, steps), *carry, 4)
            return unit_greeks(leg, memory, now)

        greeks, up, down, high, low = at(), at(1e-4), at(-1e-4), at(0, 1e-6), at(0, -1e-6)
        for ours, difference in [
            (greeks.delta, (up.value - down.value) / 2e-4),
            (greeks.gamma, (up.delta - down.delta) / 2e-4),
            (greeks.vega, (high.value - low.value) / 2e-6),
            (greeks.vanna, (high.delta - low.delta) / 2e-6),
        ]:
            np.testing.assert_allclose(ours, difference, rtol=1e-5, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize(("leg", "memory"), MID_LIFE[2:], ids=lambda x: getattr(x, "tag", ""))
def test_float32_agrees_with_float64(leg, memory, unit_greeks):
    carries = [0, 1e-7, 1e-4, 0.0045, 0.014, 0.05, -0.2]
    for carry, volatility, steps in itertools.product(carries, [0.01, 0.25, 2], [1, 2, 252]):
        now = Conditions(SPOTS.astype(np.float32), volatility, years(leg, steps), carry, 0, 4)
        single, double = (unit_greeks(leg, memory, now, x) for x in (np.float32, np.float64))
        # A book uses vanna times the volatility, so that is the scale on which rounding matters.
        for ours, right, scale in zip(single, double, [1, 1, 1, 1, volatility], strict=True):
            error = abs(ours - right).max()
            assert error < 0.01 * abs(right).max() + 2e-3 / scale, (now[1:], leg)
