"""Medians and lines for many short runs of values at once, with no loop over the runs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

_SAMPLE = 15
"""A median slope rests on this many points, spread evenly through the run."""
_BLOCK = 4096
"""This many runs have their slopes in memory together."""
_LEAST_SCATTER = 0.1
"""Points are taken to scatter by at least this share of the errors that their weights state."""


class Line(NamedTuple):
    """Each run has a slope, which is NaN if it has one point, and each point has a residual."""

    slope: Floats
    slope_error: Floats
    residuals: Floats


@dataclass(frozen=True, eq=False)
class Groups:
    """Runs of neighbouring rows that share their keys."""

    id: NDArray[np.intp]
    """This is the run of each row."""
    first: NDArray[np.intp]
    size: NDArray[np.intp]

    @classmethod
    def of(cls, *keys: np.ndarray) -> Self:
        starts = np.ones(len(keys[0]), bool)
        starts[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        first = np.flatnonzero(starts)
        return cls(np.cumsum(starts) - 1, first, np.diff(first, append=len(starts)))

    def sum(self, values: np.ndarray) -> Floats:
        return np.bincount(self.id, values, len(self.first)).astype(float)

    def median(self, values: Floats) -> Floats:
        return pd.Series(values).groupby(self.id).median().to_numpy()

    def median_slope(self, x: Floats, y: Floats) -> Floats:
        """Give Siegel's repeated median, which holds while under half of the points are wrong."""
        slopes, ranks = np.full(len(self.first), np.nan), np.arange(_SAMPLE)
        for start in range(0, len(slopes), _BLOCK):
            block = slice(start, start + _BLOCK)
            first, last = self.first[block, None], self.size[block, None] - 1
            offsets = np.maximum(ranks, ranks * last // (_SAMPLE - 1))
            rows = first + np.minimum(offsets, last)
            xs, ys = np.where(offsets <= last, x[rows], np.nan), y[rows]
            with np.errstate(invalid="ignore"):
                each = (ys[:, None] - ys[:, :, None]) / (xs[:, None] - xs[:, :, None])
            slopes[block] = _median(_median(each))
        return slopes

    def line(self, x: Floats, y: Floats, weights: Floats) -> Line:
        """Fit by least squares. The weights are inverse variances, and 0 leaves a point out."""
        total, count = self.sum(weights), self.sum(weights > 0)
        x, y = (values - (self.sum(weights * values) / total)[self.id] for values in (x, y))
        reach = np.where(count > 1, self.sum(weights * x**2), np.nan)
        slope = self.sum(weights * x * y) / reach
        residuals = y - np.nan_to_num(slope)[self.id] * x
        # Few points can lie on a line by luck, so their own scatter is trusted only from five on.
        scatter = self.sum(weights * residuals**2) / np.maximum(count - 2, 1)
        scatter = np.maximum(scatter, np.where(count < 5, 1, _LEAST_SCATTER**2))
        return Line(slope, np.sqrt(scatter / reach), residuals)


def _median(values: Floats) -> Floats:
    """Work along the last axis, past NaNs. NumPy's `nanmedian` warns of rows that have no other."""
    ordered, count = np.sort(values), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, -1) for at in ((count - 1) // 2, count // 2))
    return (low + high)[..., 0] / 2
