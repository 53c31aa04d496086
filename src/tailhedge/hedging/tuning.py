"""Tuning the simple rules on training paths, by their exact risk."""

from collections.abc import Callable

import numpy as np

from tailhedge.hedging.allocating import (
    Score,
    choose_convex_carriers,
    choose_delta_carriers,
    static_hedge,
)
from tailhedge.hedging.allocation import Allocation, Shares
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy, Rule, WhalleyWilmott
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.rule_space import RuleSpace

Risk = Callable[[Policy], float]
Tuner = Callable[[Risk, Rule, Marks, int, Problem], Rule]

_BANDS = 0.03, 0.1, 0.3
"""In full hedges. With fees, impact or dear instruments the best rule is far from delta."""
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
    space = RuleSpace.around(min(starts, key=risk), unit, sample, problem)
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
        # What takes the overflow keeps a narrow band, since it is there for the small trades.
        spare = allocation is not None and allocation.shares.overflow_weights > 0
        bands = (np.where(spare, _BANDS[0], x) * unit for x in _BANDS)
        return [rule, *(rule.replace(band=tuple(band), **halved) for band in bands)]

    if plain.allocation is None:
        return banded(None) if halved or len(unit) > 1 else [plain]
    allocation = choose_delta_carriers(_least(risk, banded), plain.allocation, problem)
    if plain.vega is None:
        return banded(allocation)
    choices, weights = [allocation], allocation.shares.delta_weights
    linear = np.array([hedge.linear for hedge in problem.hedges])
    if linear.any() and weights[~linear].any():
        # An option that carries delta may do better held, with its delta hedged by a proxy.
        proxies = Shares.cheapest(problem).delta_weights * linear
        choices.append(allocation.changed(delta_weights=proxies))
    bases = (min(banded(choice), key=risk) for choice in choices)
    overlaid = (rule for x in bases for rule in _with_options(risk, x, unit, sample, problem))
    return [*overlaid, plain.replace(vega=1.0)]


def _with_options(
    risk: Risk, base: Rule, unit: np.ndarray, sample: Marks, problem: Problem
) -> list[Rule]:
    """A rule that hedges delta alone, and ways to lay options over it."""
    convex = np.array([not hedge.linear for hedge in problem.hedges])

    def overlaid(allocation: Allocation, vega: float, gamma: float, band: float) -> Rule:
        bands = tuple(np.where(convex, band * unit, base.band))
        allocation = allocation.changed(vega=vega, gamma=gamma)
        return base.replace(allocation=allocation, vega=1.0, band=bands)

    def dynamic(allocation: Allocation) -> list[Rule]:
        return [overlaid(allocation, *overlay) for overlay in _OVERLAYS]

    assert base.allocation is not None
    moving = base.allocation.changed(static=0 * unit)
    moving = choose_convex_carriers(_least(risk, dynamic), moving, problem)
    held = moving.changed(static=static_hedge(sample, moving, problem))
    return [
        overlaid(moving, 0.0, 0.0, 0.0),
        overlaid(moving, 0.0, 0.0, 0.0).replace(band=base.band),
        overlaid(held, 0.0, 0.0, 0.0),
        overlaid(held, 0.0, 0.0, 0.0).replace(band=tuple(0 * unit)),
        *dynamic(moving),
        *dynamic(held),
    ]


def _least(risk: Risk, rules: Callable[[Allocation], list[Rule]]) -> Score:
    return lambda allocation: min(map(risk, rules(allocation)))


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
