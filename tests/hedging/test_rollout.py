import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.rollout import positions, rollout
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.scoring import checked_outcome


class Scripted(th.Policy):
    script: tuple

    def decide(self, view):
        return jnp.asarray(self.script)[view.step].reshape(-1, 1)


def call(spot, strike, volatility, years, rate=0.0, dividend=0.0):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate - dividend) * years) / spread + spread / 2
    delta = np.exp(-dividend * years) * norm.cdf(d1)
    return spot * delta - strike * np.exp(-rate * years) * norm.cdf(d1 - spread), delta


@pytest.mark.parametrize(("unwind", "expected"), [(True, -5.67), (False, -4.83)])
def test_worked_ledger_case(unwind, expected):
    book, costs = [th.Call(100, quantity=-1)], th.Costs(0.01, unwind=unwind)
    problem = th.Problem(th.GBM(volatility=0.2), th.Schedule(2), book, costs)
    marker, premium = dealt(problem)
    marks = marker({"spot": np.array([[100.0, 110, 105]])})
    pnl = checked_outcome(Scripted((0.5, 0.8)), problem.frictions, marks).pnl[0]
    assert pnl - premium.value == pytest.approx(expected, abs=1e-4)


def test_delta_hedge_matches_a_plain_cash_account_with_carry():
    rate, dividend, dt, cost = 0.06, 0.02, 1 / 12, 0.002
    problem = th.Problem(
        th.GBM(volatility=0.3, rate=rate, dividend=dividend),
        th.Schedule(6, 12),
        [th.Call(95, quantity=-2, multiplier=10), th.Call(105, quantity=5, expiry=3)],
        th.Costs(cost),
    )
    spots = 100 * np.exp(np.random.default_rng(0).normal(0, 0.08, (50, 7)).cumsum(axis=1))
    spots *= 100 / spots[:, :1]

    def legs(step):
        terms = [(-20, 95, 6), (5, 105, 3)]
        return sum(
            size * np.array(call(spots[:, step], strike, 0.3, (end - step) * dt, rate, dividend))
            for size, strike, end in terms
            if step < end
        )

    cash, held = -legs(0)[0], 0
    for step in range(7):
        spot, target = spots[:, step], -legs(step)[1] if step < 6 else 0
        if step:
            cash = cash * np.exp(rate * dt) + held * spot * np.expm1(dividend * dt)
        cash = cash + 5 * np.maximum(spot - 105, 0) * (step == 3)
        cash, held = cash - (target - held) * spot - cost * abs(target - held) * spot, target
    expected = cash - 20 * np.maximum(spots[:, 6] - 95, 0)
    result = checked_outcome(th.Delta(), problem.frictions, Marker.of(problem)({"spot": spots}))
    assert np.asarray(result.pnl) == pytest.approx(expected, abs=2e-3)


def test_no_instrument_offers_free_money():
    problem = th.Problem(
        th.GBM(volatility=0.3, rate=0.2, dividend=0.05),
        th.Schedule(4, 4),
        [],
        hedges=[
            th.Spot(),
            th.Future(expiry=6, multiplier=50),
            th.CallHedge(110),
            th.PutHedge(90, 8),
        ],
    )
    paths = Sampler(problem.market, problem.schedule, 0).take(Stream.TRAIN, 100_000)
    earned = np.asarray(Marker.of(problem)(paths).gains, float).sum(axis=0)
    assert (abs(earned.mean(axis=1)) < 3.5 * earned.std(axis=1) / 100_000**0.5).all()


def test_delta_vega_with_the_same_option_replicates_it():
    market, book = th.GBM(volatility=0.2, rate=0.03), [th.Call(100, quantity=-1)]
    problem = th.Problem(market, th.Schedule(5), book, hedges=[th.Spot(), th.CallHedge(100)])
    marks = Marker.of(problem)(Sampler(market, problem.schedule, 0).block(Stream.TRAIN, 0))
    spread = {
        vega: checked_outcome(
            th.Rule.plain(problem).replace(vega=vega), problem.frictions, marks
        ).pnl.std()
        for vega in (0.0, 1.0)
    }
    assert spread[1.0] < 0.1 * spread[0.0]


def test_a_future_hedges_its_own_carry():
    """100 short three-month calls (x100) take 109 futures (x50), where zero carry gives 104."""
    problem = th.Problem(
        th.GBM(5000, rate=0.045, dividend=0.013, volatility=0.2),
        th.Schedule(1, 4),
        [th.Call(5000, quantity=-100, multiplier=100)],
        hedges=[th.Future(multiplier=50, lot=1)],
    )
    marks = Marker.of(problem)({"spot": np.full((1, 2), 5000.0)})
    assert positions(th.Delta(), problem.frictions, marks).item() == 109


def test_whalley_wilmott_stops_at_the_edge_of_its_band():
    problem = th.Problem(th.GBM(volatility=0.2), th.Schedule(2, 8), [th.Call(100, quantity=-1)])
    marks = Marker.of(problem)({"spot": np.array([[100.0, 100, 100]])})
    gamma = norm.pdf(0.05) / (100 * 0.2 * 0.5)
    edge = norm.cdf(0.05) - (1.5 * 0.001 * 100 * gamma**2 / 2) ** (1 / 3)
    held = positions(th.WhalleyWilmott(aversion=2, cost=0.001), problem.frictions, marks)
    assert held.ravel().tolist() == pytest.approx([edge, edge], abs=1e-5)


def test_a_policy_of_the_wrong_shape_is_named(tiny_spec):
    class Sideways(th.Policy):
        def decide(self, view):
            return view.delta.T

    with pytest.raises(th.InputError, match="Sideways should give positions of shape"):
        checked_outcome(Sideways(), tiny_spec.frictions, Marker.of(tiny_spec).blank(8))


@pytest.mark.parametrize("policy", [th.WhalleyWilmott(2.0, 0.001), th.Rule(0.02, 0.1, 0.05)])
def test_baselines_score_the_same_through_their_shared_program(tiny_spec, policy):
    sampler = Sampler(tiny_spec.market, tiny_spec.schedule, 0)
    setting = tiny_spec.frictions, Marker.of(tiny_spec)(sampler.block(Stream.STUDY, 0))
    shared, own = checked_outcome(policy, *setting), rollout(policy, *setting)[0]
    np.testing.assert_allclose(shared.pnl, own.pnl, atol=1e-5)
