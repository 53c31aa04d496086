"""True option prices for every market whose log price has a characteristic function."""

import abc
import functools
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.markets.base import Equity, State
from tailhedge.schedule import Schedule
from tailhedge.valuation.fourier import vanilla_value
from tailhedge.valuation.time_values import TimeValueTable


class Transformed(Equity):
    """Its state is `spot`, and perhaps `variance`."""

    @abc.abstractmethod
    def transform(self, u: np.ndarray, years: Any, variance: Any) -> np.ndarray:
        """E[exp(i u log(S / F))] for one asset, `years` after a date with that `variance`."""

    def alone(self, asset: int) -> Self:
        return self

    def vanilla_price(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> float:
        market, years = self.alone(asset), steps * schedule.dt
        variance, forward = (
            market.opening().get("variance"),
            market.spot * np.exp(market.carry * years),
        )
        value = vanilla_value(lambda u: market.transform(u, years, variance), sign, forward, strike)
        return float(np.exp(-self.rate * years) * value)

    def option_pricer(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> TabulatedOption:
        market = self.alone(asset)
        table = _table(market, max(steps - schedule.steps, 1), steps, schedule.dt)
        terms = float(sign), strike, float(steps), schedule.dt, self.rate, market.carry
        return TabulatedOption(table, asset, *terms)


class TabulatedOption(eqx.Module):
    table: TimeValueTable
    asset: int
    sign: float
    strike: float
    expiry: float
    dt: float
    rate: float
    carry: float

    def __call__(self, step: Array, state: State) -> Array:
        spot, variance = (
            jnp.atleast_2d(state.get(name, state["spot"]))[self.asset]
            for name in ("spot", "variance")
        )
        years = jnp.maximum(self.expiry - step, 1) * self.dt
        forward = spot * jnp.exp(self.carry * years)
        share = self.table(years, variance, jnp.log(forward / self.strike))
        intrinsic = jnp.maximum(self.sign * (forward - self.strike), 0)
        return jnp.exp(-self.rate * years) * (intrinsic + jnp.minimum(forward, self.strike) * share)


@functools.lru_cache(8)
def _table(market: Transformed, fewest: int, most: int, dt: float) -> TimeValueTable:
    """One table serves every strike."""
    state = {name: np.asarray(value) for name, value in market.opening().items()}
    usual = float(market.marking_volatility(state, most * dt)) ** 2
    return TimeValueTable.of(market.transform, fewest * dt, most * dt, usual, "variance" in state)
