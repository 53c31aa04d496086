"""The audit of what the agent sees: each feature by span, and faults that would fake a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tailhedge.agent.alerts import Alert
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.features import CLIP, Input, inputs_of, source_columns
from tailhedge.agent.staleness import Cadence
from tailhedge.agent.tape import Span
from tailhedge.bootstrap import FEWEST

InputStatus = Literal["ok", "stale", "leaking", "clipped", "constant"]

IMPLAUSIBLE = 0.3
"""No known column has a rank correlation with the next return that comes near this."""
_PAST_RETURNS = 8
_MOST = 0.5


@dataclass(frozen=True)
class Statistics:
    """One input over one span, before scaling."""

    mean: float | None
    std: float | None
    missing: float
    """The share of bars with no value of their own."""
    clipped: float


@dataclass(frozen=True)
class InputAudit:
    status: InputStatus
    spans: dict[str, Statistics]
    correlation: float | None
    """For a column of the file: with the next return, on the training span alone."""


def is_input_fault(alert: Alert) -> bool:
    """No edge is claimed on such an input."""
    return alert.kind.endswith("_input")


def fit_cadences(data: Dataset) -> dict[str, Cadence]:
    """Learn how often each column that a feature or a reward term reads is updated."""
    agent, bars = data.spec.agent, data.bars[data.spans.training.rows]
    columns = [*source_columns(agent.features), *(data.environment.tape.columns or ())]
    training = data.prices.frame.iloc[bars[0] : bars[-1] + 1]
    return {c: Cadence.fit(training[c].to_numpy(float), agent.stale_after) for c in columns}


def audit_inputs(
    data: Dataset, cadences: dict[str, Cadence]
) -> tuple[dict[str, InputAudit], list[Alert]]:
    """The test span's returns stay sealed: `leak_alerts` reads them once the agent is scored."""
    agent, spans = data.spec.agent, data.spans
    stale = list(_stale_alerts(data, cadences))
    inputs = list(inputs_of(data.prices, agent.features, agent.window))
    varying = {each.feature for each in inputs if np.isfinite(data.scaling.std[each.index])}
    found, alerts = {}, list(stale)
    for each in inputs:
        statistics = {name: _statistics(data, each, span) for name, span in spans._asdict().items()}
        if any(alert.subject in each.columns for alert in stale):
            status: InputStatus = "stale"
        else:
            faults: dict[InputStatus, list[Alert]] = {
                "leaking": _leaks(data, each, ["training", "validation"]),
                "clipped": _clipped(each.name, statistics),
                "constant": [] if each.feature in varying else [_constant(each.feature)],
            }
            status = next((name for name, raised in faults.items() if raised), "ok")
            alerts += [alert for raised in faults.values() for alert in raised]
        correlation = _correlation(data, each, spans.training) if each.columns else None
        found[each.name] = InputAudit(status, statistics, correlation)
    return found, alerts


def leak_alerts(data: Dataset) -> list[Alert]:
    """Look for a column that foretells the returns of the test span."""
    inputs = inputs_of(data.prices, data.spec.agent.features, data.spec.agent.window)
    return [alert for each in inputs for alert in _leaks(data, each, ["test"])]


def _seen(data: Dataset, series: pd.Series, span: Span) -> np.ndarray:
    return series.shift(data.spec.agent.lag).to_numpy(float)[data.bars[span.rows]]


def _statistics(data: Dataset, each: Input, span: Span) -> Statistics:
    values = _seen(data, each.series, span)
    known, own = values[np.isfinite(values)], data.prices.frame[list(each.columns)]
    missing = ~np.isfinite(values) | own.isna().any(axis=1).to_numpy()[data.bars[span.rows]]
    scaled = np.asarray(data.environment.tape.features)[span.rows, each.index]
    mean, std = (float(known.mean()), float(known.std())) if len(known) else (None, None)
    return Statistics(mean, std, float(missing.mean()), float(np.mean(abs(scaled) >= CLIP)))


def _stale_alerts(data: Dataset, cadences: dict[str, Cadence]) -> Iterator[Alert]:
    """A column is stale if it is so on the last bar, or on most bars of a later span."""
    for column, cadence in cadences.items():
        ages, bar = cadence.ages(data.prices.frame[column].to_numpy(float)), -1
        for span in data.spans.validation, data.spans.test:
            bars = data.bars[span.rows]
            if np.mean(ages[bars] > cadence.stale_after) > _MOST:
                bar = int(bars[ages[bars].argmax()])
        if complaint := cadence.complaint(data.prices, column, bar):
            advice = (
                "Bring it up to date, leave it out, or set history.end. If it really is that "
                "slow, raise agent.stale_after."
            )
            yield Alert("stale_input", column, "critical", f"{complaint} {advice}")


def _clipped(name: str, statistics: dict[str, Statistics]) -> list[Alert]:
    span = max(("validation", "test"), key=lambda span: statistics[span].clipped)
    if statistics[span].clipped <= _MOST:
        return []
    message = (
        f"{name} is clipped on {statistics[span].clipped:.0%} of {span} bars: it has left the "
        "range of the training span, so the agent sees a constant. Use its change, or its ratio "
        "to the price."
    )
    return [Alert("clipped_input", name, "critical", message)]


def _constant(name: str) -> Alert:
    message = f"{name} is constant on the training span, so nothing is learned from it. Remove it."
    return Alert("constant_input", name, "critical", message)


def _leaks(data: Dataset, each: Input, names: list[str]) -> list[Alert]:
    """Features that are made from earlier closes alone cannot leak."""
    for name in names if each.columns else ():
        span = getattr(data.spans, name)
        correlation = _correlation(data, each, span)
        if correlation and abs(correlation) > IMPLAUSIBLE + 2 / np.sqrt(span.size):
            message = (
                f"{each.name} foretells the next return implausibly well: their rank correlation "
                f"is {correlation:.2f} on {name} bars. It was probably not known at the bar's "
                "close, so shift it to when it was."
            )
            return [Alert("leaking_input", each.name, "critical", message)]
    return []


def _correlation(data: Dataset, each: Input, span: Span) -> float | None:
    """Correlate an input, or its change, with what past returns leave unexplained of the next.

    The change gives away a column of future prices, whose level says little.
    """
    lag, moves = data.spec.agent.lag, data.moves[span.rows]
    earlier = span.start + np.arange(span.size)[:, None] - lag - 1 - np.arange(_PAST_RETURNS)
    past = np.where(earlier >= 0, data.moves[earlier.clip(min=0)], 0)
    surprise = moves - past @ np.linalg.lstsq(past.T @ past, past.T @ moves)[0]
    if surprise.std() <= 1e-3 * moves.std():
        return None
    found = []
    for series in each.series, each.series.diff():
        pairs = pd.DataFrame({"input": _seen(data, series, span), "next": surprise}).dropna()
        if len(pairs) >= FEWEST and (pairs.min() < pairs.max()).all():
            found.append(float(pairs.corr("spearman").to_numpy()[0, 1]))
    return max(found, key=abs, default=None)
