"""Marking paths date by date. It does not depend on the policy, so all strategies share it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.book import Book
from tailhedge.hedging.correlations import correlations_of
from tailhedge.hedging.instruments import Instruments
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.today import Today, opening_state
from tailhedge.markets.base import Market, State
from tailhedge.markets.paths import Paths


class Date(NamedTuple):
    """The fields of `Marks` that all paths share."""

    step: Any
    time_left: Any
    share_left: Any
    growth: Any


class Memory(NamedTuple):
    """What marking carries from one date to the next."""

    spot: Array
    prices: Array
    cash: Array
    """Premium and payoffs so far, valued at the horizon."""
    legs: Any


class Marker(eqx.Module):
    """Turns paths into marks. It scans the dates in order, so no mark can see a later price."""

    market: Market
    series: tuple[str, ...]
    dates: Date
    dt: float
    book: Book
    instruments: Instruments
    strike: float
    correlations: Any = None
    mispricing: float = 0.0
    """The book's fair premium less its opening mark, where marks are proxies."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        market, schedule = problem.market, problem.schedule
        correlations = correlations_of(market, schedule) if market.assets > 1 else None
        first = Today(market, schedule.dt, 0, opening_state(market, schedule), correlations)
        instruments = Instruments.of(problem, first)
        step = np.arange(schedule.steps + 1)
        time_left = (schedule.steps - step) * schedule.dt
        last = max(map(problem.expiry, problem.book), default=schedule.steps)
        dates = Date(
            step, time_left, np.maximum(1 - step / last, 0), np.exp(market.rate * time_left)
        )

        @functools.cache
        def sample(paths: int) -> State:
            # The same for every seed, so that a saved run is marked as it was trained.
            sampler = Sampler(market.risk_neutral() or market, schedule, seed=0)
            series = sampler.take(Stream.VALUATION, paths)
            return {name: np.moveaxis(np.asarray(x), 0, -1) for name, x in series.items()}

        ordered = (problem.book[index] for index in problem.marking_order)
        strikes = (getattr(leg, "strike", None) for leg in ordered)
        strike = next(filter(None, strikes), np.ravel(market.opening()["spot"])[0])
        parts = Book.of(problem, first, sample), instruments
        return cls(market, problem.series, dates, schedule.dt, *parts, float(strike), correlations)

    @property
    def steps(self) -> int:
        return len(self.dates.step) - 1

    @property
    def allocation(self) -> Allocation | None:
        return self.instruments.allocation

    def allocated(self, allocation: Allocation | None) -> Self:
        instruments = dataclasses.replace(self.instruments, allocation=allocation)
        return dataclasses.replace(self, instruments=instruments)

    def today(self, step: Any, state: State) -> Today:
        return Today(self.market, self.dt, step, state, self.correlations)

    def start(self, state: State) -> Memory:
        xp = namespace(state)
        spots = xp.atleast_2d(state["spot"])
        prices = xp.zeros_like(spots, shape=(len(self.instruments.hedges), spots.shape[1]))
        legs = self.book.first_memory(self.today(0, state), self.steps)
        return Memory(spots[0], prices, prices[0], legs)

    def mark(self, memory: Memory, date: Date, state: State) -> tuple[Memory, Marks]:
        xp = namespace(state)
        today, spots = self.today(date.step, state), xp.atleast_2d(state["spot"])
        legs, book, path_state = self.book.mark(memory.legs, today)
        quotes = self.instruments.quotes(today)
        prices = xp.stack([quote.price for quote in quotes])
        flow = xp.where(date.step == 0, self.mispricing - book.value, book.paid)
        cash = memory.cash + date.growth * flow
        gains = xp.where(date.step == 0, 0, self.instruments.gains(prices, memory.prices))
        years = xp.maximum(date.time_left, self.dt)
        other_state = [spots[1:], *map(xp.atleast_2d, self.market.features(state))]
        volatilities, live = today.volatility(years) * xp.ones_like(spots), date.share_left > 0
        ratios, exposures = self.instruments.ratios(book, quotes, spots, volatilities, live)
        marks = Marks(
            **date._asdict(),
            spot=spots[0],
            last_return=self._log_ratio(spots[0], memory.spot),
            log_moneyness=self._log_ratio(spots[0], self.strike),
            volatilities=volatilities,
            state=xp.concatenate([path_state, *other_state]),
            book_pnl=cash + date.growth * book.value,
            prices=prices,
            gains=date.growth * gains,
            faint_moves=tuple(map(xp.asarray, self.instruments.faint_moves)),
            exposures=exposures,
            **ratios._asdict(),
        )
        return Memory(spots[0], prices, cash, legs), marks

    def __call__(self, paths: Paths) -> Marks:
        return _mark_paths(self, paths)

    def along(self, paths: Paths) -> Marks:
        """The same as a call, for use inside other compiled code."""
        states = {name: jnp.moveaxis(series, 0, -1) for name, series in paths.items()}
        memory = self.start({name: series[0] for name, series in states.items()})
        return jax.lax.scan(lambda kept, on: self.mark(kept, *on), memory, (self.dates, states))[1]

    def blank(self, paths: int) -> Marks:
        """Marks of the right shape, all zero, made without compiling."""
        return _mark_paths.zeros(self, self._ones(paths))

    def compiler(self, paths: int) -> Callable[[], Any]:
        """A job that compiles the marking of blocks of this size."""
        return _mark_paths.lowered(self, self._ones(paths))

    def _ones(self, paths: int) -> Paths:
        assets = () if self.market.assets == 1 else (self.market.assets,)
        series: Any = np.ones((paths, self.steps + 1, *assets), jnp.result_type(float))
        return dict.fromkeys(self.series, series)

    def _log_ratio(self, price: Array, reference: Any) -> Array:
        if self.market.positive:
            return namespace(price).log(price / reference)
        return (price - reference) / abs(self.market.spot)


@compiled
def _mark_paths(marker: Marker, paths: Paths) -> Marks:
    return marker.along(paths)
