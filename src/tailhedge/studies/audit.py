"""The hedger's audit: how often each conditional term of training and of the policy is active."""

from collections.abc import Iterator

import numpy as np

from tailhedge.audit import HealthyRange, Term
from tailhedge.studies.fit import Fit
from tailhedge.studies.trace import Trace

_STILL = 1e-4
"""In full hedges: a smaller trade or position is none."""
_FEWEST_IN_TAIL = 4
_NAMES = {"at_bound": "correction at its bound", "stopped": "delta after a loss limit"}
_SAFEGUARD = HealthyRange(saturated=0.5, may_sleep=True)


def audit_hedge(trace: Trace) -> list[Term]:
    return [*training_terms(trace.fit), *policy_terms(trace)]


def training_terms(fit: Fit) -> list[Term]:
    """From the record of training, so they cost nothing. An untrained policy has none."""
    checkpoints, batch = fit.history.checkpoints, fit.spec.training.batch
    if not checkpoints or not batch:
        return []
    # A learned threshold takes time to find the tail, so it is judged on the second half.
    paths = float(np.mean([point.tail_paths for point in checkpoints[len(checkpoints) // 2 :]]))
    share = fit.spec.risk.tail_share
    tail = HealthyRange(max(share / 5, _FEWEST_IN_TAIL / batch), share / 2, min(5 * share, 1))
    lengths = np.diff([0, *(point.iteration for point in checkpoints)])
    clipped = float(np.average([point.clipped for point in checkpoints], weights=lengths))
    counted = f"of paths in a batch ({paths:,.0f} of {batch:,})"
    return [
        # A measure that reads every path has no such condition.
        *([Term("the tail", paths / batch, tail, counted)] if share < 1 else []),
        Term(
            "gradient clipping",
            clipped,
            HealthyRange(saturated=0.9, may_sleep=True),
            "of gradient steps",
        ),
    ]


def policy_terms(trace: Trace) -> list[Term]:
    terms = [
        Term(_NAMES.get(name, name.replace("_", " ")), share, _SAFEGUARD, "of decisions")
        for name, share in trace.activity.items()
    ]
    for index in range(len(trace.units)):
        terms += _instrument_terms(trace, index)
    return terms


def _instrument_terms(trace: Trace, index: int) -> Iterator[Term]:
    spec, name, still = trace.fit.spec, trace.instruments[index], _STILL * trace.units[index]
    held = trace.after[:, index]
    trades = np.abs(held - trace.before[:, index])
    # With no costs a band has no purpose, and with nothing to hedge neither has a trade.
    free, exposed = spec.hedge_costs[index].free, any(leg.quantity for leg in spec.book)
    if len(trades) > 1:
        band = HealthyRange(0 if free else 0.01, saturated=0.99 if exposed else 1, may_sleep=free)
        inside = float((trades[1:] <= still).mean())
        yield Term(f"the band in {name}", inside, band, "of rebalancing decisions")
    traded = float((trades > still).any(axis=0).mean())
    yield Term(f"trading in {name}", traded, HealthyRange(0.05, may_sleep=not exposed), "of paths")
    slack = max(0.999 * (spec.hedges[index].lot or 0), still)  # whole lots stop short of a limit
    for key, sizes in (("max_position", np.abs(held)), ("max_trade", trades)):
        if (limit := getattr(spec.limits, key)) is not None:
            binds = float((sizes > np.broadcast_to(limit, trace.units.shape)[index] - slack).mean())
            yield Term(f"limits.{key} in {name}", binds, _SAFEGUARD, "of decisions")
