"""Black-Scholes values of any payoff of the final price, read from a table."""

from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.errors import SpecError
from tailhedge.valuation.greeks import Conditions, Greeks

_POINTS = 4096
_SAMPLES = 64
"""Payoffs averaged per grid cell, so that a jump between two points is placed exactly."""
_WIDTH = 16
"""Half the grid's width, in standard deviations of the log price."""
_RATIO = 1.05
_SPREADS = np.arange(-94, 15)
"""Powers of `_RATIO`: from a hundredth of the opening spread to twice it."""


class PayoffTable(eqx.Module):
    """The payoff smoothed by normal laws of many widths, and three derivatives by log price."""

    values: Any
    """Shape (4, spreads, points)."""
    centre: float
    spread: float

    @classmethod
    def of(cls, payoff: Callable[[Any], Any], opening: Conditions) -> Self:
        from scipy.signal import fftconvolve

        spread = opening.volatility * opening.years**0.5
        centre = np.log(opening.spot) + (opening.rate - opening.dividend) * opening.years
        cell = 2 * _WIDTH * spread / _POINTS
        offsets = (np.arange(_POINTS * _SAMPLES) + 0.5) / _SAMPLES - 0.5 - _POINTS / 2
        with jax.enable_x64():
            payoffs = np.asarray(payoff(jnp.exp(centre + cell * offsets)), dtype=np.float64)
        if payoffs.shape != offsets.shape or not np.isfinite(payoffs).all():
            raise SpecError("book", "a payoff should give one finite number for each final price")
        cells = payoffs.reshape(_POINTS, _SAMPLES).mean(axis=1)
        rows = []
        for width in spread * _RATIO**_SPREADS:
            reach = int(7 * width / cell) + 1
            z = np.arange(-reach, reach + 1) * cell / width
            density = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
            hermite = np.stack(
                [z**0, -z / width, (z * z - 1) / width**2, (3 - z * z) * z / width**3]
            )
            padded = np.pad(cells, reach, mode="edge")[None]
            rows.append(fftconvolve(padded, density * hermite, mode="valid", axes=1))
        return cls(jnp.asarray(np.stack(rows, axis=1)), float(centre), float(spread))

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        mean = jnp.log(now.forward) - now.spread**2 / 2
        column = ((mean - self.centre) / (2 * _WIDTH * self.spread) + 0.5) * _POINTS
        row = jnp.log(now.spread / self.spread) / np.log(_RATIO) - _SPREADS[0]
        where = jnp.broadcast_arrays(row, column)
        value, first, second, third = (
            now.discount * jax.scipy.ndimage.map_coordinates(table, where, order=1, mode="nearest")
            for table in self.values
        )
        variance_per_point = now.volatility * now.years
        return Greeks(
            value=value,
            delta=first / now.spot,
            gamma=(second - first) / now.spot**2,
            vega=(second - first) * variance_per_point,
            vanna=(third - second) * variance_per_point / now.spot,
        )
