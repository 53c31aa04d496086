"""Heston's stochastic variance, simulated by the quadratic-exponential scheme."""

from typing import Annotated, Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.markets.base import Market, State
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Rate, fraction_below
from tailhedge.valuation.fourier import vanilla_value

Variance = Annotated[float, Field(ge=0), fraction_below(4, "write 0.04 for a volatility of 20%")]


class Heston(Market):
    """dv = mean_reversion (long_run_variance - v) dt + vol_of_vol sqrt(v) dW."""

    tag: ClassVar[str] = "heston"
    series: ClassVar[tuple[str, ...]] = ("spot", "variance")
    prices_variance_swap: ClassVar[bool] = True

    variance: Variance = eqx.field(kw_only=True)
    long_run_variance: Variance = eqx.field(kw_only=True)
    mean_reversion: Annotated[float, Field(ge=0, le=1000)] = eqx.field(kw_only=True)
    vol_of_vol: Annotated[float, Field(ge=0), fraction_below(20, "write 0.5 for 50%")] = eqx.field(
        kw_only=True
    )
    correlation: Annotated[float, Field(ge=-1, le=1)] = eqx.field(kw_only=True)
    drift: Rate | None = None
    substeps: Annotated[int, Field(gt=0, le=1000)] = 1

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        drift = self.rate - self.dividend if self.drift is None else self.drift
        terms = self.long_run_variance, self.mean_reversion, self.vol_of_vol, self.correlation
        scheme = _Scheme(*terms, schedule.dt / self.substeps)

        def date(state: Any, step: Array) -> Any:
            def substep(index: Array, state: Any) -> Any:
                shocks = jax.random.normal(jax.random.fold_in(key, index), (2, paths))
                move, variance, accrued = scheme.step(state[1], *shocks)
                return state[0] + move, variance, state[2] + accrued

            first = step * self.substeps
            state = jax.lax.fori_loop(first, first + self.substeps, substep, state)
            return state, state

        zero = jnp.zeros(paths)
        start = zero, zero + self.variance, zero
        later = jax.lax.scan(date, start, jnp.arange(schedule.steps))[1]
        logs, variance, accrued = (
            jnp.concatenate([x[None], xs]).T for x, xs in zip(start, later, strict=True)
        )
        years = np.arange(schedule.steps + 1) * schedule.dt
        return {
            "spot": self.spot * jnp.exp(logs + drift * years),
            "variance": variance,
            "variance_swap": accrued + years[::-1] * self._mean_variance(variance, years[::-1]),
        }

    def marking_volatility(self, state: State, years: Any) -> Any:
        xp = state["variance"].__array_namespace__()
        return xp.sqrt(xp.maximum(self._mean_variance(state["variance"], years), 1e-6))

    def opening(self) -> dict[str, Any]:
        return {"spot": self.spot, "variance": self.variance}

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility already tells the variance

    def risk_neutral(self) -> Self:
        return self.replace(drift=None)

    def vanilla_price(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> float:
        years = steps * schedule.dt
        forward = self.spot * np.exp((self.rate - self.dividend) * years)
        value = vanilla_value(lambda u: self._transform(u, years), sign, forward, strike)
        return float(np.exp(-self.rate * years) * value)

    def stressed(self, volatility: float) -> Self:
        return self.replace(
            variance=volatility**2 * self.variance,
            long_run_variance=volatility**2 * self.long_run_variance,
            vol_of_vol=volatility * self.vol_of_vol,
        )

    def _mean_variance(self, variance: Any, years: Any) -> Any:
        xp = variance.__array_namespace__()
        decay = xp.maximum(self.mean_reversion * years, 1e-12)
        return self.long_run_variance - (variance - self.long_run_variance) * (
            xp.expm1(-decay) / decay
        )

    def _transform(self, u: np.ndarray, years: Any) -> np.ndarray:
        reversion, xi = max(self.mean_reversion, 1e-9), self.vol_of_vol
        a, b = u * (u + 1j), reversion - 1j * self.correlation * xi * u
        d = np.sqrt(b * b + a * xi**2)
        span, limit = -np.expm1(-d * years) / d, -a / (b + d)
        y = limit * xi**2 * span / 2
        small = abs(y) < 1e-4
        ratio = np.where(small, 1 - y / 2 + y * y / 3, np.log(1 + y) / np.where(small, 1, y))
        level = reversion * self.long_run_variance * limit * (years - span * ratio)
        return np.exp(level - self.variance * a * span / (2 + 2 * y))


class _Scheme(NamedTuple):
    """Andersen's QE step, arranged so that it never divides by vol-of-vol or mean reversion."""

    level: Any
    reversion: Any
    vol_of_vol: Any
    correlation: Any
    dt: Any

    def step(self, variance: Array, shock: Array, other: Array) -> tuple[Array, Array, Array]:
        """The log return, whose exponential has mean 1; the next variance; its integral."""
        xi, rho = self.vol_of_vol, self.correlation
        decay = jnp.maximum(self.reversion * self.dt, 1e-12)
        lost = -jnp.expm1(-decay)
        span = self.dt * lost / decay
        mean = jnp.maximum(variance + (self.level - variance) * lost, 1e-15)
        spread = span * (variance * (1 - lost) + self.level * lost / 2)
        psi = xi**2 * spread / mean**2
        # These weights on the two ends give the integral its exact conditional mean.
        weight = span / (2 - lost)
        middle = self.level * jnp.maximum(self.dt - 2 * weight, 0)
        gain = 2 / (2 - lost)
        slope = rho * gain - rho**2 * weight * xi / 2

        room = 2 - jnp.minimum(psi, 1.5)
        root = jnp.sqrt(spread / (room + jnp.sqrt(2 * room)))
        c = xi * root / mean
        tilt = slope * root / (1 + c * c)
        bend = 1 - 2 * tilt * c
        squared = mean * (1 + c * shock) ** 2 / (1 + c * c)
        squared_move = tilt * (2 * shock + c * shock**2 - 2 * tilt / bend)

        chance, size = 2 / (psi + 1), mean * (psi + 1) / 2
        tail = jnp.maximum(0.5 - 0.5 * jax.lax.erf(shock * 0.5**0.5), 2**-26)
        jumped = size * jnp.maximum(jnp.log(chance / tail), 0)
        push = slope / jnp.maximum(xi, 1e-12)

        smooth = psi <= 1.5
        after = jnp.where(smooth, squared, jumped)
        excess = jnp.where(smooth, -2 * tilt * c, push * mean / (1 - push * size))
        move = jnp.where(smooth, squared_move, push * jumped)
        move += jnp.where(smooth, 0.5, -1.0) * jnp.log1p(excess)
        accrued = weight * (variance + after) + middle
        # The variance's two ends tell only part of its Brownian motion; the rest is added here.
        untold = jnp.maximum(weight * (variance + mean) + middle - gain**2 * spread, 0)
        rest = (1 - rho**2) * accrued + rho**2 * untold
        return move + jnp.sqrt(rest) * other - rest / 2, after, accrued
