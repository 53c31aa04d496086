"""What overlapping episodes can show. Neighbours share most of their prices, so they count once."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tailhedge.bootstrap import block_resamples
from tailhedge.risk import CVaR, RiskMeasure, tail_count
from tailhedge.studies.intervals import Verdict

BLOCK_EPISODES = 3
"""A bootstrap block is this many episodes long, end to end."""
FEWEST_BLOCKS = 8
FEWEST_IN_TAIL = 4
"""Episodes with no day in common. With fewer, an interval only restates one or two events."""
_RESAMPLES = 1000
_ERA_EPISODES, _MOST_ERAS = 6, 20


@dataclasses.dataclass(frozen=True)
class Gap:
    """A statistic of the learned hedge's losses, less a baseline's."""

    estimate: float
    interval: tuple[float, float] | None
    """95%; None where too few independent episodes stand behind it."""

    @property
    def verdict(self) -> Verdict:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "inconclusive"
        return "better" if self.interval[1] < 0 else "worse"


def disjoint(starts: np.ndarray, ends: np.ndarray) -> int:
    """The most of these episodes that can be picked with no step in common."""
    count, free = 0, -np.inf
    for index in np.argsort(ends):
        if starts[index] >= free:
            count, free = count + 1, ends[index]
    return count


def tail_of(losses: np.ndarray, share: float) -> np.ndarray:
    """The episodes in the worst `share`, worst first."""
    return np.argsort(-losses, kind="stable")[: tail_count(len(losses), share)]


def gaps(
    losses: Mapping[str, np.ndarray],
    risk: RiskMeasure,
    starts: np.ndarray,
    ends: np.ndarray,
    generator: np.random.Generator,
) -> dict[str, dict[str, Gap]]:
    """By baseline, then by statistic. Every strategy is resampled on the same blocks of dates."""
    statistics: dict[str, Callable[[np.ndarray], Any]] = {
        "risk": risk,
        "cvar99": CVaR(0.99),
        "std": np.std,
        "mean_loss": np.mean,
    }
    every = np.stack(list(losses.values()), dtype=np.float64)
    own, block = list(losses).index("learned"), BLOCK_EPISODES * int((ends - starts).max())

    def measure(rows: np.ndarray) -> np.ndarray:
        values = np.array([[f(row) for f in statistics.values()] for row in every[:, rows]])
        return values[own] - values

    def supported(statistic: object, baseline: np.ndarray) -> bool:
        tails = (tail_of(x, getattr(statistic, "tail_share", 1)) for x in (every[own], baseline))
        return min(disjoint(starts[tail], ends[tail]) for tail in tails) >= FEWEST_IN_TAIL

    estimates, long_enough = measure(np.arange(len(starts))), len(starts) >= FEWEST_BLOCKS * block
    draws = block_resamples(len(starts), block, generator, _RESAMPLES if long_enough else 1)
    low, high = np.quantile([measure(rows) for rows in draws], [0.025, 0.975], axis=0).tolist()
    return {
        baseline: {
            name: Gap(
                float(estimates[row, column]),
                (low[row][column], high[row][column])
                if long_enough and supported(statistic, every[row])
                else None,
            )
            for column, (name, statistic) in enumerate(statistics.items())
        }
        for row, baseline in enumerate(losses)
        if row != own
    }


def consistency(ours: np.ndarray, theirs: np.ndarray, risk: RiskMeasure, steps: int) -> float:
    """A t-statistic for how steadily one series of losses has less risk than another.

    The episodes are cut into eras, and each era's gain is put in units of its own spread. So a
    gain that comes of one crisis counts for little, though it would decide the risk of the whole.
    With few eras it is marked down, so that a value is as rare by chance as it is with many.
    """
    eras = int(np.clip(len(ours) // (_ERA_EPISODES * steps), 3, _MOST_ERAS))
    pairs = zip(np.array_split(ours, eras), np.array_split(theirs, eras), strict=True)
    gains = np.array([(risk(b) - risk(a)) / (b.std() or 1) ** risk.degree for a, b in pairs])
    markdown = stdtrit(_MOST_ERAS - 1, 0.99) / stdtrit(eras - 1, 0.99)
    return float(markdown * gains.mean() / (gains.std(ddof=1) / eras**0.5 + 1e-6))
