"""Scoring positions on an account: in float64, net of costs, and with no shaping."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from tailhedge.agent.account import RUIN, Booking, Broker
from tailhedge.agent.actions import HOLD
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.deflation import SharpeTest
from tailhedge.agent.tape import Span, Tape, round_up
from tailhedge.bootstrap import Lead, sum_interval
from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.spread import spread

LEARNED = "learned"
_SPREAD = ("net_return", "trades", "costs", "max_drawdown")


@dataclass(frozen=True)
class AgentScore:
    """What became of an account that started at 1."""

    net_return: float
    """The log of the final equity."""
    interval: tuple[float, float]
    """95%, for the net return."""
    trades: int
    costs: float
    """Of trading and borrowing, in units of the opening equity."""
    sharpe: float | None
    """Of simple returns, per year at the span's own count of bars. None if flat or ruined."""
    max_drawdown: float
    """The largest share of an earlier peak that was lost."""
    ruined: str | None
    """The time of the bar that wiped the account out, if one did."""


def book_positions(broker: Broker, bars: Tape, held: np.ndarray) -> Booking:
    """Keep an account in float64 for each column of `held`, and close it on the last bar."""
    size = len(held)
    rows = np.arange(round_up(size)).clip(max=size - 1)
    with jax.enable_x64(True):
        bookings = jax.device_get(_keep(broker, bars.at(rows), held[rows], rows == size - 1)[2])
    return jax.tree.map(lambda values: values[:size], bookings)


_keep = compiled(Broker.keep)


@dataclass(frozen=True, repr=False)
class Record:
    """The agent's account and each baseline's, bar by bar, over one span."""

    data: Dataset
    span: Span
    positions: np.ndarray
    accounts: dict[str, Booking]

    @classmethod
    def of(cls, data: Dataset, span: Span, positions: np.ndarray) -> Self:
        limit = data.spec.agent.max_position
        # Leverage can sink the long baseline, and then merely owning the asset would beat it.
        baselines = {"flat": 0.0, "long": limit} | ({"buy_and_hold": 1.0} if limit > 1 else {})
        # The shortest decimal of a float32 is the number that the user wrote.
        levels, index = np.unique(positions, return_inverse=True)
        exact = levels.astype(str).astype(float)[index]
        held = np.column_stack(np.broadcast_arrays(exact, *baselines.values()))
        bookings = book_positions(data.environment.broker, data.exact.at(span.rows), held)
        accounts = {
            name: jax.tree.map(lambda values, column=column: values[:, column], bookings)
            for column, name in enumerate([LEARNED, *baselines])
        }
        return cls(data, span, exact, accounts)

    def score(self, strategy: str) -> AgentScore:
        account, times = self.accounts[strategy], self.data.times[self.span.rows]
        balance, simple = account.balance, np.expm1(account.log_return)
        first, last = times[[0, -1]].to_numpy()
        per_year = (len(simple) - 1) * 365.25 / ((last - first) / np.timedelta64(1, "D"))
        std, ruin = simple.std(ddof=1), times[balance.ruined]
        interval = sum_interval(np.asarray(account.log_return), self._generator())
        low, high = (RUIN, RUIN) if len(ruin) else (max(end, RUIN) for end in interval)
        return AgentScore(
            net_return=float(balance.log_equity[-1]),
            interval=(low, high),
            trades=int(account.trades.sum()),
            costs=float(account.cost @ np.exp(balance.log_equity - account.log_return)),
            sharpe=float(simple.mean() / std * np.sqrt(per_year)) if std and ruin.empty else None,
            max_drawdown=float(1 - np.exp((balance.log_equity - balance.log_peak).min())),
            ruined=self.data.prices.iso(ruin[0]) if len(ruin) else None,
        )

    def scores(self) -> dict[str, AgentScore]:
        return {name: self.score(name) for name in self.accounts}

    def leads(self) -> dict[str, Lead]:
        """Give the agent's lead over each baseline."""
        return {name: self._lead(name) for name in self.accounts if name != LEARNED}

    def has_edge(self) -> bool:
        """Tell whether the agent beats every baseline by more than noise."""
        return all(lead.verdict == "better" for lead in self.leads().values())

    def sharpe_tests(self) -> dict[str, SharpeTest]:
        """Test the agent's lead over each baseline that survives. Flat always does."""
        ours = self.accounts[LEARNED].log_return
        return {
            name: SharpeTest.of(np.asarray(ours - theirs.log_return))
            for name, theirs in self.accounts.items()
            if name != LEARNED and not theirs.balance.ruined[-1]
        }

    def table(self, actions: np.ndarray) -> pd.DataFrame:
        """Give a row for each decision, at its time. A ruined account can only hold nothing."""
        rows, ruined = self.span.rows, self.accounts[LEARNED].balance.ruined
        closed = np.r_[False, ruined[:-1]]
        columns = {
            "action": np.where(closed, HOLD, actions),
            "position": np.where(closed, 0, self.positions),
            "move": self.data.moves[rows],
            "end": self.data.times[rows],
        }
        net = {name: account.log_return for name, account in self.accounts.items()}
        return pd.DataFrame(columns | net, self.data.decided[rows])

    def _lead(self, baseline: str) -> Lead:
        ours, theirs = self.accounts[LEARNED], self.accounts[baseline]
        lead = Lead.of(
            np.asarray(ours.log_return), np.asarray(theirs.log_return), self._generator()
        )
        if ours.balance.ruined[-1] == theirs.balance.ruined[-1]:
            return lead
        # Ruin is one bar, which many resamples leave out, but it is no noise.
        return Lead(lead.difference, lead.interval, "better" if lead.difference > 0 else "worse")

    def _generator(self) -> np.random.Generator:
        return Stream.STUDY.generator(self.data.spec.seed)


def seed_spread(by_seed: Mapping[int, Mapping[str, AgentScore]]) -> dict[str, Any] | None:
    figures = {
        seed: {LEARNED: {name: getattr(scores[LEARNED], name) for name in _SPREAD}}
        for seed, scores in by_seed.items()
    }
    return spread(figures) if len(figures) > 1 else None
