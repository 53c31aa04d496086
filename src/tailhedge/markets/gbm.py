"""Geometric Brownian motion."""

from typing import ClassVar, Self

import equinox as eqx
import jax
from jax import Array

from tailhedge.markets.base import Market, compound
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Rate, Volatility


class GBM(Market):
    """Lognormal prices with constant volatility, simulated exactly."""

    tag: ClassVar[str] = "gbm"
    lognormal: ClassVar[bool] = True

    volatility: Volatility = eqx.field(kw_only=True)
    drift: Rate | None = None
    """The expected growth rate of the price. Default: `rate - dividend`, which offers no edge."""

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        drift = self.rate - self.dividend if self.drift is None else self.drift
        shocks = jax.random.normal(key, (schedule.steps, paths))
        spread = self.volatility * schedule.dt**0.5
        return {"spot": compound(self.spot, drift * schedule.dt - spread**2 / 2 + spread * shocks)}

    def risk_neutral(self) -> Self:
        return self.replace(drift=None)
