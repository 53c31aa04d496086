"""Measures that average the worst losses."""

import math
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from tailhedge.errors import SpecError
from tailhedge.risk.base import RiskMeasure
from tailhedge.risk.empirical import tail_mean
from tailhedge.spec.fields import Share


def _confidence(level: float) -> float:
    if not 0.5 <= level < 1:
        raise ValueError("should be at least 0.5 and less than 1 (0.95 is the worst 5%)")
    return level


Level = Annotated[float, AfterValidator(_confidence)]


class Shortfall(RiskMeasure):
    @property
    def guard(self) -> float:
        # The wider the tail, the less the measure itself minds the far end of it.
        return 0.025 * max(self.thinnest_share / 0.05, 1) ** 0.35


class CVaR(Shortfall):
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


class CVaRMix(Shortfall):
    """A weighted mean of CVaRs. A level of 0 is the mean loss."""

    tag: ClassVar[str] = "cvar_mix"

    levels: Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], Field(min_length=1)]
    weights: tuple[Share, ...] | None = None
    """They add up to 1. Default: equal."""

    def check(self) -> None:
        if self.weights is None:
            return
        if len(self.weights) != len(self.levels):
            raise SpecError("weights", f"give one for each of the {len(self.levels)} levels")
        if not math.isclose(sum(self.weights), 1, abs_tol=1e-6):
            raise SpecError("weights", f"they should add up to 1, got {sum(self.weights):g}")

    @property
    def label(self) -> str:
        return "CVaR mix"

    @property
    def tail_share(self) -> float:
        return 1 - min(self.levels)

    @property
    def thinnest_share(self) -> float:
        return 1 - max(self.levels)

    def of_worst(self, worst: Any, size: int) -> Any:
        weights = self.weights or [1 / len(self.levels)] * len(self.levels)
        pairs = zip(weights, self.levels, strict=True)
        return sum(weight * tail_mean(worst, size * (1 - level)) for weight, level in pairs)
