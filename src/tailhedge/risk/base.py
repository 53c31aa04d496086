"""What every risk measure provides."""

import abc
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tailhedge.risk.empirical import as_losses, worst_losses
from tailhedge.spec.part import Part


class RiskMeasure(Part):
    """A number for a sample of equally likely losses: lower is better."""

    selector: ClassVar[str] = "measure"
    default_tag: ClassVar[str] = "cvar"
    cash_invariant: ClassVar[bool] = True
    """Whether adding cash lowers the risk by that much, so that the risk is a price."""
    degree: ClassVar[int] = 1
    """The power of money in which it is measured."""

    @property
    def guard(self) -> float:
        """The default weight of the far tail in training, for a measure that is linear there."""
        return 0.0

    @property
    def label(self) -> str:
        return self.tag.replace("_", " ") or type(self).__name__

    @property
    def tail_share(self) -> float:
        """The share of the losses, counted from the worst, on which the measure depends."""
        return 1.0

    @property
    def thinnest_share(self) -> float:
        """The thinnest tail that it reads, which sets how many paths a batch needs."""
        return self.tail_share

    def decisive_paths(self, losses: np.ndarray) -> float:
        """How many of these losses its value in effect rests on, which sets its precision."""
        return len(losses) * self.thinnest_share

    @abc.abstractmethod
    def of_worst(self, worst: Any, size: int) -> Any:
        """The risk of `size` losses, given at least its tail of them in descending order."""

    def __call__(self, losses: ArrayLike) -> float:
        sample = as_losses(losses)
        return float(self.of_worst(worst_losses(sample, self.tail_share), len(sample)))
