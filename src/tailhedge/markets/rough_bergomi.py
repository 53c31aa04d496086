"""Rough Bergomi: lognormal variance, driven by a fractional Brownian motion."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Equity, State
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import Correlation, Variance, VolOfVol
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, history
from tailhedge.schedule import Schedule

MAX_STEPS = 2048
"""Every step remembers all before it, so work grows with the square of their number."""
_FEWEST_STEPS = 30


class _Weights(NamedTuple):
    in_mean: Array
    """By lag: a shock's weight in the mean of Y over a step."""
    explained: Array
    """By step, like the next: the variance of Y that earlier steps' shocks explain."""
    rest: Array
    latest: Array
    """The further weight of a step's own shock in Y at its end."""
    fresh: Array
    """By step: the weight there of an independent draw, which makes the variance up to `spread`."""
    spread: Array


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
    substeps: Annotated[int, Field(gt=0, le=1000)] | None = eqx.field(default=None, kw_only=True)
    """Of the simulation, from one date to the next. Default: enough for 30 in all."""

    def resolved(self, schedule: Schedule) -> Self:
        if (steps := schedule.steps * self._substeps(schedule)) > MAX_STEPS:
            raise SpecError(
                "substeps", f"this times schedule.steps is {steps:,}; the most is {MAX_STEPS:,}"
            )
        return self

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        substeps = self._substeps(schedule)
        steps, dt = schedule.steps * substeps, schedule.dt / substeps
        lasting, passing = jax.random.split(key)
        shocks = normal(lasting, (steps, paths))
        weights, lags = self._weights(steps, dt), jnp.arange(steps + 1)[:, None] - jnp.arange(steps)
        kernel = jnp.where(lags < 0, 0, weights.in_mean[jnp.maximum(lags, 0)])
        pasts = jnp.matmul(kernel * (lags > 0), shocks, precision="highest")

        def step(state: Any, index: Array) -> Any:
            shock, past = shocks[index], pasts[index]
            fresh, other = normal(jax.random.fold_in(passing, index), (2, paths))
            root = jnp.sqrt(self.variance * dt) * jnp.exp(past / 2 - weights.explained[index] / 4)
            move = self._log_return(root, weights.in_mean[0], weights.rest[index], shock, other)
            # Y on a date lies between its means over the steps on either side.
            end = (past + pasts[index + 1]) / 2 + weights.latest * shock
            end += weights.fresh[index] * fresh - weights.spread[index] / 2
            return state[0] + self.growth * dt + move, self.variance * jnp.exp(end)

        start = jnp.zeros(paths), jnp.zeros(paths) + self.variance
        logs, variance = history(step, start, jnp.arange(steps))

        def look_ahead(known: Array, on: Any) -> tuple[Array, Array]:
            """Each step's variance as it is expected from the shocks so far, summed."""
            column, shock = on
            known += column[:, None] * (shock - column[:, None] / 2)
            return known, jnp.matmul(jnp.ones(steps), jnp.exp(known), precision="highest")

        later = jax.lax.scan(look_ahead, jnp.zeros_like(shocks), (kernel[:-1].T, shocks))[1]
        swap = self.variance * dt * jnp.concatenate([jnp.full((1, paths), float(steps)), later])
        series = {"spot": self.spot * jnp.exp(logs), "variance": variance, "variance_swap": swap}
        return by_path(**{name: values[::substeps] for name, values in series.items()})

    def _substeps(self, schedule: Schedule) -> int:
        return self.substeps or math.ceil(_FEWEST_STEPS / schedule.steps)

    def _weights(self, steps: int, dt: Any) -> _Weights:
        hurst, lags = self.hurst, jnp.arange(1.0, steps + 1)
        size = self.vol_of_vol * dt**hurst

        def change(power: Any, by: int) -> Array:
            """(lag + by) ** power - lag ** power, with no cancellation."""
            return lags**power * jnp.expm1(power * jnp.log1p(by / lags))

        newest = size * jnp.sqrt(2 * hurst) / (hurst + 0.5)
        bends = jnp.insert(change(hurst + 1.5, 1) + change(hurst + 1.5, -1), 0, 1)
        in_mean = newest * bends / (hurst + 1.5)
        explained = jnp.cumsum(in_mean[:-1].at[0].set(0) ** 2)
        whole = -(size**2) * change(2 * hurst + 1, -1) / (2 * hurst + 1)
        shared = jnp.cumsum(((in_mean[:-1] + in_mean[1:]) / 2).at[0].set(newest) ** 2)
        spread = jnp.maximum(size**2 * lags ** (2 * hurst), shared)
        latest, fresh = newest - in_mean[1] / 2, jnp.sqrt(jnp.maximum(spread - shared, 0))
        return _Weights(in_mean, explained, whole - explained, latest, fresh, spread)

    def _log_return(
        self, root: Array, weight: Array, unexplained: Array, shock: Array, other: Array
    ) -> Array:
        """Over a step whose expected variance is `root` squared. Its exponential has mean 1.

        The variance moves within the step, by `weight` times the shock and more. That weakens the
        correlation and adds a term in the squared shock, without which the skew is understated.
        """
        kept = self.correlation * jnp.exp(-unexplained / 8)
        linear = kept * root
        square = jnp.minimum(linear * weight / 2, 0.125)  # from 1/2 up, the price has no mean
        tied = linear * shock + square * shock**2
        tied += jnp.log(1 - 2 * square) / 2 - linear**2 / (2 - 4 * square)
        share = jnp.sqrt(jnp.maximum(1 - kept**2 * (1 + weight**2 / 2), 0))
        rest = share * root * jnp.exp(weight * shock / 2 - weight**2 / 4)
        return tied + rest * (other - rest / 2)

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
