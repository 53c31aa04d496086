"""Risk measures. One formula serves both scoring (NumPy) and training (JAX)."""

from tailhedge.risk.base import RiskMeasure
from tailhedge.risk.empirical import (
    as_losses,
    cvar,
    tail_count,
    tail_mean,
    value_at_risk,
    worst_losses,
)
from tailhedge.risk.moments import MeanStd, Quadratic, SemiQuadratic
from tailhedge.risk.shortfall import CVaR, CVaRMix
from tailhedge.risk.utility import OCE, Entropic

__all__ = [
    "OCE",
    "CVaR",
    "CVaRMix",
    "Entropic",
    "MeanStd",
    "Quadratic",
    "RiskMeasure",
    "SemiQuadratic",
    "as_losses",
    "cvar",
    "tail_count",
    "tail_mean",
    "value_at_risk",
    "worst_losses",
]
