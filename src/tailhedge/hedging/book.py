"""A book ready to mark: all its legs' values, payments and greeks on one date."""

from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.contracts.barriers import Knocked
from tailhedge.contracts.european import European
from tailhedge.hedging.barrier_stack import tabulated
from tailhedge.hedging.holding import Exposure, Holding
from tailhedge.hedging.preparation import holding_of
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.stacks import Stack, likeness
from tailhedge.hedging.today import Today
from tailhedge.markets.base import State
from tailhedge.spec.part import under
from tailhedge.valuation.spot_grid import FEWEST_PATHS, SpotGrid

MAX_PATH_FEATURES = 16
# A grid repays making it from this many legs, and is fine enough up to these steps.
_GRID_LEGS, _GRID_STEPS = 32, 512


class Book(eqx.Module):
    singles: tuple[Holding, ...]
    stacks: tuple[Stack, ...]
    grid: SpotGrid | None = None
    """The exposure of the European stacks, where they are many and the spot is the whole state."""

    @classmethod
    def of(cls, problem: Problem, first: Today, sample: Callable[[int], State]) -> Self:
        """`sample` gives that many risk-neutral paths, with dates first and paths last."""
        groups: dict[Any, list[Holding]] = {}
        market, steps = problem.market, problem.schedule.steps
        expiries = problem.expiries
        for index in problem.marking_order:
            with under(f"book.{index}"):
                holding = holding_of(problem.book[index], expiries[index], problem, first, sample)
            groups.setdefault(likeness(holding) or index, []).append(holding)
        singles = tuple(one for group in groups.values() if len(group) < 3 for one in group)
        stacks = tuple(Stack.of(group) for group in groups.values() if len(group) >= 3)
        spot_alone = market.series == ("spot",) and market.assets == 1 and market.positive
        book = cls(singles, stacks)
        return book._with_grids(problem, first) if spot_alone and steps <= _GRID_STEPS else book

    def _with_grids(self, problem: Problem, first: Today) -> Self:
        market, schedule, stacks = problem.market, problem.schedule, self.stacks
        now = first.conditions(0, schedule.steps)
        grid = SpotGrid(first.state["spot"].item(), np.ravel(now.spread).item())
        dates = Today(market, schedule.dt, np.arange(schedule.steps + 1), {"spot": grid.spots})
        # The barriers' grid needs one volatility at all prices, and is too large to keep for each
        # scenario of a spec's ranges.
        if not np.ndim(now.volatility) and not getattr(problem, "ranges", None):
            stacks = tuple(tabulated(s, grid, dates) if _holds(s, Knocked) else s for s in stacks)
        european = tuple(stack for stack in stacks if _holds(stack, European))
        if sum(stack.size for stack in european) < _GRID_LEGS:
            return type(self)(self.singles, stacks)
        values = _on_every_date(Book((), european), dates)
        return type(self)(self.singles, stacks, grid._replace(values=values))

    @property
    def _parts(self) -> tuple[Holding | Stack, ...]:
        return *self.singles, *self.stacks

    def first_memory(self, today: Today, steps: int) -> Any:
        return [part.first_memory(today, steps) for part in self._parts]

    def mark(self, memory: Any, today: Today) -> tuple[Any, Exposure, Array]:
        """The next memory, the book's exposure, and rows of path state."""
        spots = jnp.zeros_like(jnp.atleast_2d(today.state["spot"]))
        total, rows = Exposure(spots[0], spots[0], *[spots] * 5), [spots[:0]]
        parts = zip(self._parts, memory, strict=True)
        memory = [part.remember(kept, today) for part, kept in parts]
        for holding, kept in zip(self.singles, memory, strict=False):
            total = holding.add_to(total, kept, today)
            rows += [row[None] for row in holding.features(kept, today)]
        on_grid: Any = False
        if self.grid is not None and spots.shape[1] >= FEWEST_PATHS:
            on_grid, read = self.grid.read(today.step, today.state["spot"])
            # The last mark is part of the final P&L, so it is never interpolated.
            on_grid &= today.step < len(self.grid.values.value) - 1
            total = jax.tree.map(lambda x, y: x + jnp.where(on_grid, y, 0), total, read)
        for stack, kept in zip(self.stacks, memory[len(self.singles) :], strict=True):
            total = stack.add_to(total, kept, today, on_grid & _holds(stack, European))
            rows += stack.features(kept, today, MAX_PATH_FEATURES)
        return memory, total, jnp.concatenate(rows)[:MAX_PATH_FEATURES]


def _holds(stack: Stack, kind: type) -> bool:
    return isinstance(stack.holdings.leg, kind)


@compiled
def _on_every_date(book: Book, dates: Today) -> Exposure:
    """Less the payments, which are always worked out on the path itself."""

    def mark(step: Array) -> Exposure:
        today = dates._replace(step=step)
        exposure = book.mark(book.first_memory(today, len(dates.step) - 1), today)[1]
        return exposure._replace(paid=jnp.zeros_like(exposure.paid))

    return jax.lax.map(mark, dates.step)
