"""Tail statistics of a sample of losses."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailhedge.errors import InputError


def cvar(losses: ArrayLike, level: float = 0.95) -> float:
    """The mean of the worst `1 - level` of the losses; the boundary one counts by its fraction."""
    sample = as_losses(losses)
    share = _tail_share(level)
    return float(tail_mean(worst_losses(sample, share), len(sample) * share))


def value_at_risk(losses: ArrayLike, level: float = 0.95) -> float:
    """The smallest loss that at most `1 - level` of the losses exceed."""
    sample = as_losses(losses)
    rank = max(len(sample) - 1 - math.floor(round(len(sample) * _tail_share(level), 6)), 0)
    return float(np.partition(sample, rank)[rank])


def tail_mean(worst: Any, count: Any) -> Any:
    """The mean of the first `count` of descending losses, where `count` may be fractional."""
    xp = worst.__array_namespace__()
    weights = xp.clip(count - xp.arange(len(worst)), 0, 1)
    return (weights * worst).sum() / count


def tail_count(size: int, share: float) -> int:
    return min(size, max(1, math.ceil(round(size * share, 6))))


def worst_losses(sample: np.ndarray, share: float) -> np.ndarray:
    """The worst `share` of a sample, descending, in float64."""
    start = len(sample) - tail_count(len(sample), share)
    return np.sort(np.partition(sample, start)[start:])[::-1].astype(np.float64)


def as_losses(losses: ArrayLike) -> np.ndarray:
    """A list, an array, a series or a one-column frame, as a checked vector."""
    sample = np.asarray(losses)
    if sample.dtype.kind != "f":
        try:
            sample = sample.astype(np.float64)
        except TypeError, ValueError:
            raise InputError("losses should be numbers, with none missing") from None
    if sample.size == 0 or sample.size != max(sample.shape, default=1):
        raise InputError(f"losses should be one column of numbers, got shape {sample.shape}")
    sample = sample.ravel()
    if not np.isfinite(sample).all():
        index = np.flatnonzero(~np.isfinite(sample))[0]
        raise InputError(f"losses hold NaN or infinity: {sample[index]} at position {index}")
    return sample


def _tail_share(level: float) -> float:
    if not 0 <= level < 1:
        raise InputError(f"level should be in [0, 1), where 0.95 is the worst 5%; got {level}")
    return 1 - level
