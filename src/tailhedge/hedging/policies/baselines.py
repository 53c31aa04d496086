"""The strategies that a learned hedge has to beat."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax import Array

from tailhedge.costs import Proportion
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Policy, Start, into_band
from tailhedge.spec.fields import NonNegative, Positive


class NoHedge(Policy):
    """Holds nothing."""

    tag: ClassVar[str] = "none"

    def decide(self, view: View) -> Array:
        return jnp.zeros_like(view.position)


class Delta(Policy):
    """Holds the Black-Scholes delta on every date."""

    tag: ClassVar[str] = "delta"

    def decide(self, view: View) -> Array:
        return view.delta


class WhalleyWilmott(Policy):
    """Delta with the band that is optimal for small costs and exponential utility."""

    tag: ClassVar[str] = "whalley_wilmott"

    aversion: Positive = 1.0
    """Absolute risk aversion, per unit of money."""
    cost: Proportion | None = None
    """The proportional cost that the band is made for. Default: the problem's."""

    def build(self, start: Start) -> Self:
        return self.replace(cost=start.problem.costs.proportional) if self.cost is None else self

    def half_width(self, view: View) -> Array:
        assert self.cost is not None, "build fills the cost in"
        cube = 1.5 * self.cost * view.prices * view.gamma**2 / (self.aversion * view.growth)
        return jnp.exp(jnp.log(cube) / 3)  # several times faster than cbrt

    def decide(self, view: View) -> Array:
        return into_band(view.position, view.delta, self.half_width(view))


class Rule(Policy):
    """A shifted delta with a no-trade band. Each key is a number, or one per hedge instrument."""

    tag: ClassVar[str] = "rule"

    shift: float | tuple[float, ...] = 0.0
    """Added to delta at the money, fading away from it."""
    volatility_shift: float | tuple[float, ...] = 0.0
    """Delta moves as if volatility were higher by this share, to first order."""
    band: NonNegative | tuple[NonNegative, ...] = 0.0
    """The band's half-width, in units of the instrument."""

    def centre(self, view: View) -> Array:
        shift = _column(self.shift) * view.gamma_shape
        return view.delta + shift + _column(self.volatility_shift) * view.vanna_shape

    def half_width(self, view: View) -> Array:
        return _column(self.band)

    def decide(self, view: View) -> Array:
        return into_band(view.position, self.centre(view), self.half_width(view))


def _column(values: Any) -> Array:
    return jnp.asarray(values).reshape(-1, 1)
