"""Intervals for statistics of a series whose neighbours depend on each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

RESAMPLES = 2000
FEWEST = 50
"""With fewer observations the interval is too narrow to settle anything."""


def sum_interval(
    series: np.ndarray, generator: np.random.Generator, block: int | None = None
) -> tuple[float, float]:
    """95%, by circular block bootstrap. Blocks default to twice the cube root of the length."""
    size = len(series)
    block = block or min(math.ceil(2 * size ** (1 / 3)), max(size // 4, 1))
    running = np.r_[0, np.cumsum(np.r_[series, series[:block]])]
    whole, rest = divmod(size, block)
    sums = np.zeros(RESAMPLES)
    for length in [block] * whole + [rest]:
        starts = generator.integers(size, size=RESAMPLES)
        sums += running[starts + length] - running[starts]
    low, high = np.quantile(sums, [0.025, 0.975])
    return float(low), float(high)


def block_resamples(
    size: int, block: int, generator: np.random.Generator, count: int = RESAMPLES
) -> Iterator[np.ndarray]:
    """Indices that resample a series in circular blocks, for a statistic that is not a sum."""
    for _ in range(count):
        starts = generator.integers(size, size=(math.ceil(size / block), 1))
        yield ((starts + np.arange(block)) % size).ravel()[:size]


@dataclass(frozen=True)
class Lead:
    """How far one series of gains sums above another over the same dates."""

    difference: float
    interval: tuple[float, float]
    verdict: Literal["better", "worse", "inconclusive"]

    @classmethod
    def of(cls, ours: np.ndarray, theirs: np.ndarray, generator: np.random.Generator) -> Self:
        gap = ours - theirs
        low, high = interval = sum_interval(gap, generator)
        if len(gap) < FEWEST or low <= 0 <= high:
            return cls(float(gap.sum()), interval, "inconclusive")
        return cls(float(gap.sum()), interval, "better" if low > 0 else "worse")
