"""Telling a column that has stopped from one that is merely slow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailhedge.data import Prices
from tailhedge.errors import InputError

_FEWEST_BARS = 5
_FEWEST_CHANGES = 10


@dataclass(frozen=True)
class Cadence:
    """How a column was updated on the training span."""

    moves: bool
    """Whether it kept changing, so that a repeated value is no update. A flag does not."""
    stale_after: int
    """The bars without an update past which it is stale: twice the longest wait in training."""

    @classmethod
    def fit(cls, values: np.ndarray, stale_after: int | None = None) -> Self:
        known = values[np.isfinite(values)]
        moves = np.count_nonzero(np.diff(known)) >= _FEWEST_CHANGES and len(np.unique(known)) > 2
        longest = np.diff(_updates(values, moves)).max(initial=0)
        return cls(bool(moves), stale_after or max(2 * int(longest), _FEWEST_BARS))

    def ages(self, values: np.ndarray) -> np.ndarray:
        """Count the bars since the last update. Before the first there is nothing to go stale."""
        updates, bars = _updates(values, self.moves), np.arange(len(values))
        earlier = updates.searchsorted(bars, side="right")
        return np.where(earlier, bars - np.r_[0, updates][earlier], 0)

    def complaint(self, prices: Prices, column: str, bar: int = -1) -> str | None:
        """Say since when the column has been stale, if it is so on this bar."""
        age = int(self.ages(prices.frame[column].to_numpy(float))[bar])
        if age <= self.stale_after:
            return None
        since, then = map(prices.iso, prices.frame.index[[bar - age, bar]])
        return (
            f"{column} is stale: on {then} it had had no new value for {age:,} bars, since "
            f"{since}, and the limit is {self.stale_after:,}."
        )


def _updates(values: np.ndarray, moves: bool | np.bool_) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    return known[np.diff(values[known], prepend=np.nan) != 0] if moves else known


def require_fresh(prices: Prices, cadences: Mapping[str, Cadence]) -> None:
    for column, cadence in cadences.items():
        if complaint := cadence.complaint(prices, column):
            raise InputError(f"{prices.source}: {complaint} Bring the column up to date.")
