"""Geometric Brownian motion."""

from typing import Annotated, Any, ClassVar

import equinox as eqx
from jax import Array

from tailhedge.markets.base import State, column
from tailhedge.markets.correlated import Correlated
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import one_or_list
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, compound, realised_variance_swap
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Volatility


class GBM(Correlated):
    """Lognormal prices with constant volatility, simulated exactly."""

    tag: ClassVar[str] = "gbm"
    lognormal: ClassVar[bool] = True
    prices_variance_swap: ClassVar[bool] = True

    volatility: Annotated[Any, one_or_list(Volatility)] = eqx.field(kw_only=True)

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        shocks = self.correlate(normal(key, (schedule.steps, *self.shape(paths))))
        spread = column(self.volatility) * schedule.dt**0.5
        returns = self.growth * schedule.dt - spread**2 / 2 + spread * shocks
        square = spread**2 + (self.carry * schedule.dt - spread**2 / 2) ** 2
        return by_path(
            spot=compound(column(self.spot), returns),
            variance_swap=realised_variance_swap(returns, square, schedule),
        )

    def marking_volatility(self, state: State, years: Any) -> Any:
        return column(self.volatility)
