"""Telling an agent that holds because trading does not pay from one that failed to learn."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailhedge.agent.alerts import TAKEOVER, Alert
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.play import Play, action_shares
from tailhedge.agent.scoring import Record
from tailhedge.bootstrap import FEWEST


def holding_alerts(data: Dataset, validation: Play) -> Iterator[Alert]:
    """A second opinion, on the validation span, from a linear forecast on the same features."""
    span = data.spans.validation
    if span.size < FEWEST or Record.of(data, span, validation.position).has_edge():
        return
    if Record.of(data, span, _linear_positions(data)).has_edge():
        message = (
            "A linear forecast from the same features beats flat and long after costs on "
            "validation bars, and the agent does not. Train for longer, or use less shaping."
        )
        yield Alert("missed_edge", "", "warning", message)
        return
    message = (
        "Holding is the best policy found after costs: on validation bars, neither the agent nor "
        "a linear forecast from the same features beats flat and long by more than noise."
    )
    if action_shares(validation.action, data.spec.agent.actions)["hold"] < TAKEOVER:
        message += " The agent's trades are not shown to cover their costs there."
    elif len(data.environment.terms) == 1:
        message += " So the high share of HOLD is no fault."
    yield Alert("holding_is_best", "", "note", message)


def _linear_positions(data: Dataset) -> np.ndarray:
    """Take the forecast's side when it covers the cost of a trade, and otherwise stay put."""
    features, spans = np.asarray(data.environment.tape.features), data.spans
    inputs, moves = features[spans.training.rows], data.moves[spans.training.rows]
    ridge = 1e-3 * len(moves) * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ moves.astype(np.float32))
    forecast = features[spans.validation.rows] @ slopes
    rule = data.spec.agent.position_rule
    side = np.where(rule.stride * np.abs(forecast) > data.trade_cost, np.sign(forecast), np.nan)
    return (rule.limit * pd.Series(side).ffill().fillna(0).to_numpy()).clip(min=rule.floor)
