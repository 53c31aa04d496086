"""Which hedge to trade: how wrong the stated volatility may be before each loses to the rule."""

from typing import Any, NamedTuple, Self

import numpy as np

from tailhedge.compute.devices import ahead
from tailhedge.errors import TailhedgeError
from tailhedge.hedging.robustness import rescaled
from tailhedge.markets.overlays import Scaled
from tailhedge.studies.fit import Fit
from tailhedge.studies.intervals import NETWORKS
from tailhedge.studies.stress import hedged_in, overlaid_with, study_paths, volatility_times

FACTORS = 0.6, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0
"""The true volatilities that are tried, as factors of the stated one."""
DOUBTED = 0.8, 0.9, 1.0, 1.1, 1.25
"""A hedge is safe to trade if it beats the rule at those of these factors that add risk."""
_ROUNDING = 1e-4


class Advice(NamedTuple):
    trade: str
    """This is `learned`, `robust` or `rule`."""
    beats_rule: dict[str, tuple[float, float] | None]
    """For each network, the least and the most volatility factor of the unbroken range in which
    it has less risk than the rule. It is None if there is no such factor."""
    risks: dict[str, list[float]]
    """The risk of the rule and of each network, at each of `FACTORS`."""

    @classmethod
    def from_risks(cls, risks: dict[str, list[float]]) -> Self:
        ranges = {name: _winning_range(_lead(risks, name)) for name in NETWORKS}
        leads = {name: _lead(risks, name)[_harsh(risks)] for name in ("rule", *NETWORKS)}
        safe = [name for name in NETWORKS if (leads[name] > 0).all()]
        return cls(max(safe or ["rule", "robust"], key=lambda x: leads[x].mean()), ranges, risks)

    @property
    def safe(self) -> bool:
        """Whether the advised hedge beats the rule as stated, and wherever a doubt adds risk."""
        return bool((_lead(self.risks, self.trade)[_harsh(self.risks)] > 0).all())

    @property
    def worst_factor(self) -> float:
        """The doubted factor, other than 1, at which the rule has the most risk."""
        others = (factor for factor in DOUBTED if factor != 1)
        return max(others, key=lambda factor: self.risks["rule"][FACTORS.index(factor)])

    def summary(self) -> dict[str, Any]:
        return {**self._asdict(), "volatility_factors": FACTORS}


def advise(fit: Fit) -> Advice | None:
    """This works on study paths. It is None with no `robust`, or no volatility to change."""
    if fit.robust is None:
        return None
    spec, strategies = fit.spec, {name: fit.strategy(name) for name in ("rule", *NETWORKS)}

    def risks(factor: float) -> list[float]:
        scalable = rescaled(spec.market, factor) is not None
        scenario = volatility_times(factor) if scalable else overlaid_with("", Scaled(factor))
        results = hedged_in(scenario, fit, strategies, study_paths(spec))
        return [spec.risk(-result.pnl) for result in results.values()]

    try:
        columns = np.transpose(list(ahead(risks, FACTORS)))
    except TailhedgeError:
        return None
    return Advice.from_risks(dict(zip(strategies, columns.tolist(), strict=True)))


def _lead(risks: dict[str, list[float]], name: str) -> np.ndarray:
    """A network that fell back to the rule differs from it by rounding, which is no lead."""
    same = np.isclose(risks[name], risks["rule"], rtol=_ROUNDING, atol=0)
    return np.where(same, 0, np.subtract(risks["rule"], risks[name]))


def _harsh(risks: dict[str, list[float]]) -> np.ndarray:
    """Only a harsher market is a danger: in a calmer one, a hedge loses less than stated."""
    rule = np.array(risks["rule"])
    return np.isin(FACTORS, DOUBTED) & (rule >= rule[FACTORS.index(1.0)])


def _winning_range(lead: np.ndarray) -> tuple[float, float] | None:
    """Around the winning factor nearest to 1, out to where the lead crosses zero."""
    factors, wins = np.array(FACTORS), np.flatnonzero(lead > 0)
    if not len(wins):
        return None
    nearest = wins[np.argmin(abs(np.log(factors[wins])))]

    def end(step: int) -> float:
        last = nearest
        while 0 <= (beyond := last + step) < len(lead):
            if lead[beyond] <= 0:
                return float(np.interp(0, lead[[beyond, last]], factors[[beyond, last]]))
            last = beyond
        return float(factors[last])

    return end(-1), end(1)
