"""A step of dv = reversion (level - v) dt + volatility sqrt(v) dW, right even at zero."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import erf, namespace
from tailhedge.markets.stepping import mean_decay

_SWITCH = 1.5


class SquareRootStep(NamedTuple):
    """Andersen's quadratic-exponential law, which has the exact mean and variance.

    It is arranged never to divide by the volatility or the reversion, so either may be zero.
    """

    volatility: Any
    mean: Array
    spread: Array
    """The variance of the next value, over the squared volatility."""

    @classmethod
    def of(cls, value: Array, level: Any, reversion: Any, volatility: Any, dt: Any) -> Self:
        span = dt * mean_decay(reversion, dt)
        lost = reversion * span
        mean = namespace(value, lost, level).maximum(value + (level - value) * lost, 1e-15)
        return cls(volatility, mean, span * (value * (1 - lost) + level * lost / 2))

    def draw(self, shock: Array, slope: Any = 0.0) -> tuple[Array, Array]:
        """The next value, and `slope` times its surprise over the volatility, lowered so that the
        exponential has mean 1. Both rise with the normal `shock`."""
        xi, mean, spread = self
        psi = xi**2 * spread / mean**2
        room = 2 - jnp.minimum(psi, _SWITCH)
        root = jnp.sqrt(spread / (room + jnp.sqrt(2 * room)))
        c = xi * root / mean
        tilt = slope * root / (1 + c * c)
        squared = mean * (1 + c * shock) ** 2 / (1 + c * c)
        squared_move = tilt * (2 * shock + c * shock**2 - 2 * tilt / (1 - 2 * tilt * c))

        size = mean * (psi + 1) / 2
        tail = jnp.maximum(1 - erf(shock * 0.5**0.5), 2**-25)
        jumped = size * jnp.maximum(-jnp.log(tail * (psi + 1) / 4), 0)
        push = slope / jnp.maximum(xi, 1e-12)

        smooth = psi <= _SWITCH
        excess = jnp.where(smooth, -2 * tilt * c, push * mean / (1 - push * size))
        move = jnp.where(smooth, squared_move, push * jumped)
        move += jnp.where(smooth, 0.5, -1.0) * jnp.log1p(excess)
        return jnp.where(smooth, squared, jumped), move
