"""Quantities that revert to a level: rates, spreads, commodities that cannot be stored."""

import abc
import math
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array
lazy from scipy.special import chndtr

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Market, State
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import Reversion, Substeps
from tailhedge.markets.paths import Paths
from tailhedge.markets.square_root import SquareRootStep
from tailhedge.markets.stepping import by_path, evolve, history, mean_decay, substeps_for
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Amount, NonNegative, Positive
from tailhedge.valuation.black_scholes import normal_cdf, normal_pdf
from tailhedge.valuation.greeks import Conditions

MAX_DECAY = 20
"""Of mean reversion times the horizon. Beyond it, float32 loses today's value altogether."""


class MeanReverting(Market):
    """Forwards are expected values, and holding spot pays away its expected move.

    So the pull toward the level is in every price, and is no edge.
    """

    martingale: ClassVar[bool] = True
    positive: ClassVar[bool] = False

    level: Amount = eqx.field(kw_only=True)
    mean_reversion: Reversion = eqx.field(kw_only=True)
    volatility: Positive = eqx.field(kw_only=True)
    reverting_marks: bool = eqx.field(default=True, kw_only=True)
    """False marks path-dependent legs as if nothing reverted: quicker, and a poor hedge."""

    @abc.abstractmethod
    def variance_after(self, value: Any, years: Any) -> Any:
        """The variance of the value, `years` later."""

    @abc.abstractmethod
    def expected_call(self, strike: float, years: float) -> float:
        """The undiscounted price of a call."""

    def check(self) -> None:
        if self.spot == 0:
            raise SpecError("spot", "this sets the scale of moves, so it cannot be exactly 0")
        if self.dividend:
            raise SpecError("dividend", "`level` and `mean_reversion` already set this carry")
        size = max(abs(self.spot), abs(self.level), 0.05)
        if self.variance_after(size, 1e-6) > 1e-6 * (5 * size) ** 2:
            raise SpecError(
                "volatility", "this moves the value by over 500% a year; write 0.01 for 1%"
            )

    def resolved(self, schedule: Schedule) -> Self:
        if self.mean_reversion * schedule.horizon > MAX_DECAY:
            raise SpecError(
                "mean_reversion", f"this times the horizon in years should be at most {MAX_DECAY}"
            )
        return self

    @property
    def reverts(self) -> bool:
        return self.reverting_marks

    def income(self, asset: int = 0) -> Any:
        return self.rate + self.mean_reversion

    def anchor(self, years: Any) -> Any:
        return -self.level * namespace(self, years).expm1(-self.mean_reversion * years)

    def forward(self, value: Any, years: Any) -> Any:
        return self.anchor(years) + value * namespace(self, years).exp(-self.mean_reversion * years)

    def marking_volatility(self, state: State, years: Any) -> Any:
        xp = namespace(self, state, years)
        deviation = xp.sqrt(self.variance_after(state["spot"], years)) + 1e-6 * abs(self.spot)
        return deviation / xp.maximum(self.forward(state["spot"], years), deviation) / years**0.5

    def risk_neutral(self) -> Self:
        return self

    def vanilla_price(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> float | None:
        years = steps * schedule.dt
        parity = 0 if sign > 0 else strike - self.forward(self.spot, years)
        value = math.exp(-self.rate * years) * (self.expected_call(strike, years) + parity)
        return max(float(value), 0.0) if math.isfinite(value) else None


class Vasicek(MeanReverting):
    """dx = mean_reversion (level - x) dt + volatility dW, simulated exactly. It may go negative."""

    tag: ClassVar[str] = "vasicek"

    spot: Amount = 100.0

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        dt = schedule.dt
        moves = self.variance_after(0, dt) ** 0.5 * normal(key, (schedule.steps, paths))
        start = jnp.zeros(paths) + self.spot
        return by_path(spot=history(lambda x, move: self.forward(x, dt) + move, start, moves))

    def variance_after(self, value: Any, years: Any) -> Any:
        kept = mean_decay(2 * self.mean_reversion, years)
        return self.volatility**2 * years * kept

    def displaced(self, now: Conditions) -> Conditions:
        # Far enough above zero, a lognormal is as good as a normal.
        shift = abs(self.spot) + abs(self.level) + 30 * self.variance_after(0, 1.0) ** 0.5
        xp, deviation = namespace(now), self.variance_after(0, now.years) ** 0.5
        forward = xp.maximum(now.forward + shift, deviation)
        spot = forward * xp.exp((now.dividend - now.rate) * now.years)
        volatility = deviation / forward / now.years**0.5
        return now._replace(spot=spot, volatility=volatility, displacement=shift)

    def expected_call(self, strike: float, years: float) -> float:
        return float(self.expected_payoff(1, strike, self.spot, years))

    def expected_payoff(self, sign: Any, strike: Any, value: Any, years: Any) -> Array:
        """Bachelier's formula, for a call (`sign` 1) or put (-1)."""
        deviation = self.variance_after(value, years) ** 0.5
        d = sign * (self.forward(value, years) - strike) / deviation
        return deviation * namespace(d).maximum(d * normal_cdf(d) + normal_pdf(d), 0)

    def option_pricer(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> VasicekOption:
        return VasicekOption(self, float(sign), strike, float(steps), schedule.dt)


class VasicekOption(eqx.Module):
    market: Vasicek
    sign: float
    strike: float
    expiry: float
    dt: float

    def __call__(self, step: Array, state: State) -> Array:
        xp = namespace(self, step, state)
        years = xp.maximum(self.expiry - step, 1) * self.dt
        payoff = self.market.expected_payoff(self.sign, self.strike, state["spot"], years)
        return xp.exp(-self.market.rate * years) * payoff


class CIR(MeanReverting):
    """dx = mean_reversion (level - x) dt + volatility sqrt(x) dW. It may touch zero."""

    tag: ClassVar[str] = "cir"

    level: NonNegative = eqx.field(kw_only=True)
    substeps: Substeps | None = eqx.field(default=None, kw_only=True)
    """Of the simulation, from one date to the next. Default: as many as the parameters need."""

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        usual = self.forward(self.spot, schedule.horizon / 2)
        wanted = jnp.minimum(self.volatility**2 * schedule.dt / usual / 0.05, 16)
        substeps = substeps_for(self.substeps, wanted)

        def step(value: Array, key: Array, _: Array) -> Array:
            law = self._law(value, schedule.dt / substeps)
            return law.draw(normal(key, (paths,)))[0]

        start = jnp.zeros(paths) + self.spot
        return by_path(spot=evolve(step, start, key, schedule.steps, substeps))

    def variance_after(self, value: Any, years: Any) -> Any:
        return self.volatility**2 * self._law(abs(value), years).spread

    def expected_call(self, strike: float, years: float) -> float:

        span = years * mean_decay(self.mean_reversion, years)
        unit = self.volatility**2 * span / 4
        freedom = max(4 * self.mean_reversion * self.level / self.volatility**2, 1e-9)
        shift = self.spot * math.exp(-self.mean_reversion * years) / unit
        above = [1 - chndtr(strike / unit, freedom + extra, shift) for extra in (0, 2, 4)]
        return unit * (freedom * above[1] + shift * above[2]) - strike * above[0]

    def _law(self, value: Any, years: Any) -> SquareRootStep:
        return SquareRootStep.of(value, self.level, self.mean_reversion, self.volatility, years)
