"""Derivatives of the error function, where XLA fuses them into a scan."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import tailhedge as th
from tailhedge.compute.arrays import erf, erfc
from tailhedge.hedging.marker import Marker
from tailhedge.valuation.black_scholes import normal_cdf


@pytest.mark.parametrize(
    ("function", "exact", "sign"), [(erf, special.erf, 1), (erfc, special.erfc, -1)]
)
def test_values_and_slopes_through_a_scan_on_thousands_of_paths(function, exact, sign):
    generator = np.random.default_rng(0)
    spots = (100 * np.exp(generator.normal(0, 0.05, (30, 20_000)))).astype(np.float32)
    years = np.arange(30, 0, -1, dtype=np.float32) / 252

    def distance(xp, spot, years):
        unit = 1 / (0.2 * xp.sqrt(years))
        return (-xp.log(spot / 110) * unit + np.log(0.93) * unit - 0.03 * years * unit) * 0.5**0.5

    def step(_, today):
        spot, years = today

        def with_delta(spot):
            value = lambda spot: function(distance(jnp, spot, years))  # noqa: E731
            return jax.jvp(value, (spot,), (jnp.ones_like(spot),))

        (value, delta), (_, gamma) = jax.jvp(with_delta, (spot,), (jnp.ones_like(spot),))
        return None, (value, delta, gamma)

    value, delta, gamma = jax.jit(lambda *xs: jax.lax.scan(step, None, xs)[1])(spots, years)
    spots, years = spots.astype(float), years.astype(float)[:, None]
    x, slope = distance(np, spots, years), -1 / (spots * 0.2 * np.sqrt(2 * years))
    first = sign * 2 / np.sqrt(np.pi) * np.exp(-x * x) * slope
    np.testing.assert_allclose(value, exact(x), rtol=2e-4, atol=2e-5)
    np.testing.assert_allclose(delta, first, rtol=2e-4, atol=1e-7)
    np.testing.assert_allclose(gamma, first * (-2 * x * slope - 1 / spots), rtol=2e-4, atol=2e-5)


class Corridor(th.Barrier):
    """The leading terms of an up-and-out call, in an order that XLA rounds in two ways."""

    def value(self, memory, now):
        unit = 1 / now.spread
        distance = -jnp.log(now.spot / self.barrier) * unit
        carry = now.rate * now.years * unit

        def below(level, tilt):
            end, drift = distance + jnp.log(level / self.barrier) * unit, carry + tilt * now.spread
            mirrored = jnp.exp(2 * drift * distance) * normal_cdf(end - 2 * distance - drift)
            return normal_cdf(end - drift) - mirrored

        shares, cash = (below(self.barrier, x) - below(self.strike, x) for x in (0.5, -0.5))
        return (1 - memory) * (now.forward * shares - self.strike * cash)


def test_the_greeks_of_a_formula_are_those_of_float64_on_every_path():
    leg = Corridor(100, barrier=110, direction="up", knock="out", quantity=1)
    problem = th.Problem(th.GBM(volatility=0.2, rate=0.03), th.Schedule(30), [leg])
    marker, spot = Marker.of(problem), th.simulate(problem.market, problem.schedule, 8192)["spot"]
    found = marker({"spot": spot}).delta
    with jax.enable_x64():
        expected = np.asarray(marker({"spot": spot.astype(float)}).delta)
    np.testing.assert_allclose(found, expected, atol=1e-4)
