"""What a valuer is told, and what it answers."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Conditions(NamedTuple):
    """The Black-Scholes inputs of one contract on one date. All broadcast together."""

    spot: Any
    volatility: Any
    years: Any
    """Time to expiry, above zero."""
    rate: Any = 0.0
    dividend: Any = 0.0
    step: Any = 0
    """Dates since the start."""
    dt: Any = 1 / 252
    """Years between the dates on which a path is observed."""

    @property
    def forward(self) -> Array:
        return self.spot * jnp.exp((self.rate - self.dividend) * self.years)

    @property
    def discount(self) -> Array:
        return jnp.exp(-self.rate * self.years)

    @property
    def spread(self) -> Array:
        """The standard deviation of the log price at expiry."""
        return self.volatility * jnp.sqrt(self.years)


class Greeks(NamedTuple):
    """A value and its derivatives by spot and by volatility (1.0 is 100 points)."""

    value: Any
    delta: Any
    gamma: Any
    vega: Any
    vanna: Any
