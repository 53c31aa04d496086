"""The default learned hedge for real history: the shared network on a short leash."""

from typing import ClassVar

from tailhedge.hedging.policies.shared import Shared
from tailhedge.hedging.problem import Problem
from tailhedge.spec.fields import Positive


class Anchored(Shared):
    """It stays close to the rule, and is not shown what a network overfits on real prices."""

    tag: ClassVar[str] = "anchored"

    max_correction: Positive = 0.1

    def default_features(self, problem: Problem) -> list[str]:
        return [x for x in super().default_features(problem) if x not in ("pnl", "volatility")]
