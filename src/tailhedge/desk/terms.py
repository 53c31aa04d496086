"""The part of a desk's spec that a decision needs. It is quick to load; the whole spec is not."""

import dataclasses
import datetime as dt
import math
from typing import Any, Self

import numpy as np

from tailhedge.contracts.hedges import Hedge, Spot
from tailhedge.costs import Costs
from tailhedge.desk.calendar import Calendar
from tailhedge.desk.quoted import QuotedFuture, QuotedMarket
from tailhedge.hedging.frictions import Envelope, Frictions
from tailhedge.limits import Limits


@dataclasses.dataclass(frozen=True)
class Terms:
    calendar: Calendar
    sessions_per_year: float
    market: QuotedMarket
    hedge: Hedge
    costs: Costs
    limits: Limits
    days_outside: int
    error_days: int

    @classmethod
    def of(cls, spec: dict[str, Any], calendar: Calendar) -> Self:
        """From a spec's stored table."""
        market, (hedge,) = spec["market"], spec["hedges"]
        kind = QuotedFuture if hedge["type"] == "future" else Spot
        return cls(
            calendar,
            spec["schedule"].get("steps_per_year") or calendar.sessions_per_year,
            QuotedMarket(rate=market["rate"], dividend=market["dividend"]),
            kind(multiplier=hedge["multiplier"], lot=hedge["lot"]),
            Costs.from_table(hedge.get("costs", spec["costs"])),
            Limits.from_table(spec["limits"]),
            spec["desk"]["days_outside"],
            spec["desk"]["error_days"],
        )

    def frictions(self, envelope: Envelope | None = None, inherited: Any = None) -> Frictions:
        lot = np.array([[self.hedge.lot]])
        return Frictions(self.costs, self.limits, lot, envelope=envelope, inherited=inherited)

    def clock(self, time: str) -> float:
        return self.calendar.clock(dt.datetime.fromisoformat(time))

    def discount(self, clock: float) -> float:
        return math.exp(-self.market.rate * clock / self.sessions_per_year)

    def expired(self, expiry: str | None, clock: float) -> bool:
        return expiry is not None and self.calendar.close(expiry) <= clock

    def carry(self, expiry: str | None, clock: float) -> float:
        """The hedge's cost-of-carry price over spot."""
        sessions = max(self.calendar.close(expiry) - clock, 0) if expiry else 0
        return math.exp(
            (self.market.rate - self.market.dividend) * sessions / self.sessions_per_year
        )
