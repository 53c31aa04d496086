"""A leg with no formula, paired with the regression that marks it."""

from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from tailhedge.compute.jit import compiled
from tailhedge.contracts.legs import Leg, Setting
from tailhedge.errors import SpecError
from tailhedge.valuation.greeks import Conditions, Greeks
from tailhedge.valuation.regression import Regression, fitting_paths
from tailhedge.valuation.summary import Summary


class Regressed(Leg):
    """Its memory is the leg's own and a summary of the path."""

    leg: Leg
    steps: float
    regression: Any = None
    identity: object = eqx.field(default=None, static=True)
    """New for a user's code, which so compiles again: it may read a variable that has changed."""

    @classmethod
    def of(cls, leg: Leg, setting: Setting) -> Self:
        sample = setting.sample(fitting_paths(setting.steps))
        size: Any = {"quantity": leg.quantity, "multiplier": leg.multiplier}
        bare = cls(leg, setting.steps, identity=object() if leg.runs_users_code else None, **size)
        dates = sample.marked._replace(spot=sample.spots)
        payoffs, features = jax.device_get(_walk(bare, dates, setting.horizon))
        if not (np.isfinite(payoffs).all() and np.isfinite(features).all()):
            raise SpecError("", "the payoff or a feature is NaN or infinite on some paths")
        # The matrices are small, and BLAS threads that wait for a busy core cost ten times more.
        with threadpool_limits(1, user_api="blas"):
            regression = Regression.fit(sample, payoffs, features)
        return bare.replace(regression=regression.lasting(setting.horizon))

    def first_memory(self, spot: Array, steps: int) -> tuple[Any, Summary]:
        return self.leg.first_memory(spot, steps), Summary.first(spot)

    def remember(self, memory: Any, now: Conditions) -> tuple[Any, Summary]:
        summary = memory[1].after(now.spot, self.regression.on(now.step).loading)
        return self.leg.remember(memory[0], now), summary

    def settle(self, memory: Any, now: Conditions) -> Array:
        def paid() -> Array:
            return self.leg.settle(memory[0], now).astype(now.spot.dtype)

        return jax.lax.cond(now.step == self.steps, paid, lambda: jnp.zeros_like(now.spot))

    def features(self, memory: Any, now: Conditions) -> list[Array]:
        return [*self._own_features(memory, now), *memory[1].features]

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        return self.regression.greeks(memory[1], self._own_features(memory, now), now)

    def _own_features(self, memory: Any, now: Conditions) -> list[Array]:
        """At the price itself, which `now` may have moved above zero."""
        return self.leg.features(memory[0], now._replace(spot=memory[1].spot))


@compiled
def _walk(bare: Regressed, dates: Conditions, horizon: int) -> tuple[Array, Array]:
    """Each path's payoff, and the leg's features with shape (dates, features, paths)."""
    leg, steps = bare.leg, len(dates.spot) - 1

    def on(step: Any) -> Conditions:
        years = jnp.maximum(steps - step, 1) * dates.dt
        today = dates.spot[step], dates.volatility[step], years
        return Conditions(*today, dates.rate, dates.dividend, step, dates.dt)

    def see(memory: Any, step: Array) -> tuple[Any, Array]:
        memory = leg.remember(memory, on(step))
        rows = (row[None] for row in leg.features(memory, on(step)))
        return memory, jnp.concatenate([dates.spot[:0], *rows])

    first = leg.first_memory(dates.spot[0], horizon)
    memory, features = jax.lax.scan(see, first, jnp.arange(steps + 1))
    return leg.settle(memory, on(steps)), features
