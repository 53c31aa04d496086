"""The audit of a reward and of the inputs against the bars, which needs no training."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge.agent.alerts import STATUSES, Alert, distinct
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.inputs import InputAudit, audit_inputs, fit_cadences
from tailhedge.agent.probe import WALKERS, probe
from tailhedge.agent.reward import BONUS, PENALTY, RewardTerm
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.staleness import Cadence
from tailhedge.agent.terms import TermAudit, audit_terms, term_alerts
from tailhedge.agent.thresholds import half_p95, quantile_threshold, reaches
from tailhedge.audit import DOMINANT
from tailhedge.errors import InputError, TailhedgeError

_ROUND_THRESHOLDS = (0.02, 0.01, 0.005, 0.001)
_PERIOD_DAYS = {"h": 1 / 24, "D": 1, "W": 7, "M": 30.5, "Q": 91.5}
_MOST_PERIODS = 30


@dataclass(frozen=True)
class Candidate:
    """A threshold, and the share of each span's moves that reach it."""

    name: str
    threshold: float
    rates: dict[str, float]


@dataclass(frozen=True, repr=False)
class AgentAudit:
    terms: dict[str, TermAudit]
    suggested_threshold: float
    suggested_weight: float
    """For the penalty, at the suggested threshold."""
    largest_move: float
    spans: dict[str, dict[str, int | str]]
    by_span: dict[str, dict[str, float]]
    """Each term's activation."""
    by_period: dict[str, dict[str, float]]
    candidates: list[Candidate]
    alerts: list[Alert]
    reward_scale: float
    """The root mean square reward, by which the learner divides."""
    largest_reward: float
    inputs: dict[str, InputAudit]
    cadences: dict[str, Cadence]
    """By column of the bars."""

    @property
    def dead(self) -> list[str]:
        return [name for name, term in self.terms.items() if term.status == "dead"]

    @property
    def stale(self) -> list[str]:
        return [alert.subject for alert in self.alerts if alert.kind == "stale_input"]

    @property
    def settled_alerts(self) -> list[Alert]:
        """These are the alerts that training cannot overrule."""
        open_ = [name for name, term in self.terms.items() if term.follows_state]
        return [a for a in self.alerts if not (a.kind in STATUSES and a.subject in open_)]

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent audit --json` prints."""
        return dataclasses.asdict(self)

    def table(self) -> pd.DataFrame:
        """One row for each term."""
        return pd.DataFrame.from_dict(self.summary()["terms"], "index").drop(columns="training")

    def __repr__(self) -> str:
        terms = (f"{n} {t.status}{' and dominant' * t.dominant}" for n, t in self.terms.items())
        return f"<AgentAudit: {', '.join(terms)}>"

    def require_trainable(self, force: bool) -> None:
        """`force` lets a dead term pass, but not a stale column."""
        if self.stale:
            raise InputError(" ".join(a.message for a in self.alerts if a.kind == "stale_input"))
        if self.dead and not force:
            raise DeadTermError(self)

    @classmethod
    def of(cls, data: Dataset, candidates: bool = False) -> Self:
        """`candidates` asks for the table of thresholds, which is slow on many bars."""
        env, reward, training = data.environment, data.spec.reward, data.spans.training.rows
        probed = probe(data)
        active = dict(zip(env.names, probed.walkers / WALKERS, strict=True))
        sizes = np.abs(data.moves)
        pnl_size = float(sizes[training].mean()) * data.spec.agent.reach
        threshold = quantile_threshold(sizes[training], reward.firing_rate)
        in_use = float(np.nanmedian(np.broadcast_to(data.threshold, sizes.shape)[training]))
        audited = audit_terms(env.terms, probed, training, pnl_size, in_use)
        terms = dict(zip(env.names, audited, strict=True))
        rate = float(reaches(sizes[training], threshold).mean())
        weights = _hold_weights(reward.hold_reward or 0.0, rate, pnl_size, data.trade_cost)
        for name in weights.keys() & terms.keys():
            terms[name] = dataclasses.replace(terms[name], suggested_weight=weights[name])
        by_span = {name: _by_span(data, flags) for name, flags in active.items()}
        # The probes mix the recent actions evenly, where a rare one is paid more.
        rarest = (reward.diversity or 0) * np.log(reward.diversity_window)
        cadences = fit_cadences(data)
        inputs, faults = audit_inputs(data, cadences)
        audit = cls(
            terms=terms,
            suggested_threshold=threshold,
            suggested_weight=weights[PENALTY],
            largest_move=float(sizes[training].max()),
            spans={name: data.describe(span) for name, span in data.spans._asdict().items()},
            by_span=by_span,
            by_period=_by_period(data.times, active),
            candidates=_candidates(data, threshold) if candidates else [],
            alerts=[],
            reward_scale=float(np.sqrt(probed.square[training].mean(dtype=float))) or 1.0,
            largest_reward=float(probed.largest[training].max() + rarest),
            inputs=inputs,
            cadences=cadences,
        )
        alerts = [alert for term in env.terms for alert in _alerts(audit, term)]
        return dataclasses.replace(audit, alerts=distinct(alerts + faults))


class DeadTermError(TailhedgeError):
    """Training was refused, because a reward term can never fire."""

    exit_code = 1

    def __init__(self, audit: AgentAudit) -> None:
        super().__init__(audit)
        self.audit = audit

    def __str__(self) -> str:
        causes = (alert.message for alert in self.audit.alerts if alert.kind == "dead")
        return f"{' '.join(causes)} To train all the same, use --force (force=True)."


def audit_agent(spec: AgentSpec | None = None, *, prices: Any = None, **keys: Any) -> AgentAudit:
    """Check a reward against the bars. `prices`, a path or a frame, stands in for the spec's file.

    `keys` set top-level spec keys: `costs`, `reward`, `agent` and so on.
    """
    spec = AgentSpec.of(spec, prices, **keys)
    return AgentAudit.of(Dataset.of(spec, spec.history.read(prices)), candidates=True)


def _hold_weights(bonus: float, rate: float, pnl: float, cost: float) -> dict[str, float]:
    """The penalty that on average cancels HOLD's advantage: its bonus, or else the cost saved."""
    if not 0 < rate < 1:
        return {BONUS: bonus, PENALTY: bonus or pnl}
    if bonus * (1 - rate) > DOMINANT * pnl:
        bonus = pnl / (1 - rate)
    advantage = bonus * (1 - rate) or min(max(cost, pnl / 10), pnl)
    return {BONUS: bonus, PENALTY: advantage / rate}


def _by_span(data: Dataset, flags: np.ndarray) -> dict[str, float]:
    return {name: float(flags[span.rows].mean()) for name, span in data.spans._asdict().items()}


def _by_period(times: pd.DatetimeIndex, active: dict[str, np.ndarray]) -> dict[str, Any]:
    days = (times[-1].to_pydatetime(warn=False) - times[0].to_pydatetime(warn=False)).days + 1
    unit = next((u for u, length in _PERIOD_DAYS.items() if days <= _MOST_PERIODS * length), "Y")
    rates = pd.DataFrame(active).groupby(times.to_period(unit)).mean()
    return rates.rename(index=str).to_dict()


def _candidates(data: Dataset, suggested: float) -> list[Candidate]:
    sizes, training, reward = np.abs(data.moves), data.spans.training.rows, data.spec.reward
    thresholds: dict[str, Any] = {f"{level:.1%}": level for level in _ROUND_THRESHOLDS}
    thresholds["half-p95"] = half_p95(sizes, reward.threshold_window)
    for rate in (0.1, 0.25, 0.6):
        thresholds[f"auto at {rate:.0%}"] = quantile_threshold(sizes[training], rate)
    thresholds[f"auto at {reward.firing_rate:.0%}"] = suggested
    candidates = (
        Candidate(
            name,
            float(np.nanmedian(level[training])) if np.ndim(level) else level,
            _by_span(data, reaches(sizes, level)),
        )
        for name, level in thresholds.items()
    )
    return sorted(candidates, key=lambda candidate: -candidate.threshold)


def _alerts(audit: AgentAudit, term: RewardTerm) -> list[Alert]:
    name, found, alerts = term.name, audit.terms[term.name], []
    for alert in term_alerts(name, found):
        fix = (
            f" The threshold is {found.threshold:.3g} and the largest move is "
            f"{audit.largest_move:.3g}. Set reward.movement_threshold to "
            f'{audit.suggested_threshold:.3g}, or "auto", and reward.hold_penalty to '
            f"{audit.suggested_weight:.3g}."
            if name in (PENALTY, BONUS) and found.status != "negligible"
            else ""
        )
        if not audit.largest_move:
            fix = " The price never moves in the training span; check the file."
        alerts.append(dataclasses.replace(alert, message=alert.message + fix))
    if found.dominant:
        times = f"{found.size_to_pnl:,.0f} times the size of" if found.size_to_pnl else "all but"
        message = (
            f"{name} is dominant: at a weight of {found.weight:g} it is {times} P&L, so the agent "
            f"will learn the shaping and not the market. Try {found.suggested_weight:.3g}."
        )
        alerts.append(Alert("dominant", name, "warning", message))
    rates = audit.by_span[name] | audit.by_period[name]
    silent = [label for label, rate in rates.items() if rate == 0]
    if silent and found.status != "dead" and not found.follows_state and not term.healthy.may_sleep:
        listed = ", ".join(silent[:5]) + (f" and {len(silent) - 5} more" * (len(silent) > 5))
        alerts.append(Alert("silent", name, "warning", f"{name} never fires in {listed}."))
    return alerts
