"""Functions of the date and the spot alone, tabulated so that reading them costs the same
however long they took to compute."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_POINTS = 4096
_REACH = 8
"""Half the grid's width, in standard deviations of the log price at the horizon."""


class SpotGrid(NamedTuple):
    centre: float
    """The opening spot, which is one of the points."""
    spread: float
    values: Any = None
    """A tree of arrays, each of shape (dates, ..., points)."""

    @property
    def spots(self) -> np.ndarray:
        return self.centre * np.exp(self._cell * (np.arange(_POINTS) - _POINTS // 2))

    @property
    def _cell(self) -> Any:
        return 2 * _REACH * self.spread / _POINTS

    def read(self, step: Any, spot: Array) -> tuple[Array, Any]:
        """Whether every spot is on the grid, and the values between its points."""
        place = jnp.log(spot / self.centre) / self._cell
        share, index = place - jnp.floor(place), jnp.floor(place).astype(int) + _POINTS // 2

        def between(dated: Array) -> Array:
            low, high = (jnp.take(dated[step], index + n, axis=-1, mode="clip") for n in (0, 1))
            return low + share * (high - low)

        return (jnp.abs(place) < _POINTS // 2 - 1).all(), jax.tree.map(between, self.values)
