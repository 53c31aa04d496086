"""The hedge instruments of a problem: their prices and gains, and the positions that hedge."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.contracts.hedges import Hedge, Quote
from tailhedge.hedging.holding import Exposure
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import Today, opening_state
from tailhedge.spec.part import is_builtin, under
from tailhedge.valuation.greeks import Conditions


class Ratios(NamedTuple):
    """The fields of `Marks` with these names."""

    delta: Array
    gamma: Array
    gamma_shape: Array
    vanna_shape: Array
    vega_hedge: Array | None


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

    @classmethod
    def of(cls, problem: Problem) -> Self:
        market, schedule, pricers = problem.market, problem.schedule, []
        for index, hedge in enumerate(problem.hedges):
            with under(f"hedges.{index}"):
                pricers.append(hedge.pricer(market, schedule))
        expiries = tuple(float(hedge.last_step(schedule)) for hedge in problem.hedges)
        carry = np.expm1(np.array([hedge.carry(market) for hedge in problem.hedges]) * schedule.dt)
        rent = np.array([[h.multiplier * h.rent(market, schedule.dt)] for h in problem.hedges])
        first = Today(market, schedule.dt, 0, opening_state(market, schedule))
        faint = tuple(
            hedge.multiplier * float(np.max(hedge.faint_move(_conditions(hedge, expiry, first))))
            for hedge, expiry in zip(problem.hedges, expiries, strict=True)
        )
        rates = carry[:, :1], carry[:, 1:], rent
        return cls(tuple(map(_bare, problem.hedges)), tuple(pricers), expiries, *rates, faint)

    def quotes(self, today: Today) -> list[Quote]:
        quotes = []
        for hedge, pricer, expiry in zip(self.hedges, self.pricers, self.expiries, strict=True):
            now = _conditions(hedge, expiry, today)
            price, delta, *ratios = hedge.quote(
                pricer, today.state, now, (expiry - today.step) * today.dt
            )
            size = hedge.multiplier
            quotes.append(Quote(size * price, size * delta, *(ratio / size for ratio in ratios)))
        return quotes

    def gains(self, prices: Array, previous: Array) -> Array:
        """What one unit earned over the last step, in today's money."""
        return prices - previous + (self.income * prices - self.financing * previous - self.rent)

    def ratios(self, book: Exposure, quotes: list[Quote]) -> Ratios:
        """On each asset, the first linear hedge takes the delta and the first other, the vega."""
        xp = namespace(book)
        nothing = xp.zeros_like(book.value)
        rows = {name: [nothing] * len(quotes) for name in Ratios._fields}
        for asset in {hedge.asset for hedge in self.hedges}:
            own = [index for index, hedge in enumerate(self.hedges) if hedge.asset == asset]
            linear = next((index for index in own if self.hedges[index].linear), own[0])
            per_delta = quotes[linear].per_delta
            for name in ("delta", "gamma", "gamma_shape", "vanna_shape"):
                rows[name][linear] = -getattr(book, name)[asset] * per_delta
            convex = next((index for index in own if not self.hedges[index].linear), None)
            if convex is not None:
                units = -book.vega[asset] * quotes[convex].per_vega
                rows["vega_hedge"][linear] = -units * quotes[convex].delta * per_delta
                alone = convex == linear
                rows["vega_hedge"][convex] = units - rows["delta"][convex] if alone else units
        ratios = Ratios(**{name: xp.stack(row) for name, row in rows.items()})
        return ratios._replace(vega_hedge=None) if all(h.linear for h in self.hedges) else ratios


def _bare(hedge: Hedge) -> Hedge:
    """Without the keys that no quote reads, so that changing them does not compile again."""
    unread = {"lot", "costs", "expiry"} & vars(hedge).keys()
    return hedge.replace(**dict.fromkeys(unread)) if is_builtin(hedge) else hedge


def _conditions(hedge: Hedge, expiry: float, today: Today) -> Conditions:
    now = today.conditions(hedge.asset, expiry)
    return now if hedge.linear else today.markable(now, european=True, struck=True)
