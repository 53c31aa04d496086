"""A book ready to mark: all its legs' values, payments and greeks on one date."""

from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled, is_users
from tailhedge.contracts.european import European
from tailhedge.hedging.holding import Exposure, Holding, holding_of
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import Today, opening_state
from tailhedge.markets.base import State
from tailhedge.spec.part import under
from tailhedge.valuation.spot_grid import SpotGrid

MAX_PATH_FEATURES = 16
# A grid repays making it from this many legs and paths, and is fine enough up to these steps.
_GRID_LEGS, _GRID_PATHS, _GRID_STEPS = 32, 256, 512


class Book(eqx.Module):
    """Legs of one type are stacked and looped, so a large book compiles as fast as a small one."""

    singles: tuple[Holding, ...]
    stacks: tuple[Holding, ...]
    grid: SpotGrid | None = None
    """The exposure of the European stacks, where they are many and the spot is the whole state."""

    @classmethod
    def of(cls, problem: Problem, sample: Callable[[int], State]) -> Self:
        """`sample` gives that many risk-neutral paths, with dates first and paths last."""
        groups: dict[Any, list[Holding]] = {}
        first = opening_state(problem.market, problem.schedule)
        for index, (leg, expiry) in enumerate(zip(problem.book, problem.expiries, strict=True)):
            with under(f"book.{index}"):
                holding = holding_of(leg, expiry, problem, first, sample)
            groups.setdefault(_likeness(holding) or index, []).append(holding)
        singles = [holding for group in groups.values() if len(group) < 3 for holding in group]
        large = (group for group in groups.values() if len(group) >= 3)
        stacks = [jax.tree.map(_stack, *sorted(group, key=lambda h: -h.expiry)) for group in large]
        return cls(tuple(singles), tuple(stacks), _grid(stacks, problem, first))

    def first_memory(self, today: Today, steps: int) -> Any:
        def first(holding: Holding) -> Any:
            return holding.first_memory(today, steps)

        return [first(h) for h in self.singles], [eqx.filter_vmap(first)(s) for s in self.stacks]

    def mark(self, memory: Any, today: Today) -> tuple[Any, Exposure, Array]:
        """The next memory, the book's exposure, and rows of path state."""
        spots = jnp.zeros_like(jnp.atleast_2d(today.state["spot"]))
        total, rows = Exposure(spots[0], spots[0], *[spots] * 5), [spots[:0]]
        singles, stacks = [], []
        for holding, before in zip(self.singles, memory[0], strict=True):
            after, exposure = holding.mark(before, today)
            total = jax.tree.map(jnp.add, total, exposure)
            singles.append(after)
            rows += [row[None] for row in holding.features(after, today)]
        on_grid: Any = False
        if self.grid is not None and spots.shape[1] >= _GRID_PATHS:
            on_grid, read = self.grid.read(today.step, today.state["spot"])
            # The last mark is part of the final P&L, so it is never interpolated.
            on_grid &= today.step < len(self.grid.values.value) - 1
            total = jax.tree.map(lambda x, y: x + jnp.where(on_grid, y, 0), total, read)
        for stack, before in zip(self.stacks, memory[1], strict=True):
            paying_only = on_grid & isinstance(stack.leg, European)
            after, total = _mark_stack(stack, before, today, total, paying_only)
            stacks.append(after)
            seen = _pick((stack, after), slice(MAX_PATH_FEATURES))
            rows += eqx.filter_vmap(lambda one, kept: one.features(kept, today))(*seen)
        return (singles, stacks), total, jnp.concatenate(rows)[:MAX_PATH_FEATURES]


def _mark_stack(
    stack: Holding, memory: Any, today: Today, total: Exposure, paying_only: Any
) -> tuple[Any, Exposure]:
    """A stack is ordered by falling expiry, so the loop stops before the legs that have paid."""

    def add(index: Array, state: tuple[Any, Exposure]) -> tuple[Any, Exposure]:
        memory, total = state
        holding, before = _pick((stack, memory), index)
        after, exposure = holding.mark(before, today)
        memory = jax.tree.map(lambda stacked, one: stacked.at[index].set(one), memory, after)
        return memory, jax.tree.map(jnp.add, total, exposure)

    first = jnp.where(paying_only, jnp.sum(stack.expiry > today.step), 0)
    return jax.lax.fori_loop(first, jnp.sum(stack.expiry >= today.step), add, (memory, total))


def _grid(stacks: list[Holding], problem: Problem, first: State) -> SpotGrid | None:
    market, schedule = problem.market, problem.schedule
    european = tuple(stack for stack in stacks if isinstance(stack.leg, European))
    many = sum(np.size(stack.expiry) for stack in european) >= _GRID_LEGS
    spot_alone = market.series == ("spot",) and market.assets == 1 and market.positive
    if not (many and spot_alone and schedule.steps <= _GRID_STEPS):
        return None
    now = Today(market, schedule.dt, 0, first).conditions(np.ones(1), schedule.steps)
    grid = SpotGrid(first["spot"].item(), np.ravel(now.spread).item())
    today = Today(market, schedule.dt, np.arange(schedule.steps + 1), {"spot": grid.spots})
    return grid._replace(values=_on_every_date(Book((), european), today))


@compiled
def _on_every_date(book: Book, dates: Today) -> Exposure:
    """Less the payments, which are always worked out on the path itself."""

    def mark(step: Array) -> Exposure:
        today = dates._replace(step=step)
        exposure = book.mark(book.first_memory(today, len(dates.step) - 1), today)[1]
        return exposure._replace(paid=jnp.zeros_like(exposure.paid))

    return jax.lax.map(mark, dates.step)


def _pick(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x)[index] if eqx.is_array(x) else x, stacked)


def _likeness(holding: Holding) -> Any:
    """Equal for holdings that can be stacked; None for a user's class, which never is."""
    leaves, structure = jax.tree.flatten(holding, is_leaf=is_users)
    if any(map(is_users, leaves)):
        return None
    return structure, tuple(np.shape(leaf) if _is_number(leaf) else leaf for leaf in leaves)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, float) or eqx.is_array(leaf)


def _stack(*leaves: Any) -> Any:
    return np.stack(leaves) if _is_number(leaves[0]) else leaves[0]
