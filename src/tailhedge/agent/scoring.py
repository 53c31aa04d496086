"""Scoring positions on the ledger: in float64, net of costs, and with no shaping."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tailhedge.agent.dataset import Dataset
from tailhedge.agent.environment import Span, book
from tailhedge.bootstrap import Lead, sum_interval
from tailhedge.compute.streams import Stream
from tailhedge.ledger import Account
from tailhedge.spread import spread

BASELINES = {"flat": 0.0, "long": 1.0}
"""Each holds this share of the largest position throughout."""

_SPREAD = ("net_return", "trades", "costs", "max_drawdown")


@dataclass(frozen=True)
class AgentScore:
    """In log returns, summed over the bars."""

    net_return: float
    interval: tuple[float, float]
    """95%, for the net return."""
    trades: int
    costs: float
    sharpe: float | None
    """Per year, at the span's own number of bars a year. None if nothing varies."""
    max_drawdown: float


@dataclass(frozen=True, repr=False)
class Record:
    """The agent's account and each baseline's, bar by bar, over one span."""

    data: Dataset
    span: Span
    accounts: dict[str, Account]

    @classmethod
    def of(cls, data: Dataset, span: Span, positions: np.ndarray) -> Self:
        limit = data.spec.agent.max_position
        held = {name: np.full(span.size, share * limit) for name, share in BASELINES.items()}
        held = {"learned": positions.astype(float)} | held
        return cls(data, span, {name: _account(data, span, x) for name, x in held.items()})

    def score(self, strategy: str) -> AgentScore:
        account = self.accounts[strategy]
        net = np.asarray(account.pnl)
        path = np.r_[0, np.cumsum(net)]
        first, last = self.data.times[[self.span.start, self.span.stop - 1]].to_numpy()
        per_year = (len(net) - 1) * 365.25 / ((last - first) / np.timedelta64(1, "D"))
        std = net.std(ddof=1)
        return AgentScore(
            net_return=float(net.sum()),
            interval=sum_interval(net, self._generator()),
            trades=int(account.trades.sum()),
            costs=float(account.costs.sum()),
            sharpe=float(net.mean() / std * np.sqrt(per_year)) if std > 0 else None,
            max_drawdown=float((np.maximum.accumulate(path) - path).max()),
        )

    def scores(self) -> dict[str, AgentScore]:
        return {name: self.score(name) for name in self.accounts}

    def leads(self) -> dict[str, Lead]:
        """The agent's lead over each baseline."""
        net = {name: np.asarray(account.pnl) for name, account in self.accounts.items()}
        return {name: Lead.of(net["learned"], net[name], self._generator()) for name in BASELINES}

    def has_edge(self) -> bool:
        """Whether it beats both baselines by more than noise."""
        return all(lead.verdict == "better" for lead in self.leads().values())

    def _generator(self) -> np.random.Generator:
        return Stream.STUDY.generator(self.data.spec.seed)


def seed_spread(by_seed: Mapping[int, Mapping[str, AgentScore]]) -> dict[str, Any] | None:
    figures = {
        seed: {"learned": {name: getattr(scores["learned"], name) for name in _SPREAD}}
        for seed, scores in by_seed.items()
    }
    return spread(figures) if len(figures) > 1 else None


def _account(data: Dataset, span: Span, held: np.ndarray) -> Account:
    bars = data.exact(span)
    before = np.r_[0, np.where(bars.ends, 0, held)[:-1]]
    return book(data.spec.costs, before, held, bars, np.arange(span.size) == span.size - 1)
