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
"""Half the grid's width, in opening standard deviations of the log price."""
_CELL = 2 * _WIDTH / _POINTS
_RATIO = 1.05
_SPREADS = np.arange(-94, 30)
"""Powers of `_RATIO`: from a hundredth of the opening spread to four times it."""
_LARGEST = 1e30


class PayoffTable(eqx.Module):
    """The mean payoff and its derivatives, by the spread and the mean of the final log price."""

    values: Any
    """Shape (spreads, points, 4): the mean, then delta, gamma and gamma's slope, all in cash."""
    median: float
    spread: float

    @classmethod
    def of(cls, payoff: Callable[[Any], Any], opening: Conditions) -> Self:
        spread = opening.volatility * opening.years**0.5
        carry = (opening.rate - opening.dividend) * opening.years
        median, cell = opening.spot * np.exp(carry - spread**2 / 2), _CELL * spread
        offsets = (np.arange(_POINTS * _SAMPLES) + 0.5) / _SAMPLES - 0.5 - _POINTS / 2
        prices = median * np.exp(cell * offsets)
        with jax.enable_x64():
            payoffs = np.asarray(jax.jit(lambda spot: payoff(spot))(prices), dtype=np.float64)
        if not np.isfinite(payoffs).all():
            price = min(prices[~np.isfinite(payoffs)], key=lambda bad: abs(bad - median))
            raise SpecError("", f"the payoff is NaN or infinite at a final price of {price:.4g}")
        value = _smoothed(payoffs.reshape(_POINTS, _SAMPLES).mean(axis=1))
        first = np.gradient(value, cell, axis=1)
        gamma = np.pad(np.diff(value, 2), [(0, 0), (1, 1)], mode="edge") / cell**2 - first
        values = np.stack([value, first, gamma, np.gradient(gamma, cell, axis=1)], axis=-1)
        return cls(jnp.asarray(values.clip(-_LARGEST, _LARGEST)), float(median), float(spread))

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        mean = jnp.log(now.forward / self.median) - now.spread**2 / 2
        column = mean / (_CELL * self.spread) + _POINTS / 2
        row = jnp.log(now.spread / self.spread) / np.log(_RATIO) - _SPREADS[0]
        where = jnp.broadcast_arrays(row, column)

        def read(table: Any) -> Any:
            return jax.scipy.ndimage.map_coordinates(table, where, order=1, mode="nearest")

        value, delta, gamma, slope = now.discount * jax.vmap(read, in_axes=2)(self.values)
        variance_per_point = now.volatility * now.years
        return Greeks(
            value=value,
            delta=delta / now.spot,
            gamma=gamma / now.spot**2,
            vega=gamma * variance_per_point,
            vanna=slope * variance_per_point / now.spot,
        )


def _smoothed(cells: np.ndarray) -> np.ndarray:
    """A row for each spread. An FFT would bury the centre in the rounding of the far edge."""
    rows, source, done = [], cells, 1 / 12
    for variance in (_RATIO**_SPREADS / _CELL) ** 2:
        width = np.sqrt(variance - done)
        reach = int(8 * width) + 1
        density = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
        rows.append(np.convolve(np.pad(source, reach, "edge"), density / density.sum(), "valid"))
        # Once a cell is small beside the next increment, each row can start from the one before.
        if variance * (_RATIO**2 - 1) > 2:
            source, done = rows[-1], variance
    return np.stack(rows)
