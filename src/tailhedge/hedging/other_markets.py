"""Hedging in a market other than the one that a policy was trained in."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError, SpecError
from tailhedge.hedging.given_paths import check_level
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import Today, opening_state
from tailhedge.markets import Market
from tailhedge.markets.base import Equity
from tailhedge.markets.paths import Paths

type Quotes = dict[str, Any]
"""The fields of `Marks` that hold the instruments' prices and gains."""

_FROM_VOLATILITY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "volatility": np.asarray,
    "variance": np.square,
}
"""The series that any market can give, from the volatility at which it marks an option."""


@dataclasses.dataclass(frozen=True)
class OtherMarket:
    """Another law for the prices of a problem, whose paths become those that its marker reads."""

    problem: Problem
    market: Market

    @classmethod
    def of(cls, problem: Problem, market: Market) -> Self:
        """The book keeps its own spot, rate and dividend. `SpecError` says what is lacking."""
        own = problem.market
        if market.assets != own.assets:
            raise SpecError(
                "spot", f"this market has {market.assets} assets, and the book's has {own.assets}"
            )
        if own.positive and not market.positive:
            raise SpecError(
                "model", "its prices can reach zero, and the book is marked as if they could not"
            )
        if isinstance(market, Equity) and isinstance(own, Equity):
            market = market.replace(rate=own.rate, dividend=own.dividend)
        other = cls(problem, market.resolved(problem.schedule))
        for name in problem.series:
            if name not in other.series and name not in _FROM_VOLATILITY:
                model = market.tag or type(market).__name__
                raise SpecError(
                    "model", f"the hedge needs the series '{name}', which '{model}' does not have"
                )
        return other

    @property
    def series(self) -> tuple[str, ...]:
        """What to draw of the other market."""
        swap = "variance_swap" in self.problem.series and self.market.prices_variance_swap
        return tuple(dict.fromkeys([*self.market.series, *["variance_swap"] * swap]))

    def translated(self, paths: Paths) -> Paths:
        """The series that the problem needs, at its own price level."""
        own, schedule, paths = self.problem.market, self.problem.schedule, self._levelled(paths)
        if not own.positive:
            try:
                check_level(paths, own, schedule)
            except InputError:
                raise SpecError(
                    "market.spot",
                    f"set this near the book's, {own.spot}: where prices can reach zero, paths "
                    "cannot be rescaled to it",
                ) from None
        if lacking := [name for name in self.problem.series if name not in paths]:
            volatility = np.asarray(
                marking_volatilities(self.market, paths, schedule.dt, schedule.dt)
            )
            paths = paths | {name: _FROM_VOLATILITY[name](volatility) for name in lacking}
        return {name: paths[name] for name in self.problem.series}

    def dealer(self) -> Callable[[Paths], Quotes] | None:
        """What prices the hedge instruments in this market, if any is an option or a swap.

        `SpecError` says which of them has no true price here.
        """
        problem, market = self.problem, self.market
        if all(hedge.linear for hedge in problem.hedges):
            return None
        market = market.replace(spot=problem.market.spot) if problem.market.positive else market
        marker = Marker.of(Problem(market, problem.schedule, (), hedges=problem.hedges))

        def quote(paths: Paths) -> Quotes:
            marks = marker(self._levelled(paths))
            return {"prices": marks.prices, "gains": marks.gains}

        return quote

    def marker(self, own: Marker, requoted: bool) -> Callable[[Paths], Marks]:
        """Marks and greeks stay the problem's. If `requoted`, the hedge instruments trade at this
        market's prices."""
        dealer = self.dealer() if requoted else None

        def mark(paths: Paths) -> Marks:
            marks = own(self.translated(paths))
            return marks if dealer is None else dataclasses.replace(marks, **dealer(paths))

        return mark

    def _levelled(self, paths: Paths) -> Paths:
        own, spot = self.problem.market, np.asarray(paths["spot"])
        if not own.positive or self.market is own:
            return paths
        return paths | {"spot": spot / spot[:, :1] * self._level.astype(spot.dtype)}

    @functools.cached_property
    def _level(self) -> np.ndarray:
        return opening_state(self.problem.market, self.problem.schedule)["spot"].ravel()


@compiled
def marking_volatilities(market: Market, paths: Paths, dt: float, years: float) -> Array:
    """On every date of the paths, the volatility of an option with `years` left."""

    def on_date(step: Array, state: Paths) -> Array:
        state = {name: series.T for name, series in state.items()}
        return (Today(market, dt, step, state).volatility(years) + 0 * state["spot"]).T

    return jax.vmap(on_date, in_axes=(0, 1), out_axes=1)(jnp.arange(paths["spot"].shape[1]), paths)
