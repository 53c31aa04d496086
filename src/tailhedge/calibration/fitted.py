"""What a fit found, and whether the data or the limits of the search decided it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tailhedge.markets import Market

_AT_BOUND = 2e-3
"""A search that keeps inside its bounds ends within this share of the range from one."""


class Fitted(NamedTuple):
    market: Market
    notes: tuple[str, ...] = ()
    at_bound: tuple[str, ...] = ()
    """These keys of the market ended on a limit of the search, so the data did not set them."""


def on_bounds(
    names: Sequence[str], point: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[str, ...]:
    """Name the parameters that are at either end of their range."""
    ended = np.minimum(point - low, high - point) <= _AT_BOUND * (high - low)
    return tuple(name for name, at_end in zip(names, ended, strict=True) if at_end)
