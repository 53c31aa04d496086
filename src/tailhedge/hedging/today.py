"""The market on one date, as the Black-Scholes inputs of a contract."""

from typing import Any, NamedTuple

import numpy as np

from tailhedge.compute.arrays import namespace
from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets.base import Market, State, column
from tailhedge.schedule import Schedule
from tailhedge.spec.subclasses import overrides
from tailhedge.valuation.greeks import Conditions


class Today(NamedTuple):
    market: Market
    dt: Any
    step: Any
    state: State
    correlations: Any = None
    """Between the assets. Only a contract on several needs them."""

    def volatility(self, years: Any) -> Any:
        """Of each asset, for an option with `years` left."""
        clock = {"time": self.step * self.dt, "dt": self.dt}
        return self.market.marking_volatility({**self.state, **clock}, years)

    def conditions(self, weights: Any, expiry: Any) -> Conditions:
        """Of a contract on one asset, given by its number, or on a weighted sum of them.

        A sum is taken to be lognormal.
        """
        # An expired contract is valued a step from expiry and masked, which keeps NaN out.
        xp = self.state["spot"].__array_namespace__()
        years, spot = xp.maximum(expiry - self.step, 1) * self.dt, self.state["spot"]
        volatility, dividend = self.volatility(years), column(self.market.dividend)
        if self.market.assets > 1 and not np.ndim(weights):
            asset = xp.asarray(weights).astype(int)
            spot, volatility, dividend = (
                xp.asarray(x)[asset] if np.ndim(x) == 2 else x for x in (spot, volatility, dividend)
            )
        elif self.market.assets > 1:
            parts = weights[:, None] * spot
            spot, risks = parts.sum(axis=0), parts * volatility
            dividend = (parts * dividend).sum(axis=0) / spot if np.ndim(dividend) else dividend
            pairs = xp.asarray(self.correlations)[:, :, None] * risks * risks[:, None]
            volatility = xp.sqrt(xp.maximum(pairs.sum(axis=(0, 1)) / spot**2, 1e-8))
        rates = self.market.rate, dividend
        return Conditions(spot, volatility, years, *rates, self.step, self.dt)

    def volatility_slopes(self, weights: Any, now: Conditions) -> tuple[Any, Any]:
        """How the weighted sum's volatility moves with each asset's price, and its volatility."""
        spots, own = self.state["spot"], self.volatility(now.years)
        shares = weights[:, None] / now.spot
        risks = shares * spots * own
        correlation = (self.correlations[:, :, None] * risks).sum(axis=1) / now.volatility
        return shares * (own * correlation - now.volatility), shares * spots * correlation

    def markable(self, now: Conditions, european: bool, struck: bool = False) -> Conditions:
        """Black-Scholes proxies need a price above zero."""
        if self.market.positive:
            return now
        xp = namespace(now)
        if european:
            # This price and yield give a reverting market's forward, and its slope too.
            income = self.market.income()
            shift = self.market.anchor(now.years) * xp.exp((income - now.rate) * now.years)
            now = now._replace(spot=now.spot + shift, dividend=income)
            now = self.market.displaced(now) if struck else now
        return now._replace(spot=xp.maximum(now.spot, 1e-3 * abs(self.market.spot)))


def opening_state(market: Market, schedule: Schedule) -> State:
    """The first date, as one path."""
    state = market.opening()
    if "simulate" in overrides(market):
        # A user's market need not declare where its paths start.
        paths = Sampler(market, schedule, seed=0).block(Stream.VALUATION, 0)
        state = {name: series[0, 0] for name, series in paths.items()}
    return {name: np.asarray(value, float)[..., None] for name, value in state.items()}


def opening_volatility(market: Market, schedule: Schedule) -> float:
    """The first asset's marking volatility on the first date, for an option to the horizon."""
    today = Today(market, schedule.dt, 0, opening_state(market, schedule))
    return float(np.ravel(today.volatility(schedule.horizon))[0])
