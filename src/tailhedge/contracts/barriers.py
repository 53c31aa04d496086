"""Legs that are switched on or off when the price touches a barrier on one of the dates."""

from typing import Any, ClassVar, Literal

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from tailhedge.contracts.legs import FormulaLeg, Option, Setting, Valuer, sign_of
from tailhedge.errors import SpecError
from tailhedge.spec.fields import Positive
from tailhedge.valuation.black_scholes import black
from tailhedge.valuation.extremes import surviving
from tailhedge.valuation.greeks import Conditions


class Knocked(FormulaLeg):
    """Its memory is 1 once the barrier has been touched, and 0 until then."""

    barrier: Positive = eqx.field(kw_only=True)
    direction: Literal["up", "down"] = eqx.field(kw_only=True)
    """`up` is touched by a price at or above the barrier; `down`, at or below it."""

    def first_memory(self, spot: Array, steps: int) -> Array:
        return jnp.zeros_like(spot)

    def remember(self, memory: Array, now: Conditions) -> Array:
        return jnp.where(self.touches(now.spot), 1, memory)

    def features(self, memory: Array, now: Conditions) -> list[Array]:
        return [memory]

    def valuer(self, setting: Setting) -> Valuer | None:
        if self.touches(setting.opening.spot):
            raise SpecError(
                "barrier",
                f"with direction = '{self.direction}', {self.barrier:g} is already touched by the "
                f"opening price of {setting.opening.spot:g}; move it, or change the direction",
            )
        return self

    def touches(self, spot: Any) -> Any:
        return sign_of(self.direction) * (spot - self.barrier) >= 0

    def _surviving(self, level: Any, now: Conditions, in_shares: bool = False) -> Array:
        # The formula runs on for a step past the barrier, so that a grid of it has no kink there.
        # Further out it overflows, and its result is not used.
        side = sign_of(self.direction)
        beyond = self.touches(now.spot * jnp.exp(-side * now.volatility * now.dt**0.5))
        now = now._replace(spot=jnp.where(beyond, self.barrier, now.spot))
        return surviving(side, self.barrier, level, now, in_shares)


class OneTouch(Knocked):
    """Pays 1 at expiry if the barrier was touched."""

    tag: ClassVar[str] = "one_touch"

    knock: Literal["in", "out"] = eqx.field(default="in", kw_only=True)
    """`out` makes it a no-touch."""

    def settle(self, memory: Array, now: Conditions) -> Array:
        return _knocked(self.knock, 1, 1 - memory)

    def value(self, memory: Array, now: Conditions) -> Array:
        untouched = (1 - memory) * self._surviving(self.barrier, now)
        return now.discount * _knocked(self.knock, 1, untouched)


class Barrier(Knocked):
    """A call or put that pays only if the barrier was touched (`in`), or only if not (`out`)."""

    tag: ClassVar[str] = "barrier"

    strike: Positive
    option: Option = "call"
    knock: Literal["in", "out"] = eqx.field(kw_only=True)

    def settle(self, memory: Array, now: Conditions) -> Array:
        payoff = jnp.maximum(sign_of(self.option) * (now.spot - self.strike), 0)
        return _knocked(self.knock, payoff, (1 - memory) * payoff)

    def value(self, memory: Array, now: Conditions) -> Array:
        sign, side = sign_of(self.option), sign_of(self.direction)

        def ending_past(level: Any) -> Array:
            shares, cash = self._surviving(level, now, True), self._surviving(level, now)
            return sign * (now.forward * shares - self.strike * cash)

        # It pays between the strike and the barrier, or else on the strike's far side.
        far = ending_past(jnp.where(self.touches(self.strike), self.barrier, self.strike))
        out = (1 - memory) * jnp.where(sign == side, ending_past(self.barrier) - far, far)
        whole = black(sign, now.forward, self.strike, now.spread)
        return now.discount * _knocked(self.knock, whole, out)


def _knocked(knock: Any, whole: Any, out: Array) -> Array:
    """In and out add up to the whole."""
    return jnp.where(sign_of(knock) > 0, whole - out, out)
