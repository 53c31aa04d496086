"""Paired confidence intervals for the differences between strategies on the same paths.

The paths are cut into sections, and the spread of a difference over the sections gives its
standard error. That needs no formula for the statistic, so it serves any risk measure.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from tailhedge.hedging.scoring import Score, Totals, check_strategy
from tailhedge.risk import RiskMeasure

NETWORKS = "learned", "robust"
SECTIONS = 20
_STUDENT = 2.093024
"""The 97.5% point of Student's t with SECTIONS - 1 degrees of freedom."""
_FEWEST = 2
"""Paths in a section's tail, below which its spread says too little of the whole sample's."""
_TAILS = {"mean": 1, "std": 0.2, "var95": 0.02, "cvar95": 0.05, "cvar99": 0.01, "cvar999": 0.001}
"""The share of the paths on which each statistic mostly rests; a quantile uses less of its tail."""

Verdict = Literal["better", "worse", "inconclusive"]


@dataclasses.dataclass(frozen=True)
class Difference:
    """A strategy's statistic minus a baseline's."""

    estimate: float
    margin: float | None
    """Half the width of the 95% interval; None if there are too few paths for one."""
    higher_is_better: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.margin is None or abs(self.estimate) <= self.margin:
            return "inconclusive"
        return "better" if (self.estimate > 0) == self.higher_is_better else "worse"


Comparison = dict[str, dict[str, Difference]]
"""By baseline, then by the statistic's name in a score."""


def compare(
    results: Mapping[str, Totals], risk: RiskMeasure, strategy: str = "learned"
) -> Comparison:
    """One strategy against each of the others, on every statistic that has an interval."""
    check_strategy(strategy, results)
    tails = _TAILS | {"risk": risk.thinnest_share}

    def measure(pnl: np.ndarray) -> list[float]:
        score = Score.of(dataclasses.replace(results[strategy], pnl=pnl), risk)
        return [getattr(score, name) for name in tails]

    return _paired(results, strategy, risk, tails, measure)


def compare_risk(
    results: Mapping[str, Totals], risk: RiskMeasure, strategy: str = "learned"
) -> Comparison:
    """`compare` on the risk alone, which is several times quicker."""
    tails = {"risk": risk.thinnest_share}
    return _paired(results, strategy, risk, tails, lambda pnl: [risk(-pnl)])


def standard_error(by_section: np.ndarray, decisive_paths: float = math.inf) -> float:
    """Of a statistic of the whole sample, from its value on each section.

    One that rests on a few paths is no more precise on the whole than on one section.
    """
    sections = np.clip(decisive_paths / _FEWEST, 1, SECTIONS)
    return float(np.std(by_section, ddof=1) / sections**0.5)


def _paired(
    results: Mapping[str, Totals],
    strategy: str,
    risk: RiskMeasure,
    tails: Mapping[str, float],
    measure: Callable[[np.ndarray], list[float]],
) -> Comparison:
    if strategy in NETWORKS:
        # The two networks answer different questions, so neither is the other's baseline.
        results = {k: x for k, x in results.items() if k == strategy or k not in NETWORKS}
    paths = len(results[strategy].pnl)
    decisive = {name: risk.decisive_paths(-result.pnl) for name, result in results.items()}

    def statistics(result: Totals) -> np.ndarray:
        """The whole sample's in the first row, then each section's."""
        parts = [result.pnl, *np.array_split(result.pnl, min(SECTIONS, paths))]
        return np.array([measure(part) for part in parts])

    def difference(baseline: str, name: str, values: np.ndarray) -> Difference:
        enough = round(paths * tails[name] / SECTIONS, 6) >= _FEWEST
        fewest = min(decisive[strategy], decisive[baseline]) if name == "risk" else math.inf
        margin = _STUDENT * standard_error(values[1:], fewest) if enough else None
        return Difference(float(values[0]), margin, higher_is_better=name == "mean")

    own = statistics(results[strategy])
    gaps = {name: own - statistics(other) for name, other in results.items() if name != strategy}
    return {
        baseline: {name: difference(baseline, name, gap[:, i]) for i, name in enumerate(tails)}
        for baseline, gap in gaps.items()
    }
