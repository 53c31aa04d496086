"""The hedge instruments of a problem: their prices and gains, and the positions that hedge."""

from typing import Any, Self

import equinox as eqx
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.contracts.hedges import Hedge, Quote
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.exposures import BookGreeks, Convexity, Exposures, Moves, Ratios
from tailhedge.hedging.holding import Exposure
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import Today
from tailhedge.spec.part import under
from tailhedge.spec.subclasses import overrides, simplified
from tailhedge.valuation.greeks import Conditions


class Instruments(eqx.Module):
    hedges: tuple[Hedge, ...]
    pricers: tuple[Any, ...]
    expiries: tuple[float, ...]
    income: Any
    """A column: what each earns over a step, as a share of its new price."""
    financing: Any
    """A column: what each costs to hold over a step, as a share of its old price."""
    rent: Any
    """A column: what each costs to hold over a step, whatever its price."""
    faint_moves: tuple[float, ...]
    allocation: Allocation | None = None
    """Which of them `delta` and `delta_vega` hedge with, where there is a choice."""

    @classmethod
    def of(cls, problem: Problem, first: Today) -> Self:
        market, schedule, pricers = problem.market, problem.schedule, []
        for index, hedge in enumerate(problem.hedges):
            with under(f"hedges.{index}"):
                pricers.append(hedge.pricer(market, schedule))
        expiries = tuple(float(hedge.last_step(schedule)) for hedge in problem.hedges)
        carry = np.expm1(np.array([hedge.carry(market) for hedge in problem.hedges]) * schedule.dt)
        rent = np.array([[h.multiplier * h.rent(market, schedule.dt)] for h in problem.hedges])
        faint = tuple(
            hedge.multiplier * float(np.max(hedge.faint_move(_conditions(hedge, expiry, first))))
            for hedge, expiry in zip(problem.hedges, expiries, strict=True)
        )
        rates = carry[:, :1], carry[:, 1:], rent
        hedges = tuple(map(_bare, problem.hedges))
        return cls(hedges, tuple(pricers), expiries, *rates, faint, Allocation.of(problem))

    def quotes(self, today: Today) -> list[Quote]:
        quotes = []
        for hedge, pricer, expiry in zip(self.hedges, self.pricers, self.expiries, strict=True):
            now = _conditions(hedge, expiry, today)
            unit = hedge.quote(pricer, today.state, now, (expiry - today.step) * today.dt)
            quotes.append(Quote(*(hedge.multiplier * amount for amount in unit)))
        return quotes

    def gains(self, prices: Array, previous: Array) -> Array:
        """What one unit earned over the last step, in today's money."""
        return prices - previous + (self.income * prices - self.financing * previous - self.rent)

    def ratios(
        self, book: Exposure, quotes: list[Quote], spots: Array, volatilities: Array, live: Array
    ) -> tuple[Ratios, Exposures | None]:
        """The positions that hedge the book, and what a rule needs to allocate it differently."""
        xp, greeks = namespace(book), BookGreeks(*(getattr(book, x) for x in BookGreeks._fields))
        if self.allocation is None:
            pairs = list(zip(self.hedges, quotes, strict=True))

            def one_each(delta: Array) -> Array:
                return xp.stack([-delta[hedge.asset] / quote.delta for hedge, quote in pairs])

            return Ratios.of(greeks, one_each), None

        def stacked(name: str) -> Array:
            return xp.stack([getattr(quote, name) + xp.zeros_like(book.value) for quote in quotes])

        linear = all(hedge.linear for hedge in self.hedges)
        convexity = None if linear else Convexity(*map(stacked, Convexity._fields))
        moves = Moves(spots * volatilities, volatilities) if len(spots) > 1 else None
        exposures = Exposures(greeks, stacked("delta"), convexity, moves)
        return self.allocation.with_overflow(exposures, live), exposures


def _bare(hedge: Hedge) -> Hedge:
    """Without the keys that no quote reads, so that changing them does not compile again."""
    unread = {"lot", "costs", "expiry"} & vars(hedge).keys()
    return hedge if overrides(hedge) else simplified(hedge).replace(**dict.fromkeys(unread))


def _conditions(hedge: Hedge, expiry: float, today: Today) -> Conditions:
    now = today.conditions(hedge.asset, expiry)
    return now if hedge.linear else today.markable(now, european=True, struck=True)
