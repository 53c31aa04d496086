"""Measures made of the first two moments."""

from typing import Any, ClassVar

from tailhedge.risk.base import RiskMeasure
from tailhedge.spec.fields import NonNegative


class MeanStd(RiskMeasure):
    """The mean loss plus a multiple of its standard deviation."""

    tag: ClassVar[str] = "mean_std"

    multiple: NonNegative = 1.0

    @property
    def label(self) -> str:
        return f"mean + {self.multiple:g} std"

    def of_worst(self, worst: Any, size: int) -> Any:
        # The tiny term keeps the gradient finite where every loss is the same.
        return worst.mean() + self.multiple * (worst.var() + 1e-30) ** 0.5


class Quadratic(RiskMeasure):
    """The mean squared P&L, in squared money. It counts a gain against the hedge too."""

    tag: ClassVar[str] = "quadratic"
    cash_invariant: ClassVar[bool] = False
    degree: ClassVar[int] = 2

    @property
    def label(self) -> str:
        return "quadratic risk"

    def of_worst(self, worst: Any, size: int) -> Any:
        return (worst**2).mean()


class SemiQuadratic(RiskMeasure):
    """The mean squared loss, in squared money, with gains counted as zero."""

    tag: ClassVar[str] = "semi_quadratic"
    cash_invariant: ClassVar[bool] = False
    degree: ClassVar[int] = 2

    @property
    def label(self) -> str:
        return "semi-quadratic risk"

    def of_worst(self, worst: Any, size: int) -> Any:
        return (worst.clip(0) ** 2).mean()
