"""Judging the reward's terms: first on the probe's episodes, and then on training's own."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tailhedge.agent.alerts import Alert, status_alerts
from tailhedge.agent.metrics import Epoch, TermMetrics
from tailhedge.agent.probe import WALKERS, Probed
from tailhedge.agent.reward import BONUS, PENALTY, PNL, RewardTerm
from tailhedge.audit import DOMINANT, NEGLIGIBLE, Status

_POWERLESS = "negligible", "constant"


@dataclass(frozen=True)
class TermAudit:
    """One term on the training span."""

    status: Status
    activation: float
    """The share of steps on which some allowed action would set it off."""
    firings: int
    """The bars on which that happened."""
    weight: float
    threshold: float | None
    """Of the HOLD term; the median, if it rolls."""
    size: float
    """The mean over steps of the most that it could pay or charge."""
    size_to_pnl: float | None
    dominant: bool
    suggested_weight: float
    follows_state: bool = False
    """Whether it fires according to what the agent has done, and not to the bar alone."""
    training: TermMetrics | None = None
    """What was measured over all the steps of training."""


def audit_terms(
    terms: Sequence[RewardTerm], probed: Probed, training: slice, pnl: float, threshold: float
) -> Iterator[TermAudit]:
    """`pnl` is the size of P&L, against which the others are measured."""
    for term, *by_bar in zip(terms, probed.walkers, probed.signal, probed.varies, strict=True):
        walkers, signal, varies = (values[training] for values in by_bar)
        activation = int(walkers.sum(dtype=int)) / (WALKERS * len(walkers))
        size = pnl if term.name == PNL else abs(term.weight) * float(signal.mean(dtype=float))
        status, dominant = term.healthy.status(activation), size > DOMINANT * pnl
        if activation and not varies.any():
            status = "constant"
        # A rare term is judged by its size when it fires, and a weight of zero is a switch.
        elif 0 < size < NEGLIGIBLE * pnl * activation:
            status = "negligible"
        resized = dominant or status == "negligible"
        yield TermAudit(
            status=status,
            activation=activation,
            firings=int(np.count_nonzero(walkers)),
            weight=term.weight,
            threshold=threshold if term.name in (BONUS, PENALTY) else None,
            size=size,
            size_to_pnl=size / pnl if pnl else None,
            dominant=dominant,
            suggested_weight=term.weight * pnl / size if resized else term.weight,
            follows_state=term.name not in (PNL, BONUS, PENALTY) and not _by_bar(walkers),
        )


def _by_bar(walkers: np.ndarray) -> bool:
    return bool(walkers.any() and np.isin(walkers, [0, WALKERS]).all())


def as_trained(
    terms: Sequence[RewardTerm], audited: Mapping[str, TermAudit], epochs: Sequence[Epoch]
) -> dict[str, TermAudit]:
    """Add what training measured. It overrules the probe wherever the agent's conduct matters."""
    steps, found = np.diff([0, *(epoch.steps for epoch in epochs)]), {}
    for term in terms:
        by_epoch = [dataclasses.astuple(epoch.terms[term.name]) for epoch in epochs]
        measured = TermMetrics(*np.average(by_epoch, axis=0, weights=steps).tolist())
        audit = dataclasses.replace(audited[term.name], training=measured)
        if audit.follows_state:
            stands = audit.status in _POWERLESS and measured.activation
            status = audit.status if stands else term.healthy.status(measured.activation)
            audit = dataclasses.replace(audit, status=status, activation=measured.activation)
        found[term.name] = audit
    return found


def term_alerts(name: str, term: TermAudit) -> Iterator[Alert]:
    """Say what a term's status means, unless it is sound."""
    # The bonus fires where the penalty does not, so the penalty's alert speaks for both.
    if name == BONUS and term.status not in ("dead", *_POWERLESS):
        return
    steps = "training steps" if term.training else "steps that episodes can reach"
    for alert in status_alerts(
        name, term.status, term.activation, steps if term.follows_state else "training bars"
    ):
        advice = f" Try a weight of {term.suggested_weight:.3g}." * (term.status == "negligible")
        yield dataclasses.replace(alert, message=alert.message + advice)
