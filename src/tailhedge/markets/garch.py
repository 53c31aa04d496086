"""GJR-GARCH: volatility that clusters, and rises more after a fall."""

from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Equity, State
from tailhedge.markets.draws import fine_uniform
from tailhedge.markets.fields import Variance
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import (
    by_path,
    compound,
    elapsed,
    history,
    mean_decay,
    running_sum,
)
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Share

LARGEST_MOVE = 0.95
"""Simple returns are cut off here on both sides, which keeps prices above zero and fair."""


class GARCH(Equity):
    """v' = omega + (alpha + gamma [z < 0]) v z² + beta v, once a step; a return is sqrt(v dt) z."""

    tag: ClassVar[str] = "garch"
    series: ClassVar[tuple[str, ...]] = ("spot", "variance")

    long_run_variance: Annotated[Variance, Field(gt=0)] = eqx.field(kw_only=True)
    """Annualised. It sets omega."""
    alpha: Share = eqx.field(kw_only=True)
    beta: Share = eqx.field(kw_only=True)
    gamma: Annotated[float, Field(ge=-1, le=2)] = eqx.field(default=0.0, kw_only=True)
    degrees_of_freedom: Annotated[float, Field(gt=2)] | None = eqx.field(default=None, kw_only=True)
    """Of Student's t, scaled to a variance of 1. Default: normal shocks."""
    variance: Variance | None = eqx.field(default=None, kw_only=True)
    """Of the first step, annualised. Default: the long-run variance."""

    def check(self) -> None:
        if self.alpha + self.gamma < 0:
            raise SpecError("gamma", "alpha + gamma is below 0, so variance could turn negative")
        if self.persistence >= 1:
            raise SpecError(
                "beta",
                f"alpha + gamma / 2 + beta is {self.persistence:g}; it should be under 1, or "
                "variance grows without bound",
            )

    @property
    def persistence(self) -> Any:
        return self.alpha + self.gamma / 2 + self.beta

    @property
    def prices_variance_swap(self) -> bool:  # type: ignore[override]
        # With fatter tails, much of the variance lies in moves too rare ever to be drawn.
        return self.degrees_of_freedom is None or self.degrees_of_freedom >= 3

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        shocks = self._shocks(key, (schedule.steps, paths))
        variance = self.filter(shocks)
        moves = jnp.sqrt(variance[:-1] * schedule.dt) * shocks
        returns = self.growth * schedule.dt + jnp.log1p(
            jnp.clip(moves, -LARGEST_MOVE, LARGEST_MOVE)
        )
        years_left = elapsed(schedule, variance)[::-1]
        to_come = years_left * self._mean_variance(variance, years_left / schedule.dt)
        return by_path(
            spot=compound(self.spot, returns),
            variance=variance,
            variance_swap=running_sum(moves**2) + to_come,
        )

    def filter(self, shocks: Array) -> Array:
        """The variance of each next step, given standardised shocks with dates first."""
        omega = self.long_run_variance * (1 - self.persistence)
        kept = self.beta + (self.alpha + self.gamma * (shocks < 0)) * shocks**2
        start = jnp.zeros_like(shocks[0]) + self.opening()["variance"]
        return history(lambda variance, share: omega + variance * share, start, kept)

    def marking_volatility(self, state: State, years: Any) -> Any:
        variance = self._mean_variance(state["variance"], years / state.get("dt", 1 / 252))
        return namespace(variance).maximum(variance, 1e-6) ** 0.5

    def opening(self) -> dict[str, Any]:
        variance = self.long_run_variance if self.variance is None else self.variance
        return {"spot": self.spot, "variance": variance}

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility already tells the variance

    def stressed(self, volatility: float) -> Self:
        return self.scaled(variance=volatility**2, long_run_variance=volatility**2)

    def _mean_variance(self, variance: Any, steps: Any) -> Any:
        xp = namespace(self, steps)
        speed = -xp.log(xp.maximum(self.persistence, 1e-12))
        share = mean_decay(speed, steps) / mean_decay(speed, 1)
        return self.long_run_variance + (variance - self.long_run_variance) * share

    def _shocks(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Bailey's polar method, which needs no rejection and has Box-Muller as its limit."""
        radius, angle = fine_uniform(key, (2, *shape))
        square = -2 * jnp.log(radius)
        if (freedom := self.degrees_of_freedom) is not None:
            square = (freedom - 2) * jnp.expm1(square / freedom)
        return jnp.sqrt(square) * jnp.cos(jnp.pi * angle)
