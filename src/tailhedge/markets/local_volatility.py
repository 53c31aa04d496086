"""Volatility that is a function of time and price."""

from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Equity, State
from tailhedge.markets.draws import normal
from tailhedge.markets.fields import PACKED, Substeps
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, evolve, substeps_for
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import NonNegative, Positive, Volatility
from tailhedge.spec.part import CUSTOM, runtime

_RANGE = 1e-3, 5.0
_LOWEST = -20.0
"""The log of the least price over the first, which keeps a ruined price above zero."""
_Prices = Annotated[tuple[Positive, ...], Field(min_length=2, max_length=500), PACKED]
_Times = Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=500), PACKED]
_Rows = Annotated[tuple[tuple[Volatility, ...], ...], PACKED]


class LocalVolatility(Equity):
    """Give one of `volatility`, the grid of `volatilities`, or from Python a `function`."""

    tag: ClassVar[str] = "local_volatility"

    volatility: Volatility | None = eqx.field(default=None, kw_only=True)
    """At the opening price."""
    skew: Annotated[float, Field(ge=-20, le=20)] = eqx.field(default=0.0, kw_only=True)
    smile: Annotated[float, Field(ge=0, le=1000)] = eqx.field(default=0.0, kw_only=True)
    """At x = log(price / spot), `volatility` is multiplied by exp(skew x + smile x²)."""
    prices: _Prices | None = eqx.field(default=None, kw_only=True)
    times: _Times | None = eqx.field(default=None, kw_only=True)
    """In years. Not needed for a grid of one row."""
    volatilities: _Rows | None = eqx.field(default=None, kw_only=True)
    """A row for each time and a column for each price; linear between them, flat beyond."""
    substeps: Substeps | None = eqx.field(default=None, kw_only=True)
    """Of the simulation, from one date to the next. Default: one for each trading day."""
    function: Any = runtime()
    """`function(years, prices)`, written with `jax.numpy`."""

    def check(self) -> None:
        forms = self.volatility, self.volatilities, self.function
        if sum(form is not None for form in forms) != 1:
            raise SpecError("volatility", "give just one of this, `volatilities` and `function`")
        needs = {"skew": "volatility", "smile": "volatility"}
        for key, form in (needs | {"prices": "volatilities", "times": "volatilities"}).items():
            if getattr(self, key) and getattr(self, form) is None:
                raise SpecError(key, f"this goes with `{form}`")
        if self.volatilities is not None:
            self._check_grid(self.volatilities)
        if self.function is not None:
            self._check_function()

    def at(self, years: Any, prices: Any) -> Any:
        """The local volatility on one date."""
        xp = namespace(self, years, prices)
        if self.function is not None:
            found = self.function(years, prices) + xp.zeros_like(prices)
        elif self.volatilities is not None:
            axis, table, *times = jax.tree.leaves((self.prices, self.volatilities, self.times))
            rows = np.arange(len(table))
            place = xp.interp(years, times[0], rows * 1.0) if times else 0.0
            weights = xp.maximum(1 - abs(rows - place), 0)
            found = xp.interp(prices, axis, (weights[:, None] * table).sum(axis=0))
        else:
            x = xp.log(prices / self.spot)
            found = self.volatility * xp.exp(xp.minimum(self.skew * x + self.smile * x * x, 20))
        return xp.clip(found, *_RANGE)

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        substeps = substeps_for(self.substeps, 252 * schedule.dt)
        dt = schedule.dt / substeps

        def step(logs: Array, key: Array, index: Array) -> Array:
            spread = self.at((index + 0.5) * dt, self.spot * jnp.exp(logs)) * dt**0.5
            logs += self.growth * dt + spread * (normal(key, (paths,)) - spread / 2)
            return jnp.maximum(logs, _LOWEST)

        logs = evolve(step, jnp.zeros(paths), key, schedule.steps, substeps)
        return by_path(spot=self.spot * jnp.exp(logs))

    def marking_volatility(self, state: State, years: Any) -> Any:
        shares = [0.5] if self.volatility is not None else [1 / 8, 3 / 8, 5 / 8, 7 / 8]
        times = (state.get("time", 0.0) + share * years for share in shares)
        return (sum(self.at(time, state["spot"]) ** 2 for time in times) / len(shares)) ** 0.5

    def stressed(self, volatility: float) -> Self:
        if self.function is not None:
            return self.replace(function=lambda *at: volatility * self.function(*at))
        return self.scaled(volatility=volatility, volatilities=volatility)

    def to_table(self) -> dict[str, Any]:
        if self.function is not None:
            return {self.selector: CUSTOM, "class": type(self).__qualname__}
        return super().to_table()

    def _check_grid(self, rows: tuple[tuple[float, ...], ...]) -> None:
        if self.prices is None:
            raise SpecError("prices", "this key is required with `volatilities`")
        for key, axis in (("prices", self.prices), ("times", self.times or ())):
            if (np.diff(axis) <= 0).any():
                raise SpecError(key, "should rise from each number to the next")
        times, prices = len(self.times or [0]), len(self.prices)
        if [len(row) for row in rows] != [prices] * times:
            raise SpecError(
                "volatilities",
                f"should have a row for each of `times` ({times}), "
                f"with a number for each of `prices` ({prices})",
            )

    def _check_function(self) -> None:
        prices = np.full(2, self.spot)
        try:
            shape = np.shape(jax.eval_shape(lambda *at: self.function(*at), 0.0, prices))
        except TypeError as error:
            raise SpecError(
                "function",
                "should take (years, prices) and use jax.numpy, not numpy, math or `if`: "
                + str(error).splitlines()[0],
            ) from None
        if shape not in ((), (2,)) or not 0 < np.max(self.function(0.0, prices)) < _RANGE[1]:
            raise SpecError("function", "should give a volatility for each price, 0.20 for 20%")
