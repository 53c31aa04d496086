"""A book ready to mark: its value, payments and greeks on one date."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.compute.jit import compiled, is_users
from tailhedge.compute.streams import Stream
from tailhedge.contracts.european import European, Struck
from tailhedge.contracts.legs import SIGNS, Leg, Setting, Valuer
from tailhedge.contracts.regressed import Regressed
from tailhedge.contracts.tracing import check_traceable
from tailhedge.errors import SpecError
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets.base import Market, State, column
from tailhedge.schedule import Schedule
from tailhedge.spec.part import is_builtin, under
from tailhedge.valuation.greeks import Conditions
from tailhedge.valuation.spot_grid import SpotGrid

MAX_PATH_FEATURES = 16
# A grid repays making it from this many legs and paths, and is fine enough up to these steps.
_GRID_LEGS, _GRID_PATHS, _GRID_STEPS = 32, 256, 512
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Exposure(NamedTuple):
    """In today's money. `paid` and `value` have shape (paths,); the rest, (assets, paths)."""

    paid: Any
    value: Any
    delta: Any
    gamma: Any
    vega: Any
    gamma_shape: Any
    vanna_shape: Any


class Today(NamedTuple):
    market: Market
    dt: Any
    step: Any
    state: State

    def volatility(self, years: Any) -> Any:
        """Of each asset, for an option with `years` left."""
        clock = {"time": self.step * self.dt, "dt": self.dt}
        return self.market.marking_volatility({**self.state, **clock}, years)

    def conditions(self, weights: Any, expiry: Any) -> Conditions:
        """Of a contract on one asset, given by its number, or on a weighted sum of them.

        A sum is taken to be lognormal.
        """
        # An expired contract is valued a step from expiry and masked, which keeps NaN out.
        xp = self.state["spot"].__array_namespace__()
        years, spot = xp.maximum(expiry - self.step, 1) * self.dt, self.state["spot"]
        volatility, dividend = self.volatility(years), column(self.market.dividend)
        if self.market.assets > 1 and not np.ndim(weights):
            asset = xp.asarray(weights).astype(int)
            spot, volatility, dividend = (
                xp.asarray(x)[asset] if np.ndim(x) == 2 else x for x in (spot, volatility, dividend)
            )
        elif self.market.assets > 1:
            parts = weights[:, None] * spot
            spot, risks = parts.sum(axis=0), parts * volatility
            dividend = (parts * dividend).sum(axis=0) / spot if np.ndim(dividend) else dividend
            pairs = xp.asarray(self.market.correlations())[:, :, None] * risks * risks[:, None]
            volatility = xp.sqrt(xp.maximum(pairs.sum(axis=(0, 1)) / spot**2, 1e-8))
        rates = self.market.rate, dividend
        return Conditions(spot, volatility, years, *rates, self.step, self.dt)

    def volatility_slopes(self, weights: Any, now: Conditions) -> tuple[Any, Any]:
        """How the weighted sum's volatility moves with each asset's price, and its volatility."""
        spots, own = self.state["spot"], self.volatility(now.years)
        shares = weights[:, None] / now.spot
        risks = shares * spots * own
        correlation = (self.market.correlations()[:, :, None] * risks).sum(axis=1) / now.volatility
        return shares * (own * correlation - now.volatility), shares * spots * correlation

    def markable(self, now: Conditions, european: bool, struck: bool = False) -> Conditions:
        """Black-Scholes proxies need a price above zero."""
        if self.market.positive:
            return now
        if european:
            # This price and yield give a reverting market's forward, and its slope too.
            income = self.market.income()
            shift = self.market.anchor(now.years) * jnp.exp((income - now.rate) * now.years)
            now = now._replace(spot=now.spot + shift, dividend=income)
            now = self.market.displaced(now) if struck else now
        return now._replace(spot=jnp.maximum(now.spot, 1e-3 * abs(self.market.spot)))


