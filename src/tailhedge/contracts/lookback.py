"""Options on the highest or lowest price seen."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from tailhedge.contracts.legs import FormulaLeg, Option, sign_of
from tailhedge.spec.fields import Positive
from tailhedge.valuation.extremes import excess
from tailhedge.valuation.greeks import Conditions


class Lookback(FormulaLeg):
    """With a strike, a call on the highest price or a put on the lowest.

    With none the strike floats: a call buys at the lowest price, and a put sells at the highest.
    Its memory is the extreme so far, or the strike until that is passed.
    """

    tag: ClassVar[str] = "lookback"

    strike: Positive | None = None
    option: Option = "call"

    @property
    def _side(self) -> Any:
        return sign_of(self.option) * (-1 if self.strike is None else 1)

    def first_memory(self, spot: Array, steps: int) -> Array:
        return spot if self.strike is None else jnp.full_like(spot, self.strike)

    def remember(self, memory: Array, now: Conditions) -> Array:
        return self._side * jnp.maximum(self._side * memory, self._side * now.spot)

    def settle(self, memory: Array, now: Conditions) -> Array:
        return self._side * (memory - (now.spot if self.strike is None else self.strike))

    def features(self, memory: Array, now: Conditions) -> list[Array]:
        return [memory - now.spot]

    def value(self, memory: Array, now: Conditions) -> Array:
        # A rate may have been below zero, where the formula has no logarithm.
        level = jnp.where(memory > 0, memory, 1e-6 * now.spot)
        so_far = self.settle(memory, now._replace(spot=now.forward))
        return now.discount * (so_far + excess(self._side, level, now))
