"""Measures that come from a utility."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from tailhedge.compute.jit import compiled
from tailhedge.errors import SpecError
from tailhedge.risk.base import RiskMeasure
from tailhedge.risk.empirical import as_losses
from tailhedge.spec.fields import Positive
from tailhedge.spec.part import CUSTOM, runtime

UTILITIES: dict[str, Callable[[Array], Array]] = {
    "exponential": lambda x: -jnp.expm1(-x),
    "quadratic": lambda x: 0.5 - 0.5 * jnp.minimum(x - 1, 0) ** 2,
    "henderson_hobson": lambda x: 1 + x - jnp.sqrt(1 + x**2),
}


class Entropic(RiskMeasure):
    """log E[exp(aversion x loss)] / aversion: the certainty equivalent of exponential utility."""

    tag: ClassVar[str] = "entropic"

    aversion: Positive = 1.0
    """Per unit of money."""

    @property
    def label(self) -> str:
        return "entropic risk"

    def decisive_paths(self, losses: np.ndarray) -> float:
        # The effective sample size of its weights. A high aversion leaves only the worst loss.
        weights = np.exp(self.aversion * (losses - losses.max()), dtype=np.float64)
        return float(weights.sum() ** 2 / np.square(weights).sum())

    def of_worst(self, worst: Any, size: int) -> Any:
        xp, largest = worst.__array_namespace__(), worst[0]
        # Measured from the largest loss nothing overflows, and log1p keeps a small aversion exact.
        excess = xp.expm1(self.aversion * (worst - largest)).mean()
        return largest + xp.log1p(excess) / self.aversion


class OCE(RiskMeasure):
    """The optimised certainty equivalent: min over m of m - E[u(aversion x (m - loss))] / aversion.

    u should be concave and increasing, with u(0) = 0 and a slope of 1 there.
    """

    tag: ClassVar[str] = "oce"

    utility: Literal["exponential", "quadratic", "henderson_hobson", "custom"] = "exponential"
    aversion: Positive = 1.0
    function: Any = runtime()
    """From Python: any utility, written with jax.numpy, in place of a named one."""

    def check(self) -> None:
        if self.function is not None:
            object.__setattr__(self, "utility", CUSTOM)
        elif self.utility == CUSTOM:
            raise SpecError("utility", "this was a Python function; hand it over as risk=OCE(...)")

    @property
    def label(self) -> str:
        return "OCE risk"

    def decisive_paths(self, losses: np.ndarray) -> float:
        if self.utility == "exponential":
            return Entropic(self.aversion).decisive_paths(losses)
        return super().decisive_paths(losses)

    def of_worst(self, worst: Any, size: int) -> Any:
        utility = self.function or UTILITIES[self.utility]

        def value(cash: Array, losses: Array) -> Array:
            return cash - utility(self.aversion * (cash - losses)).mean() / self.aversion

        def halve(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            rising = jax.grad(value)(middle, fixed) > 0
            return jnp.where(rising, ends[0], middle), jnp.where(rising, middle, ends[1])

        # At the best m its own derivative is zero, so no gradient need pass through the search.
        fixed = jax.lax.stop_gradient(worst)
        rounds = jnp.finfo(fixed.dtype).nmant + 1
        return value(jax.lax.fori_loop(0, rounds, halve, (fixed.min(), fixed.max()))[1], worst)

    def __call__(self, losses: ArrayLike) -> float:
        with jax.enable_x64():
            return float(_score(self, as_losses(losses).astype(float)))


@compiled
def _score(measure: OCE, losses: Any) -> Array:
    return measure.of_worst(losses, len(losses))
