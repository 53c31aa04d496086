"""Any function of the path."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.contracts.formula import evaluate
from tailhedge.contracts.legs import Leg
from tailhedge.errors import SpecError
from tailhedge.spec.fields import Count
from tailhedge.spec.part import runtime
from tailhedge.valuation.greeks import Conditions


class PathPayoff(Leg):
    """Pays `function(prices)`, which maps shape (paths, expiry + 1) to (paths,) with jax.numpy.

    A spec file, which never holds code, gives a `formula` in its place.
    """

    tag: ClassVar[str] = "path_payoff"

    function: Callable[[Array], Any] = runtime()
    formula: Annotated[str, Field(max_length=2000)] | None = eqx.field(
        default=None, kw_only=True, static=True
    )
    expiry: Count | None = eqx.field(default=None, kw_only=True, static=True)

    def check(self) -> None:
        if self.formula is not None and self.function is not None:
            raise SpecError("formula", "give either this or a function")
        if self.formula is None and not callable(self.function):
            raise SpecError(
                "formula",
                'this leg needs one, such as "max(prices[-1] - mean(prices), 0)", or from Python '
                "a function. Files never hold code, so open a run that used a function with "
                "tailhedge.load(folder, book=[the same legs])",
            )

    @property
    def runs_users_code(self) -> bool:
        return self.function is not None or super().runs_users_code

    def check_expiry(self, steps: int) -> None:
        if self.formula is not None:
            with np.errstate(all="ignore"):
                evaluate(self.formula, np.ones((steps + 1, 1)))

    def first_memory(self, spot: Array, steps: int) -> Array:
        return jnp.zeros_like(spot, shape=((self.expiry or steps) + 1, *spot.shape))

    def remember(self, memory: Array, now: Conditions) -> Array:
        # After expiry this overwrites the last row, which nothing reads again.
        return memory.at[now.step].set(now.spot, mode="clip")

    def settle(self, memory: Array, now: Conditions) -> Array:
        if self.formula is not None:
            return evaluate(self.formula, memory)
        return jnp.asarray(self.function(memory.T), memory.dtype)
