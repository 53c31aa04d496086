"""Whether a figure of a sweep moves with a key by more than it does with the seed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd
lazy from scipy.special import stdtrit

Trend = Literal["rises", "falls", "constant", "mixed", "noise"]
Figures = Mapping[str, float | None]
Point = Mapping[str, object]

FIGURES = "activation", "hold_share", "q_spread", "net_return"
_CONFIDENCE = 0.99
"""A sweep tests several figures at once, so each test is strict."""


@dataclass(frozen=True)
class SeedNoise:
    """The standard deviation of each figure across seeds, pooled over points of the grid."""

    std: dict[str, float]
    degrees_of_freedom: int

    @classmethod
    def pooled(cls, groups: Sequence[Sequence[Figures]]) -> Self | None:
        """Each group has one point's figures for each of its seeds."""
        degrees = sum(len(group) - 1 for group in groups)
        if not degrees:
            return None
        frames = (pd.DataFrame(group, columns=FIGURES, dtype=float) for group in groups)
        squares = pd.concat((frame - frame.mean()) ** 2 for frame in frames).sum()
        return cls({name: math.sqrt(squares[name] / degrees) for name in FIGURES}, degrees)

    def margin(self, figure: str, seeds: int) -> float:
        """Give the change in a mean over `seeds` that passes a t-test and the seeds' own range."""
        t = float(stdtrit(self.degrees_of_freedom, (1 + _CONFIDENCE) / 2))
        return self.std[figure] * max(t * math.sqrt(2 / seeds), 2)


def numeric_keys(points: Sequence[Point]) -> list[str]:
    """List the keys that take two or more numbers. A seed is a label, and has no order."""
    values = {key: [point[key] for point in points] for key in points[0] if key != "seed"}
    return [
        key
        for key, each in values.items()
        if all(type(value) in (int, float) for value in each) and len(set(each)) > 1
    ]


def find_trends(
    points: Sequence[Point], means: Sequence[Figures], noise: SeedNoise | None, seeds: int
) -> dict[str, dict[str, Trend]]:
    """A figure is monotonic in a key only if it is so at every setting of the other keys."""
    figures, trends = pd.DataFrame(means, columns=FIGURES, dtype=float).dropna(axis=1), {}
    for key in numeric_keys(points):
        others = pd.Series([repr({**point, key: None}) for point in points])
        order = pd.Series([point[key] for point in points]).argsort()
        steps = figures.loc[order].groupby(others).diff()
        trends[key] = {
            name: _trend(steps[name], others.nunique(), noise.margin(name, seeds) if noise else 0)
            for name in figures
        }
    return trends


def _trend(steps: pd.Series, lines: int, margin: float) -> Trend:
    rises, falls = (steps > 0).any(), (steps < 0).any()
    if rises == falls:
        return "mixed" if rises else "constant"
    if abs(steps.sum()) / lines <= margin:
        return "noise"
    return "rises" if rises else "falls"
