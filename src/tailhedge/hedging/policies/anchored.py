"""The default learned hedge for real history: the shared network on a short leash."""

from typing import Annotated, ClassVar

from pydantic import Field

from tailhedge.hedging.policies.shared import Shared
from tailhedge.hedging.problem import Problem
from tailhedge.spec.fields import Positive


class Anchored(Shared):
    """Keeps close to the rule, where what it learns carries over from one era to the next."""

    tag: ClassVar[str] = "anchored"
    sharpness: ClassVar[float] = 1.0

    max_correction: Positive = 0.02
    """How far the centre may be from the rule's, as a share of a full hedge."""
    max_widening: Annotated[float, Field(gt=0, le=10)] = 1.5
    """The log of the most by which the rule's band may be widened or narrowed."""

    def default_features(self, problem: Problem) -> list[str]:
        # Shown the level of volatility, a network learns the few crises that it has seen.
        return [name for name in super().default_features(problem) if name != "volatility"]
