"""Jump diffusions, simulated exactly."""

import abc
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import State
from tailhedge.markets.draws import fine_uniform, normal
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, compound, realised_variance_swap
from tailhedge.markets.transformed import Transformed
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import NonNegative, Share, Volatility, fraction_below

MAX_JUMPS = 10_000
"""Expected on one path."""

_JumpSize = Annotated[float, fraction_below(2, "write 0.05 for a jump of 5%")]
_UpSize = Annotated[
    float, fraction_below(1, "write 0.05 for 5%; from 1 up the price has no finite mean")
]


class JumpDiffusion(Transformed):
    """Geometric Brownian motion whose log price also jumps, at Poisson times."""

    prices_variance_swap: ClassVar[bool] = True

    volatility: Volatility = eqx.field(kw_only=True)
    """Between jumps."""
    jump_intensity: NonNegative = eqx.field(kw_only=True)
    """The expected number of jumps in a year."""

    @abc.abstractmethod
    def jump_size(self, uniform: Array) -> Array:
        """A jump J in the log price, from a uniform draw."""

    @abc.abstractmethod
    def jump_growth(self, power: Any) -> Any:
        """E[exp(power J)] - 1."""

    @abc.abstractmethod
    def jump_moments(self) -> tuple[Any, Any]:
        """E[J] and E[J²]."""

    def resolved(self, schedule: Schedule) -> Self:
        if self.jump_intensity * schedule.horizon > MAX_JUMPS:
            raise SpecError("jump_intensity", f"this is over {MAX_JUMPS:,} jumps on each path")
        return self

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        (smooth, sudden), dt = jax.random.split(key), schedule.dt
        shocks = self.volatility * dt**0.5 * normal(smooth, (schedule.steps, paths))
        returns = (self.growth - self._drag()) * dt + shocks
        returns = add_jumps(returns, sudden, self.jump_intensity * dt, self.jump_size)
        mean = (self.carry - self._drag() + self.jump_intensity * self.jump_moments()[0]) * dt
        square = self._total_variance() * dt + mean**2
        return by_path(
            spot=compound(self.spot, returns),
            variance_swap=realised_variance_swap(returns, square, schedule),
        )

    def marking_volatility(self, state: State, years: Any) -> Any:
        return self._total_variance() ** 0.5

    def transform(self, u: np.ndarray, years: Any, variance: Any) -> np.ndarray:
        smooth = -1j * u * self._drag() - (self.volatility * u) ** 2 / 2
        return np.exp(years * (smooth + self.jump_intensity * self.jump_growth(1j * u)))

    def _drag(self) -> Any:
        """What the log price must lose in a year for the price to gain nothing."""
        return self.volatility**2 / 2 + self.jump_intensity * self.jump_growth(1.0)

    def _total_variance(self) -> Any:
        return self.volatility**2 + self.jump_intensity * self.jump_moments()[1]


class Merton(JumpDiffusion):
    """Jumps in the log price are normal."""

    tag: ClassVar[str] = "merton"

    jump_mean: _JumpSize = eqx.field(kw_only=True)
    jump_std: Annotated[_JumpSize, Field(ge=0)] = eqx.field(kw_only=True)

    def jump_size(self, uniform: Array) -> Array:
        centred = jnp.clip(2 * uniform - 1, 2**-24 - 1, 1 - 2**-24)
        return self.jump_mean + self.jump_std * 2**0.5 * jax.lax.erf_inv(centred)

    def jump_growth(self, power: Any) -> Any:
        exponent = power * self.jump_mean + (power * self.jump_std) ** 2 / 2
        return namespace(exponent).expm1(exponent)

    def jump_moments(self) -> tuple[Any, Any]:
        return self.jump_mean, self.jump_mean**2 + self.jump_std**2

    def stressed(self, volatility: float) -> Self:
        return self.scaled(volatility=volatility, jump_mean=volatility, jump_std=volatility)


class Kou(JumpDiffusion):
    """Jumps in the log price are exponential, with one mean size up and another down."""

    tag: ClassVar[str] = "kou"

    up_probability: Share = eqx.field(kw_only=True)
    up_mean: Annotated[_UpSize, Field(ge=0)] = eqx.field(kw_only=True)
    down_mean: Annotated[_JumpSize, Field(ge=0)] = eqx.field(kw_only=True)

    def jump_size(self, uniform: Array) -> Array:
        up = uniform < self.up_probability
        above = jnp.maximum(1 - uniform, 2**-25) / jnp.maximum(1 - self.up_probability, 2**-25)
        tail = jnp.where(up, uniform / self.up_probability, above)
        return jnp.where(up, -self.up_mean, self.down_mean) * jnp.log(tail)

    def jump_growth(self, power: Any) -> Any:
        return self._mean(lambda size: power * size / (1 - power * size))

    def jump_moments(self) -> tuple[Any, Any]:
        return self._mean(lambda size: size), self._mean(lambda size: 2 * size**2)

    def stressed(self, volatility: float) -> Self:
        return self.scaled(volatility=volatility, up_mean=volatility, down_mean=volatility)

    def _mean(self, given_side: Callable[[Any], Any]) -> Any:
        up = self.up_probability
        return up * given_side(self.up_mean) + (1 - up) * given_side(-self.down_mean)


def add_jumps(returns: Array, key: Array, per_step: Any, size: Callable[[Array], Array]) -> Array:
    """Add Poisson jumps to log returns of shape (steps, paths).

    It walks from one jump to the next, so steps with no jump cost no draw.
    """
    steps, paths = returns.shape

    def jump(state: Any) -> Any:
        returns, time, count = state
        wait, uniform = fine_uniform(jax.random.fold_in(key, count), (2, paths))
        time = jnp.minimum(time - jnp.log(wait - 2**-24 * wait) / per_step, steps)
        where = returns.at[time.astype(int), jnp.arange(paths)]
        return where.add(size(uniform), mode="drop", unique_indices=True), time, count + 1

    start = returns, jnp.zeros(paths), 0
    return jax.lax.while_loop(lambda state: state[1].min() < steps, jump, start)[0]
