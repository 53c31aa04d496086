"""Strategies. Importing this package makes each one known to spec files."""

from tailhedge.hedging.policies.anchored import Anchored
from tailhedge.hedging.policies.base import Policy
from tailhedge.hedging.policies.baselines import Delta, NoHedge, Rule, WhalleyWilmott
from tailhedge.hedging.policies.per_step import PerStep
from tailhedge.hedging.policies.recurrent import GRU
from tailhedge.hedging.policies.shared import Shared

__all__ = [
    "GRU",
    "Anchored",
    "Delta",
    "NoHedge",
    "PerStep",
    "Policy",
    "Rule",
    "Shared",
    "WhalleyWilmott",
]
