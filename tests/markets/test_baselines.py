"""Delta and delta-vega are hedges that a desk would recognise, in every market."""

from importlib.resources import files

import numpy as np
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.hedging.marker import Marker

FAMILIES = ["garch", "heston", "jumps", "local-volatility", "multi-asset", "rates", "rough"]


@pytest.mark.parametrize("name", FAMILIES)
def test_each_example_is_a_spec_that_survives_saving(name):
    spec = th.load_spec(files("tailhedge") / "examples" / f"{name}.toml").resolved()
    assert th.Spec.from_table(spec.to_table()) == spec


def test_delta_under_vasicek_is_bacheliers_on_both_sides_of_zero():
    market = th.Vasicek(0.001, 0.03, level=0, mean_reversion=2, volatility=0.01)
    book = [th.Call(0.002, quantity=-1), th.Digital(0.004, quantity=-0.001)]
    hedges = [th.Future(), th.CallHedge(0.002)]
    spots = np.linspace(-0.01, 0.01, 9)
    marker = Marker.of(th.Problem(market, th.Schedule(2, 4), book, hedges=hedges))
    marks = marker({"spot": np.tile(spots[:, None], 3)}).on(1)
    deviation = 0.01 * (-np.expm1(-1) / 4) ** 0.5
    near, far = ((spots * np.exp(-0.5) - strike) / deviation for strike in (0.002, 0.004))
    delta = np.exp(-0.03 / 4) * (norm.cdf(near) + 0.001 * norm.pdf(far) / deviation)
    assert marks.delta[0] == pytest.approx(delta, abs=0.015)
    price = np.exp(-0.03 / 4) * deviation * (near * norm.cdf(near) + norm.pdf(near))
    assert marks.prices[1] == pytest.approx(price, abs=1e-8)


def test_a_variance_swap_takes_the_vega_of_an_option():
    market = th.GBM(rate=0.04, volatility=0.25)
    hedges = [th.Spot(), th.VarianceSwapHedge(multiplier=100)]
    marker = Marker.of(
        th.Problem(market, th.Schedule(2, 4), [th.Put(95, quantity=-1)], hedges=hedges)
    )
    marks = marker(th.simulate(market, th.Schedule(2, 4), 1, variance_swap=True)).on(0)
    d1 = (np.log(100 / 95) + 0.02) / (0.25 * 0.5**0.5) + 0.25 * 0.5**0.5 / 2
    swap_vega = 100 * np.exp(-0.02) * 2 * 0.25 * 0.5
    expected = [0, 100 * norm.pdf(d1) * 0.5**0.5 / swap_vega]
    assert marks.vega_hedge.ravel() == pytest.approx(expected, rel=1e-4)
