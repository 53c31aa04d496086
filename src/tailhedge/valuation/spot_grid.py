"""Functions of the date and the spot alone, tabulated so that reading them costs the same
however long they took to compute."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

FEWEST_PATHS = 256
"""For which a grid is read."""
_REACH = 8
"""Half the grid's width, in standard deviations of the log price at the horizon."""


class SpotGrid(NamedTuple):
    centre: float
    """The opening spot, which is one of the points."""
    spread: float
    points: int = 4096
    values: Any = None
    """A tree of arrays, each of shape (dates, ..., points)."""

    @property
    def spots(self) -> np.ndarray:
        return self.centre * np.exp(self._cell * (np.arange(self.points) - self.points // 2))

    @property
    def _cell(self) -> Any:
        return 2 * _REACH * self.spread / self.points

    def stencil(self, spot: Array, count: int) -> tuple[Array, list[tuple[Array, Any]]]:
        """Whether every spot is on the grid, and its nearest points with their Lagrange weights."""
        place = jnp.log(spot / self.centre) / self._cell
        share, index = place - jnp.floor(place), jnp.floor(place).astype(int) + self.points // 2
        nodes = range(1 - count // 2, 1 + count // 2)
        weights = [math.prod((share - j) / (i - j) for j in nodes if j != i) for i in nodes]
        on_grid = (jnp.abs(place) < (self.points - count) // 2).all()
        return on_grid, [(index + i, weight) for i, weight in zip(nodes, weights, strict=True)]

    def read(self, step: Any, spot: Array) -> tuple[Array, Any]:
        """Whether every spot is on the grid, and `values` on a line between its points."""
        on_grid, ((below, _), (above, share)) = self.stencil(spot, 2)

        def between(dated: Array) -> Array:
            low, high = (jnp.take(dated[step], x, axis=-1, mode="clip") for x in (below, above))
            return low + share * (high - low)

        return on_grid, jax.tree.map(between, self.values)
