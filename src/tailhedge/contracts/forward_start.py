"""Options whose strike is set on a later date."""

from typing import Annotated, ClassVar

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.contracts.legs import FormulaLeg, Option, sign_of
from tailhedge.errors import SpecError
from tailhedge.spec.fields import fraction_below
from tailhedge.valuation.black_scholes import black
from tailhedge.valuation.greeks import Conditions


class ForwardStart(FormulaLeg):
    """A call or put struck at `moneyness` times the price on step `start`.

    Its memory is the strike, which follows the price until then.
    """

    tag: ClassVar[str] = "forward_start"
    exact: ClassVar[bool] = True
    needs_positive: ClassVar[bool] = True

    start: Annotated[int, Field(ge=0)]
    moneyness: Annotated[float, Field(gt=0), fraction_below(10, "write 1.05 for 105%")] = 1.0
    option: Option = "call"

    def check_expiry(self, steps: int) -> None:
        if self.start >= steps:
            raise SpecError("start", f"step {self.start} should be before the expiry, step {steps}")

    def first_memory(self, spot: Array, steps: int) -> Array:
        return spot

    def remember(self, memory: Array, now: Conditions) -> Array:
        return jnp.where(now.step <= self.start, self.moneyness * now.spot, memory)

    def settle(self, memory: Array, now: Conditions) -> Array:
        return jnp.maximum(sign_of(self.option) * (now.spot - memory), 0)

    def features(self, memory: Array, now: Conditions) -> list[Array]:
        return [now.spot / memory - 1]

    def value(self, memory: Array, now: Conditions) -> Array:
        wait = jnp.maximum(self.start - now.step, 0) * now.dt
        strike = jnp.where(wait > 0, self.moneyness * now._replace(years=wait).forward, memory)
        spread = now._replace(years=now.years - wait).spread
        return now.discount * black(sign_of(self.option), now.forward, strike, spread)
