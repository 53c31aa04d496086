import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import tailhedge as th


@pytest.fixture(scope="module")
def watched(small_run):
    return th.trace(small_run.fit)


def black_scholes(spot, step):
    spread = 0.2 * np.sqrt((12 - step) / 252)
    d1 = np.log(spot / 100) / spread + spread / 2
    return norm.cdf(d1), norm.pdf(d1) / (spot * spread)


@pytest.mark.parametrize("step", [0, 6, 11])
@pytest.mark.parametrize(("cost", "aversion"), [(0.001, 1.0), (0.0001, 50.0), (0.01, 0.1)])
def test_it_recovers_whalley_and_wilmotts_band(watched, step, cost, aversion):
    spot = 100 * np.exp(np.linspace(-2, 2, 61) * 0.2 * np.sqrt((12 - step) / 252))
    band = th.no_trade_band(watched, step, spot, policy=th.WhalleyWilmott(aversion, cost))
    delta, gamma = black_scholes(spot, step)
    half_width = np.cbrt(1.5 * cost * spot * gamma**2 / aversion)
    assert delta - band.low[0] == pytest.approx(half_width, rel=0.01)
    assert band.high[0] - delta == pytest.approx(half_width, rel=0.01)


class Compiled(th.Policy):
    inner: th.Policy

    def decide(self, view):
        return self.inner.decide(view)


def test_numpy_and_compiled_studies_of_one_policy_agree(watched):
    other = th.trace(watched.fit, Compiled(watched.policy))
    np.testing.assert_allclose(other.after, watched.after, atol=1e-4)
    ours, theirs = th.no_trade_band(watched), th.no_trade_band(other)
    np.testing.assert_allclose([ours.low, ours.high], [theirs.low, theirs.high], atol=1e-4)


def test_it_finds_none_for_delta(watched):
    band = th.no_trade_band(watched, policy=th.Delta())
    assert band.width.max() < 1e-5
    assert band.low[0] == pytest.approx(black_scholes(band.spot, 6)[0], abs=1e-4)


def test_a_policy_that_never_trades_has_no_edges(watched):
    band = th.no_trade_band(watched, policy=watched.fit.strategies["none"])
    assert np.isneginf(band.low).all() and np.isposinf(band.high).all()
    assert np.isposinf(band.width).all()


def test_a_policy_that_jumps_to_the_centre_is_read_exactly(watched):
    band = th.no_trade_band(watched, policy=th.Rule(band=0.07, landing=0.0))
    assert band.high - band.delta == pytest.approx(0.07, abs=1e-4)


class Sluggish(th.Policy):
    """Like the classic network, it never stops exactly."""

    def decide(self, view):
        return view.position + 0.25 * (view.delta + 0.1 * view.pnl - view.position)


def test_a_smooth_policy_has_a_band_of_small_trades_that_moves_with_pnl(watched):
    pnl = np.linspace(-1, 1, 61)
    band = th.no_trade_band(watched, spot=100, pnl=pnl, policy=Sluggish())
    # A trade of one tolerance starts four from the target and lands three from it.
    assert band.width == pytest.approx(6 * 0.01 * watched.units[0], rel=1e-3)
    assert ((band.low + band.high) / 2 - band.delta)[0] == pytest.approx(0.1 * pnl, abs=1e-4)


class Widening(th.Policy):
    def first_memory(self, marks):
        return jnp.zeros(marks.paths)

    def act(self, view, memory):
        return jnp.clip(view.position, view.delta - memory, view.delta + memory), memory + 0.01


def test_a_policy_with_memory_is_probed_with_what_it_has_seen(watched):
    assert th.no_trade_band(watched, 5, policy=Widening()).width == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize("bad", [{"step": 12}, {"spot": -1}, {"pnl": np.nan}, {"spot": []}])
def test_impossible_states_are_refused(watched, bad):
    with pytest.raises(th.InputError, match=next(iter(bad))):
        th.no_trade_band(watched, **bad)
