"""What a valuer is told, and what it answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import namespace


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
    displacement: Any = 0.0
    """What has been added to the forward, and so must be to a strike, to keep it above zero."""

    @property
    def forward(self) -> Array:
        return self.spot * namespace(self).exp((self.rate - self.dividend) * self.years)

    @property
    def discount(self) -> Array:
        return namespace(self).exp(-self.rate * self.years)

    @property
    def spread(self) -> Array:
        """The standard deviation of the log price at expiry."""
        return self.volatility * namespace(self).sqrt(self.years)

    @property
    def steps_left(self) -> Array:
        """The dates still to be observed, the expiry among them."""
        return jnp.maximum(jnp.round(self.years / self.dt), 1)


class Greeks(NamedTuple):
    """A value and its derivatives by spot and by volatility (1.0 is 100 points)."""

    value: Any
    delta: Any
    gamma: Any
    vega: Any
    vanna: Any


def sensitivity(function: Callable[[Conditions], Any], now: Conditions, key: str) -> Any:
    """The function's result and its derivative by one of the conditions, for every path."""
    at = jnp.asarray(getattr(now, key), float)
    return jax.jvp(lambda x: function(now._replace(**{key: x})), (at,), (jnp.ones_like(at),))


def differentiate(value: Callable[[Conditions], Array], now: Conditions) -> Greeks:
    """The greeks of a value formula, by forward-mode autodiff."""

    def with_delta(now: Conditions) -> tuple[Array, Array]:
        return sensitivity(value, now, "spot")

    def with_gamma(now: Conditions) -> tuple[Array, Array, Array]:
        first, second = sensitivity(with_delta, now, "spot")
        return *first, second[1]

    # One nested pass: inside a loop, the compiler does not merge what two have in common.
    (price, delta, gamma), (vega, vanna, _) = sensitivity(with_gamma, now, "volatility")
    return Greeks(price, delta, gamma, vega, vanna)