class Holding(eqx.Module):
    """One leg, or a stack of legs of one type."""

    leg: Leg
    valuer: Valuer
    expiry: float
    weights: Any
    """The units of each asset in its underlying, or the number of its only asset."""

    def first_memory(self, today: Today, steps: int) -> Any:
        return self.leg.first_memory(today.conditions(self.weights, self.expiry).spot, steps)

    def mark(self, memory: Any, today: Today) -> tuple[Any, Exposure]:
        xp = namespace(today.state)
        now = today.conditions(self.weights, self.expiry)
        memory = self.leg.remember(memory, now)
        size, alive = self.leg.quantity * self.leg.multiplier, today.step < self.expiry
        paid = xp.where(today.step == self.expiry, size * self.leg.settle(memory, now), 0)
        now = today.markable(now, self.leg.exact, isinstance(self.valuer, Struck))
        greeks = self.valuer.greeks(memory, now)

        def held(values: Any) -> Array:
            return xp.where(alive, size * values, xp.zeros_like(now.spot))

        assets, vega = today.market.assets, held(greeks.vega)
        if assets > 1 and np.ndim(self.weights):
            weights = self.weights[:, None]
            by_spot, by_volatility = today.volatility_slopes(self.weights, now)
            delta, vega = weights * held(greeks.delta) + by_spot * vega, by_volatility * vega
        else:
            weights = (
                np.ones((1, 1))
                if assets == 1
                else 1.0 * (np.arange(assets)[:, None] == self.weights)
            )
            delta, vega = weights * held(greeks.delta), weights * vega
        exposure = Exposure(
            paid=paid,
            value=held(greeks.value),
            delta=delta,
            gamma=weights**2 * held(greeks.gamma),
            vega=vega,
            gamma_shape=weights * held(greeks.gamma * now.spot * now.spread * _ROOT_TWO_PI),
            vanna_shape=weights * held(greeks.vanna * now.volatility),
        )
        return memory, exposure

    def features(self, memory: Any, today: Today) -> list[Array]:
        now = today.markable(today.conditions(self.weights, self.expiry), self.leg.exact)
        xp, alive = namespace(today.state), today.step < self.expiry
        return [xp.where(alive, row, 0 * now.spot) for row in self.leg.features(memory, now)]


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
                holding = _holding(leg, expiry, problem, first, sample)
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


def opening_state(market: Market, schedule: Schedule) -> State:
    """The first date, as one path."""
    state = market.opening()
    if not is_builtin(market):
        # A user's market need not declare where its paths start.
        paths = Sampler(market, schedule, seed=0).block(Stream.VALUATION, 0)
        state = {name: series[0, 0] for name, series in paths.items()}
    return {name: np.asarray(value, float)[..., None] for name, value in state.items()}


def _holding(
    leg: Leg, expiry: int, problem: Problem, first: State, sample: Callable[[int], State]
) -> Holding:
    market, dt = problem.market, problem.schedule.dt
    weights: Any = leg.underlying(market.assets)
    if np.count_nonzero(weights) == weights.sum() == 1:
        weights = int(weights.argmax())  # which spares it the correlations of every pair
    if leg.needs_positive and not market.positive:
        raise SpecError(
            "type", f"this payoff needs prices above zero, which market.model = '{market.tag}' "
            "does not keep to",
        )  # fmt: skip

    def underlying(paths: int) -> tuple[np.ndarray, np.ndarray]:
        series = sample(paths)
        states = ({name: x[step] for name, x in series.items()} for step in range(expiry + 1))
        dates = [Today(market, dt, *date).conditions(weights, expiry) for date in enumerate(states)]
        spots, volatilities = zip(*(np.broadcast_arrays(*now[:2]) for now in dates), strict=True)
        return np.stack(spots), np.stack(volatilities)

    opening = Today(market, dt, 0, first).conditions(weights, expiry)
    opening = Conditions(*(float(np.ravel(value)[0]) for value in opening))
    setting = Setting(opening, expiry, underlying, problem.schedule.steps)
    if not is_builtin(leg):
        check_traceable(leg, setting)
    valuer = leg.valuer(setting)
    if valuer is None:
        leg = valuer = Regressed.of(leg, setting)
    return jax.tree.map(as_number, Holding(leg, valuer, expiry, weights), is_leaf=is_users)


def as_number(leaf: Any) -> Any:
    """Steps and sides set no shape, so as floats they can change without recompiling."""
    if isinstance(leaf, str):
        return SIGNS.get(leaf, leaf)
    return float(leaf) if type(leaf) is int else leaf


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
