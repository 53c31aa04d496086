"""The strategies that a learned hedge has to beat."""

import functools
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import namespace, stop_gradient
from tailhedge.costs import Proportion
from tailhedge.errors import SpecError
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Order, Policy
from tailhedge.hedging.problem import Problem
from tailhedge.limits import column
from tailhedge.spec.fields import NonNegative, Positive, Share
from tailhedge.spec.part import runtime

_TRIGGER_BLUR = 0.15
"""The share of the band over which the decision to trade is smoothed, for the gradient alone."""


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

    def resolved(self, problem: Problem) -> Self:
        return self.replace(cost=problem.hedge_costs[0].proportional) if self.cost is None else self

    def half_width(self, view: View) -> Array:
        assert self.cost is not None, "resolved fills the cost in"
        cube = 1.5 * self.cost * abs(view.prices) * view.gamma**2 / (self.aversion * view.growth)
        if namespace(cube) is not jnp:
            return cube ** (1 / 3)
        return jnp.exp(jnp.log(cube) / 3)  # several times faster than cbrt

    def decide(self, view: View) -> Array:
        return Rule().execute(view.position, view.delta, self.half_width(view)).position


class Rule(Policy):
    """A shifted delta with a no-trade band. Each key is a number, or one per hedge instrument."""

    tag: ClassVar[str] = "rule"

    shift: float | tuple[float, ...] = 0.0
    """Added to delta at the money, fading away from it."""
    volatility_shift: float | tuple[float, ...] = 0.0
    """Delta moves as if volatility were higher by this share, to first order."""
    band: NonNegative | tuple[NonNegative, ...] = 0.0
    """The band's half-width, in units of the instrument."""
    vega: float | None = None
    """The share of the book's vega that is hedged, where an instrument has vega."""
    landing: Share | None = None
    """Where a trade ends, from the band's centre (0) to its edge (1). For fixed fees."""
    speed: Share | None = None
    """The share of the way there that one trade goes. For price impact."""

    @classmethod
    def plain(cls, problem: Problem) -> Self:
        """Delta, as a rule with the keys that matter to this problem."""
        zeros, costs = (0.0,) * len(problem.hedges), problem.hedge_costs
        return cls(
            zeros,
            zeros,
            zeros,
            vega=None if all(hedge.linear for hedge in problem.hedges) else 0.0,
            landing=1.0 if any(each.fixed for each in costs) else None,
            speed=1.0 if any(each.impact for each in costs) else None,
        )

    def idle(self) -> Self:
        """No hedge, as a rule whose band is never left."""
        return self.replace(band=jax.tree.map(lambda _: 1e12, self.band))

    def resolved(self, problem: Problem) -> Self:
        for key, value in vars(self).items():
            if isinstance(value, tuple) and len(value) != len(problem.hedges):
                raise SpecError(f"policy.{key}", "give one number, or one per hedge instrument")
        return self

    def centre(self, view: View) -> Array:
        centre = view.delta + column(self.shift) * view.gamma_shape
        centre += column(self.volatility_shift) * view.vanna_shape
        if self.vega is None or view.vega_hedge is None:
            return centre
        return centre + self.vega * view.vega_hedge

    def half_width(self, view: View) -> Array:
        # Once the whole book has expired, any position is pure risk.
        return column(self.band) * (view.share_left > 0)

    def execute(self, position: Array, centre: Array, half_width: Any) -> Order:
        """The trade that takes a position outside a band back to it."""
        xp = namespace(position, centre, half_width)
        gap = position - centre
        landing = 1 if self.landing is None else self.landing
        target = centre + xp.sign(gap) * half_width * landing
        if self.speed is not None:
            target += (1 - self.speed) * (position - target)
        if self.landing is None:
            # Written so that a NaN in the band comes out, and is not taken for "no trade".
            return Order(xp.where(xp.abs(gap) < half_width, position, target))
        blur = _TRIGGER_BLUR * stop_gradient(half_width)
        return Order(target, (xp.abs(gap) - half_width) / xp.maximum(blur, 1e-9))

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        return self.execute(view.position, self.centre(view), self.half_width(view)), memory

    def decide(self, view: View) -> Array:
        order = self.order(view, None)[0]
        return order.outcome(view.position, order.position)


class AnyBaseline(Policy):
    """The rule inside Whalley and Wilmott's band too, so that one compiled program serves both."""

    rule: Rule = runtime()
    theory: WhalleyWilmott = runtime()

    @classmethod
    def standing_for(cls, policy: Policy, instruments: int) -> Policy:
        if type(policy) is Rule:
            return cls(policy, _NO_BAND)
        if type(policy) is WhalleyWilmott:
            return cls(_delta(instruments), policy)
        return policy

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        half_width = self.rule.half_width(view) + self.theory.half_width(view)
        return self.rule.execute(view.position, self.rule.centre(view), half_width), memory


_NO_BAND = WhalleyWilmott(cost=0.0)


@functools.cache
def _delta(instruments: int) -> Rule:
    zeros = (0.0,) * instruments
    return Rule(zeros, zeros, zeros)
