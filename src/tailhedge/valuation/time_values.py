"""Fourier prices of vanillas on every date and in every state, read from one table."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.valuation.fourier import time_values

_FARTHEST = 8.0
"""In log moneyness."""
_MOST_VARIANCE = 100.0


class Axis(NamedTuple):
    """Nodes from `low` whose spacing is even within `scale` of it, and geometric beyond."""

    low: float
    scale: float
    spacing: float

    @classmethod
    def spanning(cls, low: float, high: float, scale: float, count: int) -> tuple[Self, np.ndarray]:
        spacing = float(np.log1p(max((high - low) / scale, 1e-3)) / (count - 1))
        return cls(low, scale, spacing), low + scale * np.expm1(spacing * np.arange(count))

    def stencil(self, value: Any, count: int) -> tuple[Any, list[Any]]:
        """The first of the four nearest nodes, and their weights in a cubic through them."""
        place = jnp.log(1 + jnp.maximum(value - self.low, 0) / self.scale) / self.spacing
        place = jnp.minimum(place, count - 1)
        first = jnp.clip(jnp.floor(place) - 1, 0, count - 4)
        return first.astype(int), cubic_weights(place - first)


def cubic_weights(place: Any) -> list[Any]:
    """The weights of the nodes 0, 1, 2 and 3 in the value at `place` of a cubic through them."""
    a, b, c, d = (place - node for node in range(4))
    return [-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6]


class TimeValueTable(eqx.Module):
    """`time_values` by years left, variance, side of the money and distance from it.

    The sides are apart because a time value has a kink at the money.
    """

    values: Any
    years: Axis
    variance: Axis | None
    distance: Axis

    @classmethod
    def of(
        cls,
        transform: Callable[[np.ndarray, Any, Any], np.ndarray],
        shortest: float,
        longest: float,
        usual_variance: float,
        stochastic: bool,
    ) -> Self:
        """`transform` takes u, years and a variance, which it ignores unless `stochastic`."""
        dates = 4 + round(6 * np.log(longest / shortest))
        years, times = Axis.spanning(shortest, longest, shortest, dates)
        variance, variances = Axis.spanning(0.0, _MOST_VARIANCE, usual_variance / 1000, 56)
        near = 0.1 * (usual_variance * shortest) ** 0.5
        # With no axis of variance there is room for the finer detail that jumps bring.
        distance, distances = Axis.spanning(0.0, _FARTHEST, near, 96 if stochastic else 256)
        states = times[:, None, None], variances[:, None] if stochastic else None
        values = time_values(
            lambda u: transform(u, *states),
            np.concatenate([-distances, distances]),
            fineness=2 if stochastic else 4,
        )
        values = values.reshape(dates, -1, 2, len(distances)).astype(np.float32)
        return cls(values, years, variance if stochastic else None, distance)

    def __call__(self, years: Array, variance: Array, log_moneyness: Array) -> Array:
        dates, variances, _, distances = self.values.shape
        first, weights = self.years.stencil(years, dates)
        nearest = jax.lax.dynamic_slice_in_dim(self.values, first, 4).reshape(4, -1)
        today = jnp.matmul(jnp.stack(weights), nearest, precision="highest")
        first, across = self.distance.stencil(abs(log_moneyness), distances)
        flat: tuple[Any, list[Any]] = 0, [1.0]
        row, down = self.variance.stencil(variance, variances) if self.variance else flat
        corner = (2 * row + (log_moneyness > 0)) * distances + first
        total = sum(
            a
            * b
            * today.at[corner + 2 * distances * i + j].get(mode="clip", wrap_negative_indices=False)
            for i, a in enumerate(down)
            for j, b in enumerate(across)
        )
        return jnp.maximum(total, 0)
