"""Tuning the simple rules on training paths, by their exact risk."""

from collections.abc import Callable

import numpy as np

from tailhedge.hedging.policies import Policy, Rule, WhalleyWilmott

Risk = Callable[[Policy], float]


def tune_rule(risk: Risk, unit: np.ndarray, rounds: int) -> Rule:
    """`unit` is a full hedge in each instrument. The search starts at delta."""

    def rule(point: np.ndarray) -> Rule:
        shift, volatility_shift, band = point.reshape(3, -1)
        return Rule(tuple(shift), tuple(volatility_shift), tuple(np.abs(band) * unit))

    steps = np.repeat([0.04, 0.2, 0.02], len(unit))
    best = rule(compass_search(lambda point: risk(rule(point)), 0 * steps, steps, rounds))
    # Where costs outweigh the risk, the best band is one that is never left.
    idle = rule(np.repeat([0.0, 0.0, 1000.0], len(unit)))
    return min(best, idle, key=risk)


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
        for axis, direction in enumerate(np.eye(len(point))):
            for step in (steps[axis], -steps[axis]):
                trial = point + step * direction
                if (value := function(trial)) < best:
                    point, best, steps[axis] = trial, value, 1.5 * step
                    break
            else:
                steps[axis] *= 0.4
    return point
