"""Risk measures of a sample of losses. One formula serves scoring (NumPy) and training (JAX)."""

import abc
import math
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator

from tailhedge.errors import InputError
from tailhedge.spec.part import Part


class RiskMeasure(Part):
    """A number for a sample of equally likely losses: lower is better."""

    selector: ClassVar[str] = "measure"
    default_tag: ClassVar[str] = "cvar"
    cash_invariant: ClassVar[bool] = True
    """Whether adding cash lowers the risk by that much, so that the risk is a price."""

    @property
    def label(self) -> str:
        return self.tag.replace("_", " ") or type(self).__name__

    @property
    def tail_share(self) -> float:
        """The share of the losses, counted from the worst, on which the measure depends."""
        return 1.0

    @abc.abstractmethod
    def of_worst(self, worst: Any, size: int) -> Any:
        """The risk of `size` losses, given at least its tail of them in descending order."""

    def __call__(self, losses: ArrayLike) -> float:
        sample = as_losses(losses)
        return float(self.of_worst(worst_losses(sample, self.tail_share), len(sample)))


def _confidence(level: float) -> float:
    if not 0.5 <= level < 1:
        raise ValueError("should be at least 0.5 and less than 1 (0.95 is the worst 5%)")
    return level


Level = Annotated[float, AfterValidator(_confidence)]


class CVaR(RiskMeasure):
    """Expected shortfall: the mean of the worst `1 - level` of the losses."""

    tag: ClassVar[str] = "cvar"

    level: Level = 0.95

    @property
    def label(self) -> str:
        return f"CVaR {100 * self.level:g}%"

    @property
    def tail_share(self) -> float:
        return 1 - self.level

    def of_worst(self, worst: Any, size: int) -> Any:
        return tail_mean(worst, size * self.tail_share)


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
        except (TypeError, ValueError):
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
