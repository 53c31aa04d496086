"""Hedge instruments. Each is traded at its true price under the market, never at a proxy."""

import abc
import math
from typing import Annotated, Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.costs import Costs
from tailhedge.errors import SpecError
from tailhedge.markets.base import Market, State
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Count, Positive
from tailhedge.spec.part import Part
from tailhedge.valuation.black_scholes import vanilla
from tailhedge.valuation.greeks import Conditions


class Quote(NamedTuple):
    """One unit on one date. The price is true; the rest are proxies that feed the baselines."""

    price: Any
    delta: Any
    gamma: Any = 0.0
    gamma_scale: Any = 1.0
    """About what the greek would be at the money, like `vega_scale`."""
    vega: Any = 0.0
    vega_scale: Any = 1.0


class Hedge(Part):
    """Something that may be traded on every date."""

    selector: ClassVar[str] = "type"
    linear: ClassVar[bool] = True
    """True if it hedges delta, false if it hedges volatility."""
    faint: ClassVar[float] = 0.0
    """The share of a greek's scale below which it hedges next to nothing."""
    series: ClassVar[tuple[str, ...]] = ()
    """What it needs of the market's paths besides their state."""

    asset: Annotated[int, Field(ge=0)] = eqx.field(default=0, kw_only=True)
    multiplier: Positive = eqx.field(default=1.0, kw_only=True)
    lot: Positive | None = eqx.field(default=None, kw_only=True)
    """Positions are whole multiples of this."""
    costs: Costs | None = eqx.field(default=None, kw_only=True)
    """This instrument's own costs, in place of the problem's."""

    def last_step(self, schedule: Schedule) -> int:
        expiry = getattr(self, "expiry", None) or schedule.steps
        if expiry < schedule.steps:
            raise SpecError(
                "expiry", f"a hedge must last to the horizon, step {schedule.steps}; got {expiry}"
            )
        return expiry

    def carry(self, market: Market) -> tuple[float, float]:
        """The yield that holding it earns, and the rate at which its price is financed."""
        return 0.0, market.rate

    def rent(self, market: Market, dt: float) -> float:
        """What it costs to hold over a step, whatever its price."""
        return 0.0

    def faint_move(self, opening: Conditions) -> Any:
        """A move in its price over a step that is too small to hedge with.

        Smaller ones are rounding, or hide a loss too rare to be drawn. Either looks like free
        money to a learner that may scale its position up to match.
        """
        return 0.0

    def pricer(self, market: Market, schedule: Schedule) -> Any:
        """Whatever `quote` needs, made once. `SpecError` if the market has no true price."""
        return None

    @abc.abstractmethod
    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        """`now.years` is at least a step; `years_left` is the true time to expiry."""

    def _unpriced(self, market: Market) -> SpecError:
        model = market.tag or type(market).__name__
        return SpecError(
            "type", f"'{self.tag}' has no true price under market.model = '{model}', so it "
            "cannot be traded there",
        )  # fmt: skip


class Spot(Hedge):
    """The underlying itself. It earns its dividend and is financed at the interest rate."""

    tag: ClassVar[str] = "spot"

    def carry(self, market: Market) -> tuple[float, float]:
        return market.income(self.asset), market.rate

    def rent(self, market: Market, dt: float) -> float:
        return market.anchor(dt) * math.exp(market.income(self.asset) * dt)

    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        return Quote(now.spot, 1.0)


class Future(Hedge):
    """A future at its cost-of-carry price. Gains are settled on every date."""

    tag: ClassVar[str] = "future"

    expiry: Count | None = None
    """A step at or after the horizon. Default: the horizon."""

    def carry(self, market: Market) -> tuple[float, float]:
        return 0.0, 0.0

    def pricer(self, market: Market, schedule: Schedule) -> Market:
        return market

    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        carry = (now.rate - pricer.income(self.asset)) * years_left
        basis = namespace(carry).exp(carry)
        return Quote(now.spot * basis + pricer.anchor(years_left), basis)


class VarianceSwapHedge(Hedge):
    """Pays the variance accumulated to the horizon, not annualised."""

    tag: ClassVar[str] = "variance_swap"
    linear: ClassVar[bool] = False
    series: ClassVar[tuple[str, ...]] = ("variance_swap",)

    def faint_move(self, opening: Conditions) -> Any:
        return 1e-3 * opening.volatility**2 * opening.years

    def pricer(self, market: Market, schedule: Schedule) -> None:
        if not market.prices_variance_swap:
            raise self._unpriced(market)

    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        swap, discount = jnp.atleast_2d(state["variance_swap"]), jnp.exp(-now.rate * years_left)
        vega = 2 * now.volatility * now.years * discount
        return Quote(discount * swap[self.asset], 0.0, vega=vega, vega_scale=vega)


class OptionHedge(Hedge):
    linear: ClassVar[bool] = False
    faint: ClassVar[float] = 0.02
    sign: ClassVar[int]

    strike: Positive
    expiry: Count | None = None
    """A step at or after the horizon. Default: the horizon."""

    def faint_move(self, opening: Conditions) -> Any:
        return self.faint * opening.forward * opening.volatility * opening.dt**0.5

    def pricer(self, market: Market, schedule: Schedule) -> Any:
        if market.lognormal:
            return None
        steps = self.last_step(schedule)
        pricer = market.option_pricer(self.sign, self.strike, steps, schedule, self.asset)
        if pricer is None:
            raise self._unpriced(market)
        return pricer

    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        greeks = vanilla(self.sign, self.strike, now)
        price = jnp.maximum(greeks.value, 0) if pricer is None else pricer(now.step, state)
        spot = jnp.atleast_2d(state["spot"])[self.asset]
        payoff = jnp.maximum(self.sign * (spot - self.strike), 0)
        return Quote(
            price=jnp.where(years_left > 0, price, payoff),
            delta=greeks.delta,
            gamma=greeks.gamma,
            gamma_scale=1 / (now.spot * now.spread),
            vega=greeks.vega,
            vega_scale=now.forward * jnp.sqrt(now.years),
        )


class CallHedge(OptionHedge):
    """A European call, traded on every date."""

    tag: ClassVar[str] = "call"
    sign: ClassVar[int] = 1


class PutHedge(OptionHedge):
    """A European put, traded on every date."""

    tag: ClassVar[str] = "put"
    sign: ClassVar[int] = -1
