"""The deflated Sharpe ratio of Bailey and López de Prado: is a lead more than the best of luck?"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

CONFIDENCE = 0.95
_NORMAL = NormalDist()


def expected_best(trials: int) -> float:
    """Give the mean of the largest of this many standard normal draws."""
    if trials < 2:
        return 0.0
    near, far = (_NORMAL.inv_cdf(1 - 1 / (trials * scale)) for scale in (1, math.e))
    return (1 - np.euler_gamma) * near + np.euler_gamma * far


@dataclass(frozen=True)
class SharpeTest:
    """The Sharpe ratio of a series of gains, in units of its error under the null."""

    t_statistic: float
    error: float
    """The statistic's own standard error, which skew and fat tails move away from 1."""

    @classmethod
    def of(cls, gains: np.ndarray) -> Self:
        if not gains.std():
            return cls(0.0, 1.0)
        sharpe, scores = gains.mean() / gains.std(), (gains - gains.mean()) / gains.std()
        variance = 1 - np.mean(scores**3) * sharpe + (np.mean(scores**4) - 1) / 4 * sharpe**2
        return cls(float(sharpe * math.sqrt(len(gains) - 1)), math.sqrt(max(variance, 1e-12)))

    def deflated(self, trials: int) -> float:
        """Give the confidence that the true ratio beats the best of `trials` with no skill."""
        return _NORMAL.cdf((self.t_statistic - expected_best(trials)) / self.error)


@dataclass(frozen=True)
class Trials:
    """How many agents have been tried on the same test bars, and what that leaves of the lead."""

    count: int
    deflated_sharpe: float
    """The lowest over the baselines. An edge needs 0.95."""
    leads: dict[str, SharpeTest]

    @classmethod
    def of(cls, leads: dict[str, SharpeTest], count: int) -> Self:
        return cls(count, min(lead.deflated(count) for lead in leads.values()), leads)
