"""Options on an average price."""

from typing import Annotated, Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.contracts.legs import FormulaLeg, Option, sign_of
from tailhedge.errors import SpecError
from tailhedge.spec.fields import Positive
from tailhedge.valuation.black_scholes import black
from tailhedge.valuation.greeks import Conditions


class Asian(FormulaLeg):
    """A call or put on the average of the prices from step `start` to expiry.

    Its memory sums each fixing's excess over the strike, which keeps digits in float32.
    """

    tag: ClassVar[str] = "asian"

    strike: Positive
    option: Option = "call"
    average: Literal["arithmetic", "geometric"] = "arithmetic"
    start: Annotated[int, Field(ge=0)] = 1
    """The step of the first fixing; 0 counts the opening price."""

    @property
    def geometric(self) -> bool:
        return self.average == "geometric"

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.geometric

    @property
    def needs_positive(self) -> bool:  # type: ignore[override]
        return self.geometric

    def check_expiry(self, steps: int) -> None:
        if self.start > steps:
            raise SpecError("start", f"step {self.start} is after the expiry, step {steps}")

    def first_memory(self, spot: Array, steps: int) -> Array:
        return jnp.zeros_like(spot)

    def remember(self, memory: Array, now: Conditions) -> Array:
        over = jnp.log(now.spot / self.strike) if self.geometric else now.spot - self.strike
        return memory + jnp.where(now.step >= self.start, over, 0)

    def settle(self, memory: Array, now: Conditions) -> Array:
        over = memory / jnp.maximum(now.step - self.start + 1, 1)
        over = self.strike * jnp.expm1(over) if self.geometric else over
        return jnp.maximum(sign_of(self.option) * over, 0)

    def features(self, memory: Array, now: Conditions) -> list[Array]:
        return [memory]

    def value(self, memory: Array, now: Conditions) -> Array:
        idle = jnp.maximum(self.start - now.step - 1, 0)
        left, fixings = now.steps_left - idle, now.step + now.steps_left - self.start + 1
        carry, variance = (now.rate - now.dividend) * now.dt, now.volatility**2 * now.dt
        # In steps: when the mean fixing to come is made, and the variance of the mean log price.
        middle, within = idle + (left + 1) / 2, (left - 1) * (2 * left - 1) / (6 * left)
        sign, share = sign_of(self.option), left / fixings
        if self.geometric:
            mean = jnp.log(now.spot / self.strike) + (carry - variance / 2) * middle
            spread = share * jnp.sqrt(variance * (idle + 1 + within))
            forward = self.strike * jnp.exp(memory / fixings + share * mean + spread**2 / 2)
            return now.discount * black(sign, forward, self.strike, spread)
        # The fixings to come average to a lognormal amount, in which carry favours the later ones.
        forward = now.spot * jnp.exp(carry * middle) * _sinhc(carry * left / 2) / _sinhc(carry / 2)
        spread = jnp.sqrt(variance * (idle + 1 + within * (1 + jnp.tanh(carry * left / 4))))
        return now.discount * share * black(sign, forward, self.strike - memory / left, spread)


def _sinhc(x: Any) -> Array:
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 1, jnp.sinh(safe) / safe)
