"""Widening the bound on the network's correction, where the trained correction sits on it."""

from collections.abc import Callable

import numpy as np

from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies import Policy, Shared
from tailhedge.hedging.training import History
from tailhedge.hedging.tuning import Risk

SITTING = 0.1
"""A correction sits on its bound if it is there at this share of an instrument's decisions."""
_WIDER, _MOST_WIDENINGS = 4.0, 3
_DATES, _PATHS = 4, 256


def bound_of(policy: Policy) -> float | None:
    return policy.bound if isinstance(policy, Shared) else None


def with_bound(policy: Policy, bound: float | None = None) -> Policy:
    """The policy with a bound spelt out, by default its first, so that all share one program."""
    if not isinstance(policy, Shared):
        return policy
    return policy.replace(max_correction=bound or policy.bound)


def widened(
    declared: Policy,
    train: Callable[[Policy], tuple[Policy, History]],
    sample: Marks,
    validate: Risk,
) -> tuple[Policy, History]:
    """Train, and train again with a wider bound while that helps. A stated bound is kept."""
    policy, history = train(with_bound(declared))
    if not isinstance(declared, Shared) or declared.max_correction is not None:
        return policy, history
    for _ in range(_MOST_WIDENINGS):
        if not isinstance(policy, Shared) or _share_at_bound(policy, sample) < SITTING:
            break
        wider = train(declared.replace(max_correction=_WIDER * policy.bound))
        # A risk below zero is a bet on the drift, which no bound would satisfy.
        if not 0 <= validate(wider[0]) < validate(policy):
            break
        policy, history = wider
    return policy, history


def _share_at_bound(policy: Shared, sample: Marks) -> float:
    """This is the largest over instruments, on a few dates, as a delta hedger sees them."""
    few = sample.map_paths(lambda x: x[..., :_PATHS])
    hedge = few.delta if few.vega_hedge is None else few.delta + few.vega_hedge
    earned = np.cumsum((np.roll(hedge, 1, axis=0) * few.gains).sum(axis=1), axis=0)
    dates = np.linspace(0, few.steps - 1, _DATES).astype(int)
    views = (View.of(few.on(n), hedge[n], few.book_pnl[n] + earned[n]) for n in dates)
    flags = [np.asarray(policy.activity(view).get("at_bound", [[0]])) for view in views]
    return float(np.mean(flags, axis=(0, 2)).max())
