"""Tuning the simple rules on training paths, by their exact risk."""

from collections.abc import Callable

import numpy as np

from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy, Rule, WhalleyWilmott
from tailhedge.hedging.policies.base import position_unit

Risk = Callable[[Policy], float]
Tuner = Callable[[Risk, Rule, Marks, int], Rule]

_MOST_TUNED_APART = 4
"""More instruments than this share keys: one set for those that carry delta, one for the rest."""


def tune_rule(risk: Risk, plain: Rule, sample: Marks, rounds: int) -> Rule:
    """Search from `plain`, which is delta, over the keys that it sets."""
    unit, shaped = position_unit(sample), np.any(sample.gamma_shape, axis=(0, 2))
    extras = [key for key in ("vega", "landing", "speed") if getattr(plain, key) is not None]
    kinds = np.arange(len(unit)) if len(unit) <= _MOST_TUNED_APART else 2 * shaped + (unit > 0)
    _, firsts, groups = np.unique(kinds, return_index=True, return_inverse=True)

    def rule(point: np.ndarray) -> Rule:
        shift, volatility_shift, band = point[len(extras) :].reshape(3, -1)[:, groups]
        shares = dict(zip(extras, np.clip(point, 0, 1), strict=False))
        return Rule(tuple(shift), tuple(volatility_shift), tuple(np.abs(band) * unit), **shares)

    each, zeros = np.array([0.04 * shaped, 0.2 * shaped, 0.02 * (unit > 0)]), 0.0 * firsts
    steps = np.concatenate([[0.4] * len(extras), *each[:, firsts]])
    start = np.array([getattr(plain, key) for key in extras] + [0.0] * 3 * len(firsts))
    starts = [start]
    if plain.vega is not None:
        starts.append(np.r_[1.0, start[1:]])  # delta-vega, which the rule should never lose to
    if extras or len(unit) > 1:
        # With fees, impact or dear instruments the best rule is far from delta.
        for band in (0.03, 0.1, 0.3):
            starts += [np.concatenate([[0.5] * len(extras), zeros, zeros, band + zeros])]
    start = min(starts, key=lambda point: risk(rule(point)))
    best = rule(compass_search(lambda point: risk(rule(point)), start, steps, rounds))
    # Where costs outweigh the risk, the best band is one that is never left.
    return min(best, plain.idle(), key=risk)


def tune_whalley_wilmott(risk: Risk, cost: float, loss_unit: float, rounds: int) -> WhalleyWilmott:
    def policy(point: np.ndarray) -> WhalleyWilmott:
        return WhalleyWilmott(float(np.clip(np.exp(point[0]) / loss_unit, 1e-12, 1e12)), cost)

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
