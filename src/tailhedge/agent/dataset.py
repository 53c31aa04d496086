"""From price bars to an environment, fitted on the training span alone."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np
import pandas as pd

from tailhedge.agent.environment import Environment, Span, Tape, book, round_up
from tailhedge.agent.features import Scaling, bars_needed, count_features, scaled_features
from tailhedge.agent.spec import AgentEvaluation, AgentSpec
from tailhedge.agent.thresholds import reaches
from tailhedge.compute.memory import require_memory
from tailhedge.data import Prices
from tailhedge.data.wording import count
from tailhedge.errors import InputError

MAX_BARS = 8_000_000
"""The replay holds a row's number as a float32, which is exact to twice this."""
FEWEST_MOVES = 5
"""In any span."""


class Spans(NamedTuple):
    training: Span
    validation: Span
    test: Span


@dataclass(frozen=True, repr=False)
class Dataset:
    """A decision belongs to the span of the bar whose return it earns."""

    spec: AgentSpec
    prices: Prices
    environment: Environment
    spans: Spans
    times: pd.DatetimeIndex
    """Of the bar that each decision earns."""
    moves: np.ndarray
    """Its log return, in float64."""
    closes: np.ndarray | None
    """As `Tape.prices`, in float64."""
    threshold: float | np.ndarray
    scaling: Scaling

    @classmethod
    def of(cls, spec: AgentSpec, prices: Prices, fold: int = 0) -> Self:
        agent = spec.agent
        _check_size(spec, prices)
        for term in spec.reward.own:
            term.require_elementwise()
        moves = prices.log_returns()
        skipped = np.zeros(len(moves), bool)
        if agent.gaps == "close":
            skipped = moves.index.isin(prices.gaps().index)
        bars = np.flatnonzero(~skipped)
        spans = _spans(spec.evaluation, len(prices), bars + 1, fold)
        _check_spans(spec, prices, spans)
        training, earned = spans.training.rows, moves.to_numpy()[bars]

        # The first spare row, of the last bar, is the state that the last decision leads to.
        rows = np.arange(round_up(len(bars) + 1))
        seen = np.r_[bars, len(moves)].take(rows, mode="clip")
        features, scaling = scaled_features(prices, agent, seen, training)
        closes = None
        if spec.costs.kinds != ["proportional"]:
            closes = prices.frame["close"].to_numpy()[np.c_[bars, bars + 1]]
        threshold = spec.reward.threshold(np.abs(earned), training)
        tape = Tape(
            features=None,
            move=earned.astype(np.float32),
            large=reaches(np.abs(earned), threshold),
            ends=np.r_[skipped[1:], False][bars],
            prices=closes,
        )
        tape, reward = (
            tape.at(rows.clip(max=len(bars) - 1))._replace(features=features),
            spec.reward,
        )
        environment = Environment(
            jax.device_put(tape), agent.position_rule, spec.costs, reward.terms, reward.memory
        )
        times = moves.index[bars]
        return cls(spec, prices, environment, spans, times, earned, closes, threshold, scaling)

    def exact(self, span: Span) -> Tape:
        """What the ledger reads of a span, in float64."""
        ends = np.asarray(self.environment.tape.ends)
        return Tape(None, self.moves, None, ends, self.closes).at(span.rows)

    @property
    def trade_cost(self) -> float:
        """The mean cost, on training bars, of a BUY from the shortest position."""
        span, rule = self.spans.training, self.spec.agent.position_rule
        target = np.full(span.size, rule.stride - rule.limit)
        return float(
            book(self.spec.costs, -rule.limit, target, self.exact(span), False).costs.mean()
        )

    def describe(self, span: Span) -> dict[str, int | str]:
        first, last = map(self.prices.iso, self.times[[span.start, span.stop - 1]])
        return {"bars": span.size, "first": first, "last": last}


def _spans(evaluation: AgentEvaluation, bars: int, earned: np.ndarray, fold: int) -> Spans:
    """Each fold tests on its part of the test span; validation moves up, and training grows."""
    later = evaluation.validation + evaluation.test, evaluation.test
    validation, test = (int(round(bars * (1 - share), 6)) for share in later)
    shift, end = ((bars - test) * part // evaluation.folds for part in (fold, fold + 1))
    edges = np.searchsorted(earned, [0, validation + shift, test + shift, test + end])
    return Spans(*itertools.starmap(Span, itertools.pairwise(edges.astype(np.int32))))


def _check_size(spec: AgentSpec, prices: Prices) -> None:
    if len(prices) > MAX_BARS:
        raise InputError(
            f"{prices.source} has {len(prices):,} bars, over the agent's limit of {MAX_BARS:,}; "
            "narrow history.start and history.end"
        )
    agent = spec.agent
    inputs = count_features(agent.features, agent.window)
    require_memory(
        {
            "agent.window": 4 * (inputs + 40) * len(prices),
            "agent.replay": 160 * agent.replay,
            "agent.batch": 1024 * agent.batch * (2 * inputs + max(agent.hidden, default=0)),
            "agent.hidden": 100 * sum(width**2 for width in agent.hidden),
        }
    )


def _check_spans(spec: AgentSpec, prices: Prices, spans: Spans) -> None:
    agent = spec.agent
    warm_up = bars_needed(agent.features, agent.window) + agent.lag
    for name, span in spans._asdict().items():
        needed = FEWEST_MOVES + warm_up * (span is spans.training)
        if span.size < needed:
            raise InputError(
                f"{prices.source} has {count(len(prices), 'bar')}, which leaves {span.size} in the "
                f"{name} span, where {needed} are needed; use more bars, or a smaller "
                "agent.window, agent.lag or evaluation.folds"
            )
