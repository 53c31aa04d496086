"""Many barriers read from a grid, at a cost that hardly grows with their number."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.hedging.holding import Exposure, Holding
from tailhedge.hedging.stacks import Stack, pick
from tailhedge.hedging.today import Today
from tailhedge.valuation.spot_grid import FEWEST_PATHS, SpotGrid

_FEWEST_LEGS = 16
_MOST_BYTES = 2**29
_GREEKS = len(Exposure._fields) - 1
_NODES = 6
"""Of the polynomial that is read between points. Its error is then about that of float32."""


class BarrierStack(Stack):
    """Barriers or one-touches, where marks depend on the spot alone. It remembers its extremes.

    With the legs in order of up barriers and then down barriers, each rising, those that a path has
    not touched are neighbours. So two running sums over the legs give the whole stack's exposure.
    """

    grid: SpotGrid
    ups: Any
    downs: Any
    """The barriers in that order, with infinities for those of the other direction."""
    sums: list[Array]
    """For each greek, by date, leg and point: what being untouched adds to the legs before it.
    A last row is that of all the legs once touched."""

    def first_memory(self, today: Today, steps: int) -> tuple[Array, Array]:
        return today.state["spot"], today.state["spot"]

    def remember(self, memory: Any, today: Today) -> tuple[Array, Array]:
        high, low = memory
        return jnp.maximum(high, today.state["spot"]), jnp.minimum(low, today.state["spot"])

    def add_to(self, total: Exposure, memory: Any, today: Today, valued: Any = False) -> Exposure:
        if len(today.state["spot"]) < FEWEST_PATHS:
            return super().add_to(total, memory, today)
        first = jnp.searchsorted(self.ups, memory[0], side="right")
        end = jnp.searchsorted(self.downs, memory[1], side="left")
        on_grid, nodes = self.grid.stencil(today.state["spot"], _NODES)

        def with_stack(others: Array, sums: Array) -> Array:
            def at(row: Any, point: Array) -> Array:
                return sums.at[today.step, row, point].get(mode="clip", wrap_negative_indices=False)

            read = sum(w * (at(end, x) - at(first, x) + at(self.size + 1, x)) for x, w in nodes)
            return others + jnp.where(on_grid, read, 0)

        total = Exposure(total.paid, *map(with_stack, total[1:], self.sums, strict=False))
        return super().add_to(total, memory, today, on_grid)

    def _leg(self, memory: Any, index: Array) -> tuple[Holding, Any]:
        holding = pick(self.holdings, index)
        extreme = jnp.where(holding.leg.direction > 0, memory[0], memory[1])
        return holding, holding.leg.touches(extreme).astype(extreme.dtype)


def tabulated(stack: Stack, grid: SpotGrid, dates: Today) -> Stack:
    """The stack on a grid, if that repays making it and fits in memory."""
    # A cell is a sixth of one step's deviation, the finest scale on which a mark changes.
    grid = grid._replace(points=96 * math.ceil((len(dates.step) - 1) ** 0.5))
    size = 4 * _GREEKS * len(dates.step) * (stack.size + 2) * grid.points
    if stack.size < _FEWEST_LEGS or size > _MOST_BYTES:
        return stack
    leg: Any = stack.holdings.leg
    order = np.lexsort((leg.barrier, -leg.direction))
    up, barrier = leg.direction[order] > 0, leg.barrier[order]
    sums = _sums(stack.holdings, order, dates._replace(state={"spot": grid.spots}))
    levels = np.where(up, barrier, np.inf), np.where(up, -np.inf, barrier)
    return BarrierStack(stack.holdings, grid, *levels, sums)


@compiled
def _sums(holdings: Holding, order: Any, dates: Today) -> list[Array]:
    def on(step: Array) -> list[Array]:
        def add(sums: Any, index: Array) -> tuple[Any, list[Array]]:
            both_ways = jnp.array([[0.0], [1.0]])
            own = pick(holdings, index).exposure(both_ways, dates._replace(step=step))
            return list(map(jnp.add, sums, own[1:], strict=False)), [x[0] - x[1] for x in sums]

        start = [jnp.zeros((2, len(dates.state["spot"])))] * _GREEKS
        totals, rows = jax.lax.scan(add, start, order)
        return [jnp.vstack([x, y[0] - y[1], y[1]]) for x, y in zip(rows, totals, strict=True)]

    return jax.lax.map(on, dates.step)
