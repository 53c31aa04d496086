"""What every market provides."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.errors import SpecError
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Positive, Rate
from tailhedge.spec.part import Part


class Market(Part):
    """A law for prices. A subclass writes `simulate` and has a `volatility` to mark options at."""

    selector: ClassVar[str] = "model"
    default_tag: ClassVar[str] = "gbm"
    series: ClassVar[tuple[str, ...]] = ("spot",)
    """The arrays that `simulate` gives."""

    spot: Positive = 100.0
    rate: Rate = 0.0
    """The interest rate, continuously compounded."""
    dividend: Rate = 0.0
    """The dividend yield, continuously compounded."""

    @abc.abstractmethod
    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        """Each of `series`, with shape (paths, steps + 1)."""

    def marking_volatility(self, state: Mapping[str, Any], years: Any) -> Any:
        """The Black-Scholes volatility for an option with `years` left, given today's series."""
        volatility = getattr(self, "volatility", None)
        if volatility is None:
            raise SpecError(
                "market",
                f"{type(self).__name__} needs a `volatility` field or a `marking_volatility` "
                "method, at which delta is computed",
            )
        return volatility

    def stressed(self, volatility: float) -> Self:
        """This market with its volatility times a factor. `SpecError` says why there is none."""
        if "volatility" not in (field.name for field in dataclasses.fields(self)):
            raise SpecError("market", f"{type(self).__name__} has no `volatility` field to scale")
        return self.replace(volatility=volatility * vars(self)["volatility"])


def compound(spot: Any, log_returns: Array) -> Array:
    """Prices of shape (paths, steps + 1) from log returns of shape (steps, paths)."""

    # On CPU this scan is ten times faster than cumsum.
    def add(total: Array, term: Array) -> tuple[Array, Array]:
        return total + term, total

    last, earlier = jax.lax.scan(add, jnp.zeros_like(log_returns[0]), log_returns)
    return jnp.swapaxes(spot * jnp.exp(jnp.concatenate([earlier, last[None]])), 0, 1)
