"""How much a strategy trades, against how far its position is from delta."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from tailhedge.errors import InputError
from tailhedge.ledger import SIGNIFICANT_TRADE
from tailhedge.studies.trace import Trace

GAPS = (0.0, 0.02, 0.05, 0.10, 0.20, 0.50, math.inf)


class Bin(NamedTuple):
    """The decisions made at a distance from delta of at least `low` and under `high`."""

    low: float
    high: float
    decisions: int
    adjustment: float | None
    """The mean size of the trade; None in an empty bin."""
    idle: float | None
    """The share of decisions with no significant trade; None in an empty bin."""


class Inaction(NamedTuple):
    min_trade: float
    """A trade above this many units is significant."""
    bins: list[Bin]
    reference: str
    """The strategy from which gaps are measured."""


def inaction(trace: Trace, min_trade: float | None = None) -> dict[str, Inaction]:
    """By instrument. Where a full hedge is far from one unit, the gaps and the default
    `min_trade` move with it by powers of ten."""
    if min_trade is not None and not 0 <= min_trade < math.inf:
        raise InputError(f"the minimum trade should be a number of units from 0, got {min_trade}")
    found = {}
    for index, (name, unit) in enumerate(zip(trace.instruments, trace.units, strict=True)):
        scale = 1.0 if 0.05 <= unit < 5 else 10.0 ** round(math.log10(unit))
        least = SIGNIFICANT_TRADE * scale if min_trade is None else min_trade
        before = trace.before[:, index]
        gap, trade = np.abs(before - trace.delta[:, index]), np.abs(trace.after[:, index] - before)
        edges = itertools.pairwise(scale * edge for edge in GAPS)
        bins = [_bin(low, high, trade[(low <= gap) & (gap < high)], least) for low, high in edges]
        found[name] = Inaction(least, bins, trace.reference)
    return found


def _bin(low: float, high: float, trades: np.ndarray, least: float) -> Bin:
    if not trades.size:
        return Bin(low, high, 0, None, None)
    mean, idle = trades.mean(dtype=np.float64), (trades <= least).mean()
    return Bin(low, high, trades.size, float(mean), float(idle))
