"""Tuning the simple rules on training paths, by their exact risk."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tailhedge.hedging.allocating import (
    Score,
    choose_convex_carriers,
    choose_delta_carriers,
    static_hedge,
)
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy, Rule, WhalleyWilmott
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.problem import Problem

Risk = Callable[[Policy], float]
Tuner = Callable[[Risk, Rule, Marks, int, Problem], Rule]

_MOST_TUNED_APART = 4
"""More instruments than this share keys: one set for those that carry delta, one for the rest."""
_BANDS = 0.03, 0.1, 0.3
"""In full hedges. With fees, impact or dear instruments the best rule is far from delta."""
_MOST_SHARE = 2.0
"""Where little is left to hedge, a larger share would only fit the noise of the sample."""
_OVERLAYS = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.5, 0.0, 0.2), (0.0, 0.5, 0.2), (0.5, 0.5, 0.1)
"""Ways to use options, to start from: the shares of the vega and gamma hedges, and the band."""


def tune_allocation(risk: Risk, plain: Rule, sample: Marks, problem: Problem) -> Allocation:
    """The instruments with which `delta` and `delta_vega` have the least risk after costs."""

    def of_delta(allocation: Allocation) -> float:
        return risk(plain.replace(allocation=allocation))

    def of_delta_vega(allocation: Allocation) -> float:
        return risk(plain.replace(allocation=allocation, vega=1.0))

    assert plain.allocation is not None
    allocation = choose_delta_carriers(of_delta, plain.allocation, problem)
    if sum(not hedge.linear for hedge in problem.hedges) < 2:
        return allocation
    # Vega settles one option's position. The others are free to replicate the book.
    starts = allocation, allocation.changed(static=static_hedge(sample, allocation, problem))
    tuned = (choose_convex_carriers(of_delta_vega, start, problem) for start in starts)
    return min(tuned, key=of_delta_vega)


def tune_rule(risk: Risk, plain: Rule, sample: Marks, rounds: int, problem: Problem) -> Rule:
    """Search from `plain`, which is delta, over the keys that it sets."""
    unit = position_unit(sample)
    starts = _starts(risk, plain, unit, sample, problem)
    space = _Space.around(min(starts, key=risk), unit, sample, problem)
    point = compass_search(lambda point: risk(space.rule(point)), *space.start(), rounds)
    # Where costs outweigh the risk, the best band is one that is never left.
    return min(space.rule(point), plain.idle(), key=risk)


def _starts(
    risk: Risk, plain: Rule, unit: np.ndarray, sample: Marks, problem: Problem
) -> list[Rule]:
    """Delta and delta-vega, which the rule should never lose to, and rules far from both."""
    halved = {key: 0.5 for key in ("landing", "speed") if getattr(plain, key) is not None}
    delta = plain if plain.vega is None else plain.replace(vega=0.0)

    def banded(allocation: Allocation | None) -> list[Rule]:
        rule = delta.replace(allocation=allocation)
        return [rule, *(rule.replace(band=tuple(x * unit), **halved) for x in _BANDS)]

    if plain.allocation is None:
        return banded(None) if halved or len(unit) > 1 else [plain]

    def least(rules: Callable[[Allocation], list[Rule]]) -> Score:
        return lambda allocation: min(map(risk, rules(allocation)))

    allocation = choose_delta_carriers(least(banded), plain.allocation, problem)
    linear = min(banded(allocation), key=risk)
    if plain.vega is None:
        return [linear]
    convex = np.array([not hedge.linear for hedge in problem.hedges])

    def overlaid(allocation: Allocation, vega: float, gamma: float, band: float) -> Rule:
        bands = tuple(np.where(convex, band * unit, linear.band))
        allocation = allocation.changed(vega=vega, gamma=gamma)
        return linear.replace(allocation=allocation, vega=1.0, band=bands)

    def dynamic(allocation: Allocation) -> list[Rule]:
        return [overlaid(allocation, *overlay) for overlay in _OVERLAYS]

    moving = choose_convex_carriers(least(dynamic), allocation.changed(static=0 * unit), problem)
    held = moving.changed(static=static_hedge(sample, moving, problem))
    return [
        overlaid(moving, 0.0, 0.0, 0.0),
        overlaid(held, 0.0, 0.0, 0.0),
        overlaid(held, 0.0, 0.0, 0.0).replace(band=plain.band),
        plain.replace(vega=1.0),
        *dynamic(moving),
        *dynamic(held),
    ]


@dataclasses.dataclass(frozen=True)
class _Space:
    """The rules around a first one, as points: its shares, then three keys for each group."""

    first: Rule
    unit: np.ndarray
    shares: dict[str, float]
    groups: np.ndarray
    """The group of each instrument."""
    steps: np.ndarray
    """(3, groups): the first moves in shift, volatility shift and band."""
    static: np.ndarray | None

    @classmethod
    def around(cls, rule: Rule, unit: np.ndarray, sample: Marks, problem: Problem) -> Self:
        shares = {x: getattr(rule, x) for x in ("landing", "speed") if getattr(rule, x) is not None}
        shaped, used, static = np.any(sample.gamma_shape, axis=(0, 2)), unit > 0, None
        if (allocation := rule.allocation) is not None:
            own = allocation.shares
            shaped = (own.delta_weights > 0) & np.any(sample.gamma_shape)
            used &= (own.delta_weights > 0) | (own.convex_weights > 0)
            if rule.vega is not None:
                shares |= {"vega": float(own.vega), "gamma": float(own.gamma)}
                shares["static"] = float(own.static.any())
                static = own.static
                if not static.any():
                    static = static_hedge(sample, allocation, problem)
            carried = [own.delta_weights, own.convex_weights][: 1 + (rule.vega is not None)]
            if (np.array(carried) @ allocation.layout.on_asset.T < 1).any():
                shares["proxy"] = float(own.proxy)
        few = len(unit) <= _MOST_TUNED_APART
        kinds = np.argsort(problem.hedge_order) if few else 2 * shaped + used
        _, firsts, groups = np.unique(kinds, return_index=True, return_inverse=True)
        steps = np.array([0.04 * shaped, 0.2 * shaped, 0.02 * used])[:, firsts]
        return cls(rule, unit, shares, groups, steps, static)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The point of the first rule, and the first move along each axis."""
        keys = np.zeros_like(self.steps)
        np.maximum.at(keys[2], self.groups, self.first.band / np.maximum(self.unit, 1e-30))
        moves = [0.4 if name in ("landing", "speed") else 0.2 for name in self.shares]
        return np.append(list(self.shares.values()), keys), np.append(moves, self.steps)

    def rule(self, point: np.ndarray) -> Rule:
        shift, volatility_shift, band = point[len(self.shares) :].reshape(3, -1)[:, self.groups]
        shares: dict[str, Any] = dict(
            zip(self.shares, np.clip(point, 0, _MOST_SHARE), strict=False)
        )
        keys = {name: min(shares.pop(name), 1.0) for name in ("landing", "speed") if name in shares}
        if "static" in shares:
            shares["static"] = shares["static"] * self.static
        allocation = self.first.allocation
        return self.first.replace(
            shift=tuple(shift),
            volatility_shift=tuple(volatility_shift),
            band=tuple(np.abs(band) * self.unit),
            allocation=allocation and allocation.changed(**shares),
            **keys,
        )


