"""How large a move must be for a HOLD to be penalised."""

import numpy as np
import pandas as pd


def quantile_threshold(sizes: np.ndarray, rate: float) -> float:
    """The threshold that the nearest attainable share to `rate` of absolute moves reach.

    Prices move in ticks, so a plain quantile can fall on a tie, or on zero, and fire far more
    often than was asked. This one lies halfway between two sizes that differ.
    """
    levels, counts = np.unique(sizes, return_counts=True)
    if len(levels) == 1:
        return float(levels[0]) / 2
    reached = 1 - np.cumsum(counts)[:-1] / len(sizes)
    below = np.abs(reached - rate).argmin()
    return float(levels[below : below + 2].mean())


def half_p95(sizes: np.ndarray, window: int) -> np.ndarray:
    """For each move, half the 95th percentile of the `window` before it; NaN for the first."""
    return pd.Series(sizes).rolling(window, min_periods=1).quantile(0.95).shift().to_numpy() / 2


def reaches(sizes: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """A price that stands still has not moved, even where the threshold has fallen to zero."""
    return (sizes >= threshold) & (sizes > 0)
