"""Rough Bergomi: lognormal variance, driven by a fractional Brownian motion."""

from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Equity, State
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import Correlation, Substeps, Variance, VolOfVol
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, history, running_sum
from tailhedge.schedule import Schedule

MAX_STEPS = 2048
"""Every step remembers all before it, so work grows with the square of their number."""


class RoughBergomi(Equity):
    """v(t) = variance exp(Y(t) - Var Y(t) / 2), where Var Y(t) = vol_of_vol² t^(2 hurst)."""

    tag: ClassVar[str] = "rough_bergomi"
    series: ClassVar[tuple[str, ...]] = ("spot", "variance")
    prices_variance_swap: ClassVar[bool] = True

    variance: Annotated[Variance, Field(gt=0)] = eqx.field(kw_only=True)
    """Today's, and the mean on every later date."""
    hurst: Annotated[float, Field(gt=0, le=0.5)] = eqx.field(kw_only=True)
    vol_of_vol: VolOfVol = eqx.field(kw_only=True)
    correlation: Correlation = eqx.field(kw_only=True)
    substeps: Substeps = eqx.field(default=1, kw_only=True)

    def resolved(self, schedule: Schedule) -> Self:
        if (steps := schedule.steps * self.substeps) > MAX_STEPS:
            raise SpecError(
                "substeps", f"this times schedule.steps is {steps:,}; the most is {MAX_STEPS:,}"
            )
        return self

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        steps, dt = schedule.steps * self.substeps, schedule.dt / self.substeps
        lasting, passing = jax.random.split(key)
        shocks = normal(lasting, (steps, paths))
        # The hybrid scheme, with each lag weighted to carry exactly its share of the variance.
        dates = jnp.arange(steps + 1)
        spread = self.vol_of_vol**2 * (dates * dt) ** (2 * self.hurst)
        weights = jnp.sqrt(jnp.maximum(jnp.diff(spread, prepend=0), 0))
        shared = jnp.sqrt(2 * self.hurst) / (self.hurst + 0.5)
        own = weights[1] * jnp.sqrt(jnp.maximum(1 - shared**2, 0))
        lags = jnp.maximum(dates[:, None] - dates, 0)
        kernel = (weights * jnp.where(dates == 1, shared, 1))[lags[:, :-1]]
        remembered, rho = jnp.matmul(kernel[1:], shocks, precision="highest"), self.correlation

        def step(state: Any, on: Any) -> Any:
            date, shock, remembered = on
            fresh, other = normal(jax.random.fold_in(passing, date), (2, paths))
            accrued = state[1] * dt
            move = jnp.sqrt(accrued) * (rho * shock + jnp.sqrt(1 - rho**2) * other) - accrued / 2
            variance = self.variance * jnp.exp(remembered + own * fresh - spread[date] / 2)
            return state[0] + self.growth * dt + move, variance

        start = jnp.zeros(paths), jnp.zeros(paths) + self.variance
        logs, variance = history(step, start, (dates[1:], shocks, remembered))
        spot, accrued = self.spot * jnp.exp(logs), variance[:-1] * dt

        def look_ahead(known: Array, on: Any) -> tuple[Array, Array]:
            """The variance expected after a date, from the shocks up to it."""
            weights, shock, lag = on
            known += weights[:, None] * shock
            expected = jnp.exp(known - (spread - spread[lag])[:-1, None] / 2)
            return known, jnp.matmul(1.0 * (lag[:-1] > 0), expected, precision="highest")

        inputs = kernel[:-1].T, shocks, lags.T[1:]
        later = jax.lax.scan(look_ahead, jnp.zeros_like(shocks), inputs)[1]
        later = jnp.concatenate([jnp.full((1, paths), steps - 1.0), later])
        settled = running_sum(accrued)[jnp.minimum(dates + 1, steps)]
        swap = settled + self.variance * dt * later
        on_dates = slice(None, None, self.substeps)
        return by_path(
            spot=spot[on_dates], variance=variance[on_dates], variance_swap=swap[on_dates]
        )

    def marking_volatility(self, state: State, years: Any) -> Any:
        # About this share of the log variance's move to date is still there over an option's life.
        kept = 2 * self.hurst / (self.hurst + 0.5)
        spread = self.vol_of_vol**2 * state.get("time", 0.0) ** (2 * self.hurst)
        xp = namespace(self, state)
        move = xp.log(xp.maximum(state["variance"] / self.variance, 1e-12))
        return xp.sqrt(self.variance * xp.exp(kept * (move + (1 - kept) * spread / 2)))

    def opening(self) -> dict[str, Any]:
        return {"spot": self.spot, "variance": self.variance}

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility already tells the variance

    def stressed(self, volatility: float) -> Self:
        return self.scaled(variance=volatility**2)
