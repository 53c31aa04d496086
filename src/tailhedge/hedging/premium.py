"""The fair value of a book, which is the premium at which it is dealt."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.contracts.european import Vanilla
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.sampler import Sampler, block_size
from tailhedge.hedging.today import opening_state
from tailhedge.markets.base import Market, State
from tailhedge.markets.paths import Paths

SIMULATED_PATHS = 2**17
_MOST_STEPS = 2**25
"""With no control variate there are up to 8 times the paths, with this many steps in all."""


class Premium(NamedTuple):
    """What the book brings in at the start; negative if it is bought."""

    value: float
    error: float
    """The standard error, where it is simulated."""
    method: str
    """`formula`, `simulation`, or `marks` for a market with no pricing law."""
    mark: float
    """What the opening marks make it."""


def dealt(
    problem: Problem, marker: Marker | None = None, premium: Premium | None = None
) -> tuple[Marker, Premium]:
    """The problem's marker with the book dealt at its fair premium, and that premium."""
    marker = marker or Marker.of(problem)
    premium = premium or _fair_premium(problem, marker)
    return dataclasses.replace(marker, mispricing=premium.value - premium.mark), premium


def _fair_premium(problem: Problem, marker: Marker) -> Premium:
    market, mark = problem.market, float(0 - opening_exposure(problem, marker, "value")[0][0])
    if market.lognormal and all(leg.exact for leg in problem.book):
        return Premium(mark, 0.0, "formula", mark)
    if (value := _by_formula(problem)) is not None:
        return Premium(value, 0.0, "formula", mark)
    neutral = market.risk_neutral()
    if neutral is None:
        return Premium(mark, 0.0, "marks", mark)
    blocks = map(marker, _pricing_paths(neutral, problem))
    book, hedge = np.concatenate([_hedged(marks) for marks in blocks], axis=1, dtype=np.float64)
    # A costless hedge is a control variate only if it earns nothing on average. No sample can show
    # that, so the market has to declare it, and a sample can then still refute it.
    fair = neutral.martingale and abs(hedge.mean()) < 5 * hedge.std() / np.sqrt(len(hedge))
    slope = np.cov(book, hedge)[0, 1] / hedge.var() if fair else 0.0
    shortfall = (slope * hedge - book) / marker.dates.growth[0]
    error = float(shortfall.std() / np.sqrt(len(shortfall)))
    return Premium(mark + float(shortfall.mean()), error, "simulation", mark)


def _pricing_paths(neutral: Market, problem: Problem) -> Iterator[Paths]:
    """Blocks of the size that training marks, so that nothing compiles again."""
    schedule, size = problem.schedule, block_size(problem.schedule)
    room = _MOST_STEPS // (SIMULATED_PATHS * schedule.steps)
    times = 1 if neutral.martingale else min(max(room, 1), 8)
    # A user's `simulate` may compile on every call, so more paths come from larger calls.
    sampler = Sampler(neutral, schedule, 0, problem.series, paths=times * size)
    for index in sampler.blocks_for(times * SIMULATED_PATHS):
        drawn = jax.device_get(sampler.block(Stream.PRICING, index))
        for first in range(0, sampler.size, size):
            yield {name: series[first : first + size] for name, series in drawn.items()}


def opening_exposure(problem: Problem, marker: Marker, *names: str) -> list[np.ndarray]:
    """Fields of the book's `Exposure` on the first date, in float64."""
    state = opening_state(problem.market, problem.schedule)
    with jax.enable_x64():
        return jax.device_get(_opening(marker, state, names))


def _by_formula(problem: Problem) -> float | None:
    values = []
    for leg, expiry in zip(problem.book, problem.expiries, strict=True):
        if not (isinstance(leg, Vanilla) and leg.plain):
            return None
        terms = leg.sign, leg.strike, expiry, problem.schedule, leg.asset
        if (price := problem.market.vanilla_price(*terms)) is None:
            return None
        values.append(leg.quantity * leg.multiplier * price)
    return 0 - math.fsum(values)


@compiled
def _opening(marker: Marker, state: State, names: tuple[str, ...]) -> list[Any]:
    exposure = marker.book.mark(marker.start(state).legs, marker.today(0, state))[1]
    return [getattr(exposure, name) for name in names]


@compiled
def _hedged(marks: Marks) -> jax.Array:
    return jnp.stack([marks.book_pnl[-1], (marks.delta[:-1] * marks.gains[1:]).sum(axis=(0, 1))])
