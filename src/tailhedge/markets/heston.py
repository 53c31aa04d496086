"""Heston's stochastic variance."""

from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.markets.base import State, column
from tailhedge.markets.correlated import Correlated
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import (
    Correlation,
    Reversion,
    Substeps,
    Variance,
    VolOfVol,
    one_or_list,
)
from tailhedge.markets.paths import Paths
from tailhedge.markets.square_root import SquareRootStep
from tailhedge.markets.stepping import by_path, elapsed, evolve, mean_decay, substeps_for
from tailhedge.markets.transformed import Transformed
from tailhedge.schedule import Schedule


class Heston(Correlated, Transformed):
    """dv = mean_reversion (long_run_variance - v) dt + vol_of_vol sqrt(v) dW."""

    tag: ClassVar[str] = "heston"
    series: ClassVar[tuple[str, ...]] = ("spot", "variance")
    prices_variance_swap: ClassVar[bool] = True

    variance: Annotated[Any, one_or_list(Variance)] = eqx.field(kw_only=True)
    long_run_variance: Annotated[Any, one_or_list(Variance)] = eqx.field(kw_only=True)
    mean_reversion: Annotated[Any, one_or_list(Reversion)] = eqx.field(kw_only=True)
    vol_of_vol: Annotated[Any, one_or_list(VolOfVol)] = eqx.field(kw_only=True)
    correlation: Annotated[Any, one_or_list(Correlation)] = eqx.field(kw_only=True)
    """Between an asset's return and its own variance."""
    substeps: Substeps | None = eqx.field(default=None, kw_only=True)
    """Of the simulation, from one date to the next. Default: as many as the parameters need."""

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        substeps = substeps_for(self.substeps, schedule.dt * self._steps_a_year(schedule))
        dt, shape, rho = schedule.dt / substeps, self.shape(paths), column(self.correlation)

        def step(state: Any, key: Array, _: Array) -> Any:
            shock, other = normal(key, (2, *shape))
            if self.assets > 1:
                # Each variance follows its own asset's return, so any matrix can be met.
                common, apart = self.correlate(shock), jnp.sqrt(1 - rho**2)
                shock, other = rho * common + apart * other, apart * common - rho * other
            move, variance, accrued = self._step(state[1], shock, other, dt)
            return state[0] + move, variance, state[2] + accrued

        zero = jnp.zeros(shape)
        start = zero, zero + column(self.variance), zero
        logs, variance, accrued = evolve(step, start, key, schedule.steps, substeps)
        years = elapsed(schedule, logs)
        return by_path(
            spot=column(self.spot) * jnp.exp(logs + self.growth * years),
            variance=variance,
            variance_swap=accrued + years[::-1] * self._mean_variance(variance, years[::-1]),
        )

    def marking_volatility(self, state: State, years: Any) -> Any:
        variance = self._mean_variance(state["variance"], years)
        return namespace(variance).maximum(variance, 1e-6) ** 0.5

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility already tells the variance

    def stressed(self, volatility: float) -> Self:
        return self.scaled(
            variance=volatility**2, long_run_variance=volatility**2, vol_of_vol=volatility
        )

    def transform(self, u: np.ndarray, years: Any, variance: Any) -> np.ndarray:
        reversion, xi = max(self.mean_reversion, 1e-9), self.vol_of_vol
        a, b = u * (u + 1j), reversion - 1j * self.correlation * xi * u
        d = np.sqrt(b * b + a * xi**2)
        span, limit = -np.expm1(-d * years) / d, -a / (b + d)
        y = limit * xi**2 * span / 2
        small = abs(y) < 1e-4
        ratio = np.where(small, 1 - y / 2 + y * y / 3, np.log(1 + y) / np.where(small, 1, y))
        level = reversion * self.long_run_variance * limit * (years - span * ratio)
        return np.exp(level - variance * (a * span / (2 + 2 * y)))

    def _mean_variance(self, variance: Any, years: Any) -> Any:
        level, reversion = column(self.long_run_variance), column(self.mean_reversion)
        return level + (variance - level) * mean_decay(reversion, years)

    def _steps_a_year(self, schedule: Schedule) -> Any:
        """Short enough that a step is small beside the variance, and that its price has a mean."""
        usual = jnp.maximum(self._mean_variance(column(self.variance), schedule.horizon), 1e-4)
        xi = column(self.vol_of_vol)
        rough = jnp.minimum(xi**2 / usual / 0.3, 16 / schedule.dt)
        return jnp.maximum(rough, 8 * (column(self.mean_reversion) + xi))

    def _step(self, variance: Array, shock: Array, other: Array, dt: Any) -> tuple[Array, ...]:
        """The log return, whose exponential has mean 1; the next variance; its integral."""
        level, reversion = column(self.long_run_variance), column(self.mean_reversion)
        xi, rho = column(self.vol_of_vol), column(self.correlation)
        span = dt * mean_decay(reversion, dt)
        gain = 2 / (2 - reversion * span)
        # These weights on the two ends give the integral its exact conditional mean.
        weight = span * gain / 2
        middle = level * jnp.maximum(dt - 2 * weight, 0)
        law = SquareRootStep.of(variance, level, reversion, xi, dt)
        after, move = law.draw(shock, slope=rho * gain - rho**2 * weight * xi / 2)
        accrued = weight * (variance + after) + middle
        # The variance's two ends tell only part of its Brownian motion; the rest is added here.
        untold = jnp.maximum(weight * (variance + law.mean) + middle - gain**2 * law.spread, 0)
        rest = (1 - rho**2) * accrued + rho**2 * untold
        return move + jnp.sqrt(rest) * other - rest / 2, after, accrued
