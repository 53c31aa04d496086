"""The test that a policy passes before it goes live, and the hedging error that it predicts."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailhedge.compute.jit import compiled
from tailhedge.desk.marking import error_variance
from tailhedge.desk.policy import Validated
from tailhedge.desk.scenarios import Episodes
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.desk.triggers import error_ratio
from tailhedge.hedging.frictions import Envelope, Frictions
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Delta, Policy, Shared
from tailhedge.hedging.rollout import rollout
from tailhedge.hedging.scoring import checked_outcome
from tailhedge.risk import RiskMeasure

ERROR_LEVEL = 0.99
_LEAST_ERROR = 0.25
"""As a share of a typical day's: no day is expected to be quieter, or any blip would count."""


def losses(sample: list[Episodes], policy: Policy) -> Iterator[np.ndarray]:
    return (-checked_outcome(policy, frictions, marks).pnl for marks, frictions in sample)


def mean_risk(risk: RiskMeasure, sample: list[Episodes], policy: Policy) -> float:
    return float(np.mean([risk(each) for each in losses(sample, policy)]))


def validate(
    candidate: Validated,
    incumbent: Validated | None,
    risk: RiskMeasure,
    terms: Terms,
    state: State,
    sample: list[Episodes],
    stated: list[bool],
) -> Validated:
    """Score each policy as it would run, fall-backs and limits included, on the same episodes.

    The network passes if it is no worse than delta and the incumbent. Failing that its rule may,
    and then that rule at half strength. `stated` tells the episodes of the stated market, which
    alone predict the hedging error: that trigger is there to notice another market.
    """

    def score(policy: Validated) -> tuple[float, list[Any]]:
        days = [_days(policy.network, _within(f, policy.envelope), marks) for marks, f in sample]
        return float(np.mean([risk(-np.asarray(pnl)) for pnl, _ in days])), days

    candidates = {
        name: dataclasses.replace(candidate, network=network)
        for name, network in _toward_delta(candidate.network).items()
    }
    scored = {name: score(each) for name, each in candidates.items()}
    risks = {"delta": mean_risk(risk, sample, Delta())} | {k: v[0] for k, v in scored.items()}
    if incumbent is not None:
        idle = incumbent.objections(state["revision"], state["legs"], state["volatility"])
        risks["incumbent"] = risks["delta"] if idle else score(incumbent)[0]
    # Two programs that trade alike may differ by float32 rounding.
    bar = min(risks["delta"], risks.get("incumbent", np.inf))
    passing = [name for name in scored if risks[name] <= bar + 1e-6 * abs(bar)]
    kept = passing[0] if passing else "learned"
    usual = [*itertools.compress(zip(sample, scored[kept][1], strict=True), stated)]
    usual = usual or [*zip(sample, scored[kept][1], strict=True)]
    record = candidate.validation | {
        "measure": risk.label,
        "horizon": sample[0].marks.steps,
        "scenarios": len(sample),
        "paths": len(sample) * sample[0].marks.paths,
        "risk": risks,
        "passed": bool(passing),
        "kept": kept if passing else "delta",
        **_predicted_error(terms, [x for x, _ in usual], [records for _, (_, records) in usual]),
    }
    return dataclasses.replace(candidates[kept], validation=record)


def _toward_delta(network: Shared) -> dict[str, Shared]:
    rule, plain = network.rule, network.trusted(0.0)
    halved = {
        key: np.divide(getattr(rule, key), 2) for key in ("shift", "volatility_shift", "band")
    }
    half = plain.replace(rule=rule.replace(**halved))
    return {"learned": network, "rule": plain, "half_rule": half}


def _within(frictions: Frictions, envelope: Envelope) -> Frictions:
    return dataclasses.replace(frictions, envelope=envelope)


@compiled
def _days(policy: Policy, frictions: Frictions, marks: Marks) -> Any:
    """The P&L at the horizon, and on each date the P&L so far and the new position."""
    outcome, records = rollout(policy, frictions, marks, lambda view, held: (view.pnl, held[0]))
    return outcome.pnl, records


def _predicted_error(terms: Terms, sample: list[Episodes], records: list[Any]) -> dict[str, Any]:
    errors, variances, moved = [], [], False
    for (marks, _), (pnl, held) in zip(sample, records, strict=True):
        days = int(np.count_nonzero(np.asarray(marks.share_left)[: len(held) - 1]))
        exposure = marks.delta, marks.gamma, marks.prices, marks.spot, marks.volatilities
        seen = [np.asarray(x, float)[:days].reshape(days, -1) for x in (held, *exposure)]
        errors.append(np.diff(np.asarray(pnl, float), axis=0)[:days])
        variances.append(error_variance(*seen, years=1 / terms.sessions_per_year))
        moved |= bool(np.ptp(seen[-1]) > 1e-4 * seen[-1].mean())
    floor = _LEAST_ERROR**2 * float(np.concatenate(variances).mean())
    window = min(terms.error_days, max(map(len, errors)))
    ratios = [
        error_ratio(sliding_window_view(e, window, 0), sliding_window_view(v, window, 0), floor)
        for e, v in zip(errors, variances, strict=True)
        if len(e) >= window
    ]
    limit = float(np.quantile(np.concatenate(ratios), ERROR_LEVEL))
    return {"error_limit": limit, "error_floor": floor, "volatility_moved": moved}
