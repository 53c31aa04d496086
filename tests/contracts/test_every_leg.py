"""What every payoff must do, at the marker and through a run."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tailhedge as th

STEPS, EXPIRY = 14, 12
TERMS = {"quantity": -2.0, "multiplier": 3.0, "expiry": EXPIRY}


class Straddle(th.European):
    def payoff(self, spot):
        return jnp.abs(spot - 100)


def plus(x):
    return np.maximum(x, 0)


def average_strike(prices):
    return jnp.maximum(prices[:, -1] - prices.mean(axis=1), 0)


# Each leg, its payoff in NumPy, and the most of the unhedged risk that delta may leave.
LEGS = {
    "call": (th.Call(100, **TERMS), lambda p: plus(p[:, -1] - 100), 0.2),
    "put": (th.Put(100, **TERMS), lambda p: plus(100 - p[:, -1]), 0.2),
    "digital": (th.Digital(101, "put", **TERMS), lambda p: p[:, -1] < 101, 0.5),
    "one_touch": (
        th.OneTouch(barrier=96, direction="down", **TERMS),
        lambda p: p.min(axis=1) <= 96,
        0.5,
    ),
    "barrier": (
        th.Barrier(97, barrier=107, direction="up", knock="out", **TERMS),
        lambda p: plus(p[:, -1] - 97) * (p.max(axis=1) < 107),
        0.7,
    ),
    "knock_in": (
        th.Barrier(100, "put", barrier=95, direction="down", knock="in", **TERMS),
        lambda p: plus(100 - p[:, -1]) * (p.min(axis=1) <= 95),
        0.3,
    ),
    "lookback": (th.Lookback(102, **TERMS), lambda p: plus(p.max(axis=1) - 102), 0.35),
    "floating": (th.Lookback(option="put", **TERMS), lambda p: p.max(axis=1) - p[:, -1], 0.35),
    "asian": (th.Asian(100, start=3, **TERMS), lambda p: plus(p[:, 3:].mean(axis=1) - 100), 0.25),
    "geometric": (
        th.Asian(100, "put", "geometric", **TERMS),
        lambda p: plus(100 - np.exp(np.log(p[:, 1:]).mean(axis=1))),
        0.25,
    ),
    "forward_start": (
        th.ForwardStart(4, 0.99, **TERMS),
        lambda p: plus(p[:, -1] - 0.99 * p[:, 4]),
        0.25,
    ),
    # A variance swap has no delta to speak of.
    "variance_swap": (
        th.VarianceSwap(0.04, **TERMS),
        lambda p: 252 * (np.diff(np.log(p)) ** 2).mean(axis=1) - 0.04,
        1.001,
    ),
    "path_payoff": (
        th.PathPayoff(average_strike, **TERMS),
        lambda p: plus(p[:, -1] - p.mean(axis=1)),
        0.35,
    ),
    "formula": (
        th.PathPayoff(formula="min(max(prices[2:]) - min(prices[2:]), 8)", **TERMS),
        lambda p: np.minimum(np.ptp(p[:, 2:], axis=1), 8),
        0.75,
    ),
    "subclass": (Straddle(**TERMS), lambda p: abs(p[:, -1] - 100), 0.4),
}


@pytest.fixture(scope="module", params=LEGS)
def case(request, marker_of, lognormal):
    leg, payoff, share = LEGS[request.param]
    marker, prices = marker_of([leg], STEPS), lognormal(8192, STEPS).astype(np.float32)

    def mark(prices):
        return jax.device_get(marker({"spot": prices}))

    return {"leg": leg, "payoff": payoff, "share": share, "prices": prices, "mark": mark}


def test_every_type_is_covered():
    # A basket needs several assets, and test_basket.py holds it to the same terms.
    assert {leg.tag for leg, _, _ in LEGS.values()} >= th.Leg.members().keys() - {"basket"}


def test_pays_once_on_its_own_date(case):
    marks = case["mark"](case["prices"])
    paid = -6 * case["payoff"](case["prices"][:, : EXPIRY + 1].astype(float))
    premium = marks.book_pnl[EXPIRY] - marks.growth[EXPIRY] * paid
    assert np.ptp(premium) < 1e-4 * np.ptp(paid)
    assert (marks.book_pnl[EXPIRY:] == marks.book_pnl[EXPIRY]).all()
    assert not marks.delta[EXPIRY:].any()


def test_marks_ignore_the_future(case):
    other = case["prices"].copy()
    other[:, 6:] = other[::-1, 6:]
    before, after = case["mark"](case["prices"]), case["mark"](other)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[:6], b[:6]), before, after)
    assert (before.book_pnl[6] != after.book_pnl[6]).any()


def test_marks_are_finite_on_hostile_paths(case):
    prices = case["prices"].copy()
    near = [np.nextafter(np.float32(level), np.float32(100)) for level in (96, 107)]
    for row, level in enumerate([100, 101, 102, 96, 97, 107, *near, 200, 1e-2, 1e5]):
        prices[2 * row, 1:], prices[2 * row + 1, EXPIRY - 1 :] = level, level
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(case["mark"](prices)))


def test_delta_hedging_cuts_risk_and_earns_the_mark(case):
    marks = case["mark"](case["prices"])
    unhedged = marks.book_pnl[-1]
    hedged = unhedged + (marks.delta[:-1] * marks.gains[1:]).sum(axis=(0, 1))
    assert hedged.std() < case["share"] * unhedged.std()
    slack = 0.0 if case["leg"].exact else 0.015 * unhedged.std()
    assert abs(hedged.mean()) < 3.5 * hedged.std() / len(hedged) ** 0.5 + slack


def test_a_run_deals_at_the_mean_payoff_and_reloads(case, carry, lognormal, tmp_path):
    leg, keys = case["leg"], {"training": {"effort": "quick"}, "evaluation": {"paths": 8192}}
    run = th.run(th.Problem(carry, th.Schedule(STEPS), [leg]), policy=th.Delta(), **keys)
    owed = 6 * np.exp(-carry.rate * EXPIRY / 252) * case["payoff"](lognormal(400_000, EXPIRY))
    error = np.hypot(owed.std() / len(owed) ** 0.5, run.fit.premium.error)
    assert run.premium == pytest.approx(owed.mean(), abs=3.5 * error)
    delta = run.scores["delta"]
    assert abs(delta.mean) < 3.5 * delta.std / 8192**0.5

    # The saved spec is TOML, so it holds every leg but those that are the user's own code.
    in_python = isinstance(leg, Straddle) or getattr(leg, "function", None)
    loaded = th.load(run.save(tmp_path / "run"), **{"book": [leg]} if in_python else {})
    assert loaded.spec.book == (leg,)
    np.testing.assert_array_equal(loaded.positions(case["prices"]), run.positions(case["prices"]))
    if in_python:
        with pytest.raises(th.InputError, match=r"book\.0\..*tailhedge\.load"):
            th.load(tmp_path / "run")
