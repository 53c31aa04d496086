"""Path-dependent legs where prices revert to a level, and may cross zero."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.premium import opening_exposure

SCHEDULE = th.Schedule(8, 16)
FAST = th.Vasicek(0.001, 0.03, level=0.003, mean_reversion=5, volatility=0.015)


def test_an_asians_mark_and_delta_are_the_gaussian_ones():
    """The mean of a Vasicek path is normal, so Bachelier's formula is exact."""
    problem = th.Problem(FAST, SCHEDULE, [th.Asian(0.002, quantity=-1)])
    kept = np.exp(-5 * np.arange(9) / 16)
    step_variance = 0.015**2 * (1 - kept[1] ** 2) / 10
    deviation = np.sqrt(step_variance * ((np.cumsum(kept[:8]) / 8) ** 2).sum())
    d = (0.003 - 0.002 * kept[1:].mean() - 0.002) / deviation
    chance, density, discount = norm.cdf(d), norm.pdf(d), np.exp(-0.03 / 2)
    value, delta = opening_exposure(problem, Marker.of(problem), "value", "delta")
    assert -value.item() == pytest.approx(discount * deviation * (d * chance + density), rel=0.01)
    assert -delta.item() == pytest.approx(discount * chance * kept[1:].mean(), rel=0.02)


class Distance(th.European):
    def payoff(self, spot):
        return jnp.abs(spot)


@pytest.mark.parametrize(
    ("market", "book"),
    [
        (FAST, [th.Lookback(0.003, quantity=-1, expiry=expiry) for expiry in (7, 8, 8)]),
        (FAST.replace(spot=-0.004), [Distance(quantity=-1)]),
        (
            th.CIR(0.03, level=0.036, mean_reversion=5, volatility=0.08),
            [th.Barrier(0.032, barrier=0.038, direction="up", knock="in", quantity=-1)],
        ),
    ],
    ids=["lookbacks", "own_payoff_below_zero", "barrier"],
)
def test_delta_cuts_the_risk_and_earns_the_mark(market, book):
    marker = Marker.of(th.Problem(market, SCHEDULE, book))
    marks = jax.device_get(marker(th.simulate(market, SCHEDULE, 8192)))
    unhedged = marks.book_pnl[-1]
    hedged = unhedged + (marks.delta[:-1] * marks.gains[1:]).sum(axis=(0, 1))
    assert hedged.std() < (0.75 if isinstance(book[0], Distance) else 0.5) * unhedged.std()
    assert abs(hedged.mean()) < 0.03 * unhedged.std()


def test_a_run_saved_before_marks_reverted_gives_its_positions():
    folder = Path(__file__).parent / "stored" / "vasicek-format-1"
    expected, run = json.loads((folder / "expected.json").read_text()), th.load(folder / "run")
    assert not run.spec.market.reverting_marks
    positions = run.positions(np.array(expected["paths"]))[..., 0]
    np.testing.assert_allclose(positions, expected["positions"], atol=2)  # of about 4,000
