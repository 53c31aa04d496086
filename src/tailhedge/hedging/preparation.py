"""Making a leg ready to mark: checking it against the market, and choosing its valuer."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from tailhedge.compute.jit import is_users
from tailhedge.contracts.european import Struck
from tailhedge.contracts.legs import SIGNS, Leg, Setting
from tailhedge.contracts.regressed import Regressed
from tailhedge.contracts.tracing import check_traceable
from tailhedge.errors import SpecError
from tailhedge.hedging.holding import Holding
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import Today
from tailhedge.markets.base import State
from tailhedge.spec.subclasses import overrides, simplified
from tailhedge.valuation.greeks import Conditions
from tailhedge.valuation.regression import Sample


def holding_of(
    leg: Leg, expiry: int, problem: Problem, first: Today, sample: Callable[[int], State]
) -> Holding:
    # A subclass that changes nothing is stacked and compiled with the legs of its parent class.
    leg, market, dt = simplified(leg), problem.market, problem.schedule.dt
    weights: Any = leg.underlying(market.assets)
    if np.count_nonzero(weights) == weights.sum() == 1:
        weights = int(weights.argmax())  # which spares it the correlations of every pair
    if leg.needs_positive and not market.positive:
        raise SpecError(
            "type", f"this payoff needs prices above zero, which market.model = '{market.tag}' "
            "does not keep to",
        )  # fmt: skip
    opening = first.conditions(weights, expiry)
    opening = Conditions(*(float(np.ravel(value)[0]) for value in opening))

    def underlying(paths: int) -> Sample:
        series, dates = sample(paths), []
        for step in range(expiry + 1):
            today = first._replace(step=step, state={name: x[step] for name, x in series.items()})
            now = today.conditions(weights, expiry)
            marked = today.markable(now, european=True, struck=True) if market.reverts else now
            dates.append(np.broadcast_arrays(now.spot, marked.spot, marked.volatility))
        spots, marked_spots, volatilities = map(np.stack, zip(*dates, strict=True))
        anchor, income = market.anchor(dt), market.income()
        if not market.reverts:
            anchor, income = 0.0, opening.dividend
        ahead = (spots[1:].astype(float) - anchor) * np.exp((income - opening.rate) * dt)
        marked = opening._replace(spot=marked_spots, volatility=volatilities)
        return Sample(spots, ahead - spots[:-1], marked)

    setting = Setting(opening, expiry, underlying, problem.schedule.steps)
    if leg.runs_users_code:
        check_traceable(leg, setting)
    valuer = leg.valuer(setting)
    # Of the package's own formulas, only those for a strike allow for a pull toward a level.
    allows_for_pull = isinstance(valuer, Struck) or overrides(valuer) & {"value", "greeks"}
    if valuer is None or (market.reverts and not allows_for_pull):
        leg = valuer = Regressed.of(with_numbers(leg), setting)
    return with_numbers(Holding(leg, valuer, expiry, weights))


def with_numbers(tree: Any) -> Any:
    """Steps and sides set no shape, so as floats they can change without recompiling."""

    def as_number(leaf: Any) -> Any:
        if isinstance(leaf, str):
            return SIGNS.get(leaf, leaf)
        return float(leaf) if type(leaf) is int else leaf

    return jax.tree.map(as_number, tree, is_leaf=is_users)
