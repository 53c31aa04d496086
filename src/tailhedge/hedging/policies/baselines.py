"""The strategies that a learned hedge has to beat."""

import functools
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import namespace, stop_gradient
from tailhedge.costs import Proportion
from tailhedge.errors import SpecError
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Order, Policy
from tailhedge.hedging.problem import Problem
from tailhedge.limits import column
from tailhedge.spec.fields import NonNegative, Positive, Share
from tailhedge.spec.part import runtime
from tailhedge.spec.subclasses import simplified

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
    cost: Proportion | tuple[Proportion, ...] | None = None
    """The proportional cost that the band is made for. Default: each instrument's own."""

    def resolved(self, problem: Problem) -> Self:
        if self.cost is not None:
            return _one_each(self, problem)
        costs = tuple(each.proportional for each in problem.hedge_costs)
        return self.replace(cost=costs if len(set(costs)) > 1 else costs[0])

    def half_width(self, view: View) -> Array:
        assert self.cost is not None, "resolved fills the cost in"
        cost = column(self.cost) * abs(view.prices)
        cube = 1.5 * cost * view.gamma**2 / (self.aversion * view.growth)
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
    allocation: Allocation | None = runtime()
    """Its own choice of instruments. With one, it also hedges the delta of what it really holds
    in the others, which their bands and limits keep away from their centres."""

    @classmethod
    def plain(cls, problem: Problem, allocation: Allocation | None = None) -> Self:
        """Delta, as a rule with the keys that matter to this problem."""
        zeros, costs = (0.0,) * len(problem.hedges), problem.hedge_costs
        return cls(
            zeros,
            zeros,
            zeros,
            vega=None if all(hedge.linear for hedge in problem.hedges) else 0.0,
            landing=1.0 if any(each.fixed for each in costs) else None,
            speed=1.0 if any(each.impact for each in costs) else None,
            allocation=allocation,
        )

    def idle(self) -> Self:
        """No hedge, as a rule whose band is never left."""
        return self.replace(band=jax.tree.map(lambda _: 1e12, self.band))

    def resolved(self, problem: Problem) -> Self:
        return _one_each(self, problem)

    def centre(self, view: View, half_width: Any, correction: Array | None = None) -> Array:
        """The middle of a band of this half-width, moved by a network's correction."""
        allocation, exposures = self.allocation, view.exposures
        own = allocation is not None and exposures is not None
        ratios = allocation.ratios(exposures, view.share_left > 0) if own else view
        aim = ratios.delta + column(self.shift) * ratios.gamma_shape
        aim += column(self.volatility_shift) * ratios.vanna_shape
        if self.vega is not None and ratios.vega_hedge is not None:
            aim += self.vega * ratios.vega_hedge
        centre = aim if correction is None else aim + correction
        if not own:
            return centre

        def held(centre: Array) -> Array:
            order = self.execute(view.position, centre, half_width)
            return order.outcome(view.position, allocation.allowed(order.position, view.position))

        centre += allocation.offset(exposures, held(centre) - aim)
        if allocation.overflow is None:
            return centre
        return centre + allocation.make_up(exposures, held(centre) - centre)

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
        half_width = self.half_width(view)
        return self.execute(view.position, self.centre(view, half_width), half_width), memory

    def decide(self, view: View) -> Array:
        order = self.order(view, None)[0]
        return order.outcome(view.position, order.position)


class AnyBaseline(Policy):
    """The rule inside Whalley and Wilmott's band too, so that one compiled program serves both."""

    rule: Rule = runtime()
    theory: WhalleyWilmott = runtime()

    @classmethod
    def standing_for(cls, policy: Policy, instruments: int) -> Policy:
        policy = simplified(policy)
        if type(policy) is Rule:
            return cls(policy, _NO_BAND)
        if type(policy) is WhalleyWilmott:
            return cls(_delta(instruments), policy)
        return policy

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        half_width = self.rule.half_width(view) + self.theory.half_width(view)
        centre = self.rule.centre(view, half_width)
        return self.rule.execute(view.position, centre, half_width), memory


_NO_BAND = WhalleyWilmott(cost=0.0)


def _one_each[P: Policy](policy: P, problem: Problem) -> P:
    for key, value in vars(policy).items():
        if isinstance(value, tuple) and len(value) != len(problem.hedges):
            raise SpecError(f"policy.{key}", "give one number, or one per hedge instrument")
    return policy


@functools.cache
def _delta(instruments: int) -> Rule:
    zeros = (0.0,) * instruments
    return Rule(zeros, zeros, zeros)
