"""Marking paths date by date. It does not depend on the policy, so all strategies share it."""

import math
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.contracts.legs import Leg, Valuer
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.problem import Problem
from tailhedge.markets import Market
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.valuation.greeks import Conditions


class Exposure(NamedTuple):
    """What legs add to a book on one date, in that date's money."""

    paid: Any = 0.0
    value: Any = 0.0
    delta: Any = 0.0
    gamma: Any = 0.0
    gamma_shape: Any = 0.0
    vanna_shape: Any = 0.0


class Memory(NamedTuple):
    """What marking carries from one date to the next."""

    spot: Array
    cash: Array
    """Premium and payoffs so far, valued at the horizon."""


class Holding(eqx.Module):
    """A leg, ready to mark."""

    leg: Leg
    valuer: Valuer
    expiry: float

    def exposure(self, step: Array, state: Paths, market: Market, dt: Any) -> Exposure:
        # An expired leg is valued a step from expiry and masked, which keeps NaN out.
        years = jnp.maximum(self.expiry - step, 1) * dt
        volatility = market.marking_volatility(state, years)
        now = Conditions(state["spot"], volatility, years, market.rate, market.dividend)
        greeks = self.valuer.greeks(now)
        size = self.leg.quantity * self.leg.multiplier
        live = size * (step < self.expiry)
        return Exposure(
            paid=jnp.where(step == self.expiry, size * self.leg.payoff(now.spot), 0),
            value=live * greeks.value,
            delta=live * greeks.delta,
            gamma=live * greeks.gamma,
            gamma_shape=live * greeks.gamma * now.spot * now.spread * math.sqrt(2 * math.pi),
            vanna_shape=live * greeks.vanna * volatility,
        )


class Marker(eqx.Module):
    """Turns paths into marks. It scans the dates in order, so no mark can see a later price."""

    market: Market
    schedule: Schedule
    holdings: tuple[Holding, ...]
    strike: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        market, holdings = problem.market, []
        for leg in problem.book:
            expiry = problem.expiry(leg)
            years = expiry * problem.schedule.dt
            volatility = float(market.marking_volatility({"spot": market.spot}, years))
            opening = Conditions(market.spot, volatility, years, market.rate, market.dividend)
            holdings.append(Holding(leg.replace(expiry=None), leg.valuer(opening), float(expiry)))
        strikes = (leg.strike for leg in problem.book if hasattr(leg, "strike"))
        return cls(market, problem.schedule, tuple(holdings), float(next(strikes, market.spot)))

    def exposure(self, step: Array, state: Paths) -> Exposure:
        parts = (h.exposure(step, state, self.market, self.schedule.dt) for h in self.holdings)
        nothing = Exposure(*[jnp.zeros_like(state["spot"])] * len(Exposure._fields))
        return Exposure(*map(sum, zip(nothing, *parts, strict=True)))

    def mark(self, memory: Memory, step: Array, state: Paths) -> tuple[Memory, Marks]:
        market, dt, spot = self.market, self.schedule.dt, state["spot"]
        time_left = (self.schedule.steps - step) * dt
        growth = jnp.exp(market.rate * time_left)
        book = self.exposure(step, state)
        # The book is dealt at its opening mark.
        cash = memory.cash + growth * jnp.where(step == 0, -book.value, book.paid)
        carry = spot * jnp.expm1(market.dividend * dt) - memory.spot * jnp.expm1(market.rate * dt)
        marks = Marks(
            step=step,
            time_left=time_left,
            share_left=1 - step / self.schedule.steps,
            growth=growth,
            spot=spot,
            volatility=market.marking_volatility(state, time_left) * jnp.ones_like(spot),
            last_return=jnp.log(spot / memory.spot),
            log_moneyness=jnp.log(spot / self.strike),
            book_pnl=cash + growth * book.value,
            prices=spot[None],
            gains=(growth * (step > 0) * (spot - memory.spot + carry))[None],
            delta=-book.delta[None],
            gamma=-book.gamma[None],
            gamma_shape=-book.gamma_shape[None],
            vanna_shape=-book.vanna_shape[None],
        )
        return Memory(spot, cash), marks

    def __call__(self, paths: Paths) -> Marks:
        return _mark_paths(self, paths)

    def premium(self) -> float:
        """What the book brings in at the start; negative if it is bought."""
        with jax.enable_x64():
            return float(_premium(self))

    def blank(self, paths: int) -> Marks:
        """Marks of the right shape, all zero, made without compiling."""
        series = np.ones((paths, self.schedule.steps + 1), jnp.result_type(float))
        return _mark_paths.zeros(self, dict.fromkeys(self.market.series, series))


@compiled
def _mark_paths(marker: Marker, paths: Paths) -> Marks:
    states = {name: series.T for name, series in paths.items()}
    opening = states["spot"][0]
    dates = jnp.arange(marker.schedule.steps + 1), states
    memory = Memory(opening, jnp.zeros_like(opening))
    return jax.lax.scan(lambda memory, date: marker.mark(memory, *date), memory, dates)[1]


@compiled
def _premium(marker: Marker) -> Array:
    return 0 - marker.exposure(jnp.asarray(0), {"spot": jnp.asarray(marker.market.spot)}).value