def tune_whalley_wilmott(
    risk: Risk, problem: Problem, loss_unit: float, rounds: int
) -> WhalleyWilmott:
    theory = WhalleyWilmott().resolved(problem)

    def policy(point: np.ndarray) -> WhalleyWilmott:
        return theory.replace(aversion=float(np.clip(np.exp(point[0]) / loss_unit, 1e-12, 1e12)))

    point = compass_search(lambda point: risk(policy(point)), np.full(1, 2.0), np.ones(1), rounds)
    return policy(point)


def compass_search(
    function: Callable[[np.ndarray], float], point: np.ndarray, steps: np.ndarray, rounds: int
) -> np.ndarray:
    """Minimise along each axis in turn. A step grows when it helps and shrinks when it does not.

    It needs no gradient, so the rule is tuned on the same exact score as it is judged by. SciPy's
    optimisers take longer to import than this takes to run.
    """
    steps, best = steps.copy(), function(point)
    for _ in range(rounds):
        for axis in np.flatnonzero(steps):
            for step in (steps[axis], -steps[axis]):
                trial = point + step * (np.arange(len(point)) == axis)
                if (value := function(trial)) < best:
                    point, best, steps[axis] = trial, value, 1.5 * step
                    break
            else:
                steps[axis] *= 0.4
    return point
