"""Tails, clustering and leverage: the same statistics of real returns and of simulated ones."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets import Market
from tailhedge.schedule import Schedule

LAGS = np.array([1, 2, 3, 5, 7, 10, 15, 20, 30, 50])
TAIL_SHARES = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
PATHS = 100
_LONGEST = 10_000


class Fact(NamedTuple):
    """A statistic, or a curve of them: the real value, and its spread over simulated histories."""

    real: Any
    low: Any
    median: Any
    high: Any

    @property
    def matched(self) -> bool:
        return bool(self.low <= self.real <= self.high)


@dataclasses.dataclass(frozen=True)
class Facts:
    figures: dict[str, Fact]
    curves: dict[str, Fact]
    """`falls` and `rises` by `TAIL_SHARES`; `clustering` and `leverage` by `LAGS`."""

    @classmethod
    def of(cls, market: Market, returns: np.ndarray, steps_per_year: float, seed: int) -> Self:
        """Low to high holds 90% of simulated histories as long as the real one, up to 10,000."""
        schedule = Schedule(min(len(returns), _LONGEST), steps_per_year)
        spot = Sampler(market, schedule, seed, paths=PATHS).block(Stream.STUDY, 0)["spot"]
        prices = np.maximum(np.asarray(spot, np.float64), 1e-37)
        real, simulated = (
            _measure(x, steps_per_year) for x in (returns[None], np.diff(np.log(prices)))
        )
        facts = {
            name: Fact(real[name][0].tolist(), *np.quantile(x, [0.05, 0.5, 0.95], axis=0).tolist())
            for name, x in simulated.items()
        }
        curves = {name: fact for name, fact in facts.items() if np.ndim(fact.real)}
        return cls({name: fact for name, fact in facts.items() if name not in curves}, curves)


def _measure(returns: np.ndarray, steps_per_year: float) -> dict[str, np.ndarray]:
    """Of each row."""
    moves, sizes = _standardised(returns), _standardised(np.abs(returns))

    def lagged(earlier: np.ndarray) -> np.ndarray:
        return np.stack([(earlier[:, :-lag] * sizes[:, lag:]).mean(axis=1) for lag in LAGS], 1)

    falls, rises = np.split(
        np.quantile(returns, np.r_[TAIL_SHARES, 1 - TAIL_SHARES], axis=1).T, 2, 1
    )
    clustering, leverage, one = lagged(sizes), lagged(moves), TAIL_SHARES.tolist().index(0.01)
    return {
        "volatility": returns.std(axis=1) * steps_per_year**0.5,
        "skewness": (moves**2 * moves).mean(axis=1),
        "excess_kurtosis": ((moves**2) ** 2).mean(axis=1) - 3,
        "quantile_1": falls[:, one],
        "quantile_99": rises[:, one],
        "clustering_1": clustering[:, 0],
        "clustering_20": clustering[:, LAGS.tolist().index(20)],
        "leverage_1": leverage[:, 0],
        "falls": -falls,
        "rises": rises,
        "clustering": clustering,
        "leverage": leverage,
    }


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-300)
