"""Any Python function of the path."""

from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from tailhedge.contracts.legs import Leg
from tailhedge.errors import SpecError
from tailhedge.spec.fields import Count
from tailhedge.spec.part import runtime
from tailhedge.valuation.greeks import Conditions


class PathPayoff(Leg):
    """Pays `function(prices)`, which maps shape (paths, expiry + 1) to (paths,) with jax.numpy."""

    tag: ClassVar[str] = "path_payoff"

    function: Callable[[Array], Any] = runtime()
    expiry: Count | None = eqx.field(default=None, kw_only=True, static=True)

    def check(self) -> None:
        if not callable(self.function):
            raise SpecError(
                "function",
                "this leg needs a Python function, and files never hold code. Make it with "
                "tailhedge.PathPayoff(function, quantity=...), and open a run that used one with "
                "tailhedge.load(folder, book=[the same legs])",
            )

    def first_memory(self, spot: Array, steps: int) -> Array:
        return jnp.zeros_like(spot, shape=((self.expiry or steps) + 1, *spot.shape))

    def remember(self, memory: Array, now: Conditions) -> Array:
        # After expiry this overwrites the last row, which nothing reads again.
        return memory.at[now.step].set(now.spot, mode="clip")

    def settle(self, memory: Array, now: Conditions) -> Array:
        return jnp.asarray(self.function(memory.T), memory.dtype)
