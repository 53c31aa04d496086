"""The audit of a reward against the bars, which needs no training."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge.agent.alerts import Alert, activation_alerts, distinct
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.probe import probe
from tailhedge.agent.reward import BONUS, PENALTY, PNL, RewardTerm
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.thresholds import half_p95, quantile_threshold, reaches
from tailhedge.audit import Status
from tailhedge.errors import TailhedgeError

DOMINANT = 10.0
"""A term over this many times the size of P&L is what the agent learns."""
_ROUND_THRESHOLDS = (0.02, 0.01, 0.005, 0.001)
_PERIOD_DAYS = {"h": 1 / 24, "D": 1, "W": 7, "M": 30.5, "Q": 91.5}
_MOST_PERIODS = 30


@dataclass(frozen=True)
class TermAudit:
    """One term on the training span."""

    status: Status
    activation: float
    """The share of bars on which some allowed action would set it off."""
    firings: int
    weight: float
    threshold: float | None
    """Of the HOLD term; the median, if it rolls."""
    size: float
    """The mean over bars of the most that it could pay or charge."""
    size_to_pnl: float | None
    dominant: bool
    suggested_weight: float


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

    @property
    def dead(self) -> list[str]:
        return [name for name, term in self.terms.items() if term.status == "dead"]

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent audit --json` prints."""
        return dataclasses.asdict(self)

    def table(self) -> pd.DataFrame:
        """One row for each term."""
        return pd.DataFrame.from_dict(self.summary()["terms"], orient="index")

    def __repr__(self) -> str:
        terms = (f"{n} {t.status}{' and dominant' * t.dominant}" for n, t in self.terms.items())
        return f"<AgentAudit: {', '.join(terms)}>"

    def require_alive(self) -> None:
        if self.dead:
            raise DeadTermError(self)

    @classmethod
    def of(cls, data: Dataset, candidates: bool = False) -> Self:
        """`candidates` asks for the table of thresholds, which is slow on many bars."""
        env, reward, training = data.environment, data.spec.reward, data.spans.training.rows
        probed = probe(data)
        active = dict(zip(env.names, probed.signal > 0, strict=True))
        sizes = np.abs(data.moves)
        pnl_size = float(sizes[training].mean()) * env.sizing.limit
        threshold = quantile_threshold(sizes[training], reward.firing_rate)
        in_use = float(np.nanmedian(np.broadcast_to(data.threshold, sizes.shape)[training]))
        terms = {
            term.name: _audit_term(term, signal[training], pnl_size, in_use)
            for term, signal in zip(env.terms, probed.signal, strict=True)
        }
        rate = float(reaches(sizes[training], threshold).mean())
        weights = _hold_weights(reward.hold_reward or 0.0, rate, pnl_size, data.trade_cost)
        for name in weights.keys() & terms.keys():
            terms[name] = dataclasses.replace(terms[name], suggested_weight=weights[name])
        by_span = {name: _by_span(data, flags) for name, flags in active.items()}
        # The probes mix the recent actions evenly, where a rare one is paid more.
        rarest = (reward.diversity or 0) * np.log(reward.diversity_window)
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
        )
        alerts = [alert for term in env.terms for alert in _alerts(audit, term)]
        return dataclasses.replace(audit, alerts=distinct(alerts))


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


def _audit_term(term: RewardTerm, signal: np.ndarray, pnl: float, threshold: float) -> TermAudit:
    firings = int(np.count_nonzero(signal))
    size = pnl if term.name == PNL else abs(term.weight) * float(signal.mean(dtype=float))
    dominant = size > DOMINANT * pnl
    return TermAudit(
        status=term.healthy.status(firings / len(signal)),
        activation=firings / len(signal),
        firings=firings,
        weight=term.weight,
        threshold=threshold if term.name in (BONUS, PENALTY) else None,
        size=size,
        size_to_pnl=size / pnl if pnl else None,
        dominant=dominant,
        suggested_weight=term.weight * pnl / size if dominant else term.weight,
    )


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
    for alert in activation_alerts(term, found.activation, "training bars"):
        fix = (
            f" The threshold is {found.threshold:.3g} and the largest move is "
            f"{audit.largest_move:.3g}. Set reward.movement_threshold to "
            f'{audit.suggested_threshold:.3g}, or "auto", and reward.hold_penalty to '
            f"{audit.suggested_weight:.3g}."
            if name in (PENALTY, BONUS)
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
    if silent and found.status != "dead" and not term.healthy.may_sleep:
        listed = ", ".join(silent[:5]) + (f" and {len(silent) - 5} more" * (len(silent) > 5))
        alerts.append(Alert("silent", name, "warning", f"{name} never fires in {listed}."))
    return alerts
