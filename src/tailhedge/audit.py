"""The audit of conditional terms, shared by the hedger and the agent.

A term that is never active teaches nothing, and no loss curve shows it. So each one reports how
often it is active, and gets a status against its own healthy range.
"""

from dataclasses import dataclass
from typing import Literal

Status = Literal["dead", "rare", "low", "ok", "saturated", "negligible", "constant"]

DOMINANT = 10.0
"""A term over this many times the size of the objective is what a learner learns."""
NEGLIGIBLE = 1e-4
"""A term that pays under this share of the objective's size is lost in its noise."""


@dataclass(frozen=True)
class HealthyRange:
    """The shares of the time for which a term is meant to be active."""

    rare: float = 0.0
    low: float = 0.0
    saturated: float = 1.0
    may_sleep: bool = False
    """True for a safeguard, such as gradient clipping, that is fine if it never fires."""

    def status(self, activation: float) -> Status:
        if activation == 0:
            return "ok" if self.may_sleep else "dead"
        if activation < self.rare:
            return "rare"
        if activation < self.low:
            return "low"
        return "saturated" if activation > self.saturated else "ok"


CONDITIONAL = HealthyRange(rare=0.1, low=0.3, saturated=0.9)
"""For a reward term that is meant to tell some steps from others."""


@dataclass(frozen=True)
class Term:
    """What the audit found for one conditional term."""

    name: str
    activation: float
    healthy: HealthyRange
    meaning: str = ""
    """What `activation` is the share of, in words."""
    size: float | None = None

    @property
    def status(self) -> Status:
        return self.healthy.status(self.activation)

    @property
    def alarming(self) -> bool:
        return self.status in ("dead", "saturated")
