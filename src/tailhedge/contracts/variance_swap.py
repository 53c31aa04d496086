"""A swap of realised variance for a fixed amount."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from tailhedge.contracts.legs import FormulaLeg
from tailhedge.markets.fields import Variance
from tailhedge.valuation.greeks import Conditions


class Realised(NamedTuple):
    last: Array
    squares: Array
    """The sum of squared log returns."""


class VarianceSwap(FormulaLeg):
    """Pays the annualised mean of squared log returns, less `variance_strike`."""

    tag: ClassVar[str] = "variance_swap"
    exact: ClassVar[bool] = True
    needs_positive: ClassVar[bool] = True

    variance_strike: Variance = 0.0

    def first_memory(self, spot: Array, steps: int) -> Realised:
        return Realised(spot, jnp.zeros_like(spot))

    def remember(self, memory: Realised, now: Conditions) -> Realised:
        return Realised(now.spot, memory.squares + jnp.log(now.spot / memory.last) ** 2)

    def settle(self, memory: Realised, now: Conditions) -> Array:
        return memory.squares / (jnp.maximum(now.step, 1) * now.dt) - self.variance_strike

    def features(self, memory: Realised, now: Conditions) -> list[Array]:
        return [memory.squares]

    def value(self, memory: Realised, now: Conditions) -> Array:
        left, variance = now.steps_left, now.volatility**2 * now.dt
        drift = (now.rate - now.dividend) * now.dt - variance / 2
        first = jnp.log(now.spot / memory.last) + drift
        squares = memory.squares + left * variance + first**2 + (left - 1) * drift**2
        final = memory._replace(squares=squares)
        return now.discount * self.settle(final, now._replace(step=now.step + left))
