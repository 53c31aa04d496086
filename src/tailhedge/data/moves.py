"""The distribution of a series' moves from bar to bar."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tailhedge.data.prices import Prices

_LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_BINS = 15


@dataclass(frozen=True)
class Histogram:
    edges: list[float]  # One more than the counts. The outer bins take in the tails.
    counts: list[int]


@dataclass(frozen=True)
class Moves:
    kind: Literal["log_return", "change"]
    count: int
    min: float
    min_date: str
    max: float
    max_date: str
    mean: float
    std: float
    quantiles: dict[str, float]  # Keyed "p1", "p5" and so on.
    absolute_mean: float
    absolute_quantiles: dict[str, float]
    histogram: Histogram


def describe_moves(prices: Prices) -> Moves | None:
    """Log returns, or price changes if a price is zero or below. None for fewer than two bars."""
    price = prices.price.dropna()
    if len(price) < 2:
        return None
    positive = bool((price > 0).all())
    moves = np.diff(np.log(price.to_numpy()) if positive else price.to_numpy())
    # Even bins over the whole range would put nearly every move in one of them.
    low, high = np.quantile(moves, [0.005, 0.995])
    edges = np.linspace(low, high, _BINS + 1)
    edges[0], edges[-1] = moves.min(), moves.max()
    edges = np.unique(edges) if edges[0] < edges[-1] else edges[:2]
    return Moves(
        kind="log_return" if positive else "change",
        count=len(moves),
        min=float(moves.min()),
        min_date=prices.iso(price.index[1 + moves.argmin()]),
        max=float(moves.max()),
        max_date=prices.iso(price.index[1 + moves.argmax()]),
        mean=float(moves.mean()),
        std=float(moves.std(ddof=min(1, len(moves) - 1))),
        quantiles=_quantiles(moves),
        absolute_mean=float(np.abs(moves).mean()),
        absolute_quantiles=_quantiles(np.abs(moves)),
        histogram=Histogram(edges.tolist(), np.histogram(moves, edges)[0].tolist()),
    )


def _quantiles(values: np.ndarray) -> dict[str, float]:
    found = np.quantile(values, _LEVELS).tolist()
    return {f"p{100 * level:.0f}": value for level, value in zip(_LEVELS, found, strict=True)}
