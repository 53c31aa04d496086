"""From price bars to an environment, fitted on the training span alone."""

import datetime
import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np
import pandas as pd

from tailhedge.agent.account import Balance
from tailhedge.agent.environment import Environment
from tailhedge.agent.features import (
    Scaling,
    bars_needed,
    count_features,
    scaled_features,
    user_column,
)
from tailhedge.agent.spec import AgentEvaluation, AgentSpec
from tailhedge.agent.tape import Span, Tape, round_up
from tailhedge.agent.thresholds import reaches
from tailhedge.compute.jit import compiled
from tailhedge.compute.memory import require_memory
from tailhedge.data import Prices
from tailhedge.data.wording import count
from tailhedge.errors import InputError, SpecError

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
    bars: np.ndarray
    """For each decision, the number of the bar at whose close it is traded."""
    exact: Tape
    """What the account reads of the tape, in float64."""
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
        spans = _spans(spec.evaluation, prices, bars + 1, fold)
        _check_spans(spec, prices, spans)
        training, earned = spans.training.rows, moves.to_numpy()[bars]

        # The first spare row, of the last bar, is the state that the last decision leads to.
        rows = np.arange(round_up(len(bars) + 1))
        seen = np.r_[bars, len(moves)].take(rows, mode="clip")
        features, scaling = scaled_features(prices, agent, seen, training)
        threshold, priced = spec.reward.threshold(np.abs(earned), training), spec.costs.kinds[1:]
        exact = Tape(
            move=earned,
            ends=np.r_[skipped[1:], False][bars],
            years=(np.diff(prices.frame.index.to_numpy()) / np.timedelta64(365, "D"))[bars],
            price=prices.frame["close"].to_numpy()[bars] if priced else None,
        )
        columns = {
            name: user_column(prices, name, term.key).ffill().to_numpy(float)[bars]
            for term in spec.reward.own
            for name in term.columns_read()
        }
        tape = exact._replace(large=reaches(np.abs(earned), threshold), columns=columns)
        tape = tape.at(rows.clip(max=len(bars) - 1))._replace(features=features)
        environment = Environment(
            jax.device_put(tape),
            agent.position_rule,
            spec.broker,
            spec.reward.terms,
            spec.reward.memory,
        )
        return cls(spec, prices, environment, spans, bars, exact, threshold, scaling)

    @property
    def moves(self) -> np.ndarray:
        return self.exact.move

    @property
    def times(self) -> pd.DatetimeIndex:
        """These are the times at which the moves end."""
        return self.prices.frame.index[self.bars + 1]

    @property
    def decided(self) -> pd.DatetimeIndex:
        """These are the times of the latest bars that the decisions see."""
        return self.prices.frame.index[(self.bars - self.spec.agent.lag).clip(min=0)]

    @property
    def trade_cost(self) -> float:
        """This is the mean cost, on training bars, of a BUY from the lowest position."""
        costs = _costs_of_buying(self.environment)
        return float(np.asarray(costs)[self.spans.training.rows].mean(dtype=float))

    def describe(self, span: Span) -> dict[str, int | str]:
        first, last = map(self.prices.iso, self.times[[span.start, span.stop - 1]])
        return {"bars": span.size, "first": first, "last": last}


@compiled
def _costs_of_buying(env: Environment) -> jax.Array:
    floor, nothing = env.sizing.floor, jax.numpy.zeros_like(env.tape.move)
    bars, balance = env.tape._replace(ends=False, years=0), Balance(floor, *[nothing] * 3)
    return env.broker.book(balance, floor, floor + env.sizing.stride, bars, False).cost


def _spans(evaluation: AgentEvaluation, prices: Prices, earned: np.ndarray, fold: int) -> Spans:
    """Each fold tests on its part of the test span, and the earlier spans move up behind it."""
    bars, later = len(prices), (evaluation.validation + evaluation.test, evaluation.test)
    validation, test = (int(round(bars * (1 - share), 6)) for share in later)
    if evaluation.test_start:
        dated = _first_bar(prices, evaluation.test_start, "test_start")
        validation, test = max(dated - (test - validation), 0), dated
    if evaluation.validation_start:
        validation = _first_bar(prices, evaluation.validation_start, "validation_start")
    if validation > test:
        day = prices.iso(prices.frame.index[test])
        problem = f"the test span starts earlier, on {day}; set evaluation.test_start too"
        raise SpecError("evaluation.validation_start", problem)
    shift, end = ((bars - test) * part // evaluation.folds for part in (fold, fold + 1))
    starts = (shift + 1) * evaluation.rolling, validation + shift, test + shift, test + end
    edges = np.searchsorted(earned, starts)
    return Spans(*itertools.starmap(Span, itertools.pairwise(edges.astype(np.int32))))


def _first_bar(prices: Prices, day: datetime.date, key: str) -> int:
    times = prices.frame.index
    if not times[0].date() < day <= times[-1].date():
        first, last = map(prices.iso, times[[0, -1]])
        raise SpecError(f"evaluation.{key}", f"should be within the bars, {first} to {last}")
    return int(times.searchsorted(pd.Timestamp(day)))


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
                f"{name} span, where {needed} are needed; use more bars, other dates, or a smaller "
                "agent.window, agent.lag or evaluation.folds"
            )
