"""The hedging problem: all that decides how good a strategy is."""

from typing import Annotated

import equinox as eqx
from pydantic import Field

from tailhedge.contracts import Hedge, Leg, Spot
from tailhedge.costs import Costs
from tailhedge.errors import SpecError
from tailhedge.markets import Market
from tailhedge.risk import CVaR, RiskMeasure
from tailhedge.schedule import Schedule
from tailhedge.spec.part import Part


class Frictions(eqx.Module):
    """The part of a problem that acts on trades. Programs that need no more compile once for
    every market and book."""

    costs: Costs


class Problem(Part):
    """A book to hedge in a market, at a cost, judged by a risk measure."""

    market: Market
    schedule: Schedule
    book: Annotated[tuple[Leg, ...], Field(max_length=1000)]
    costs: Costs = eqx.field(default_factory=Costs)
    risk: RiskMeasure = eqx.field(default_factory=CVaR)
    hedges: Annotated[tuple[Hedge, ...], Field(min_length=1, max_length=1)] = (Spot(),)

    def check(self) -> None:
        for index, leg in enumerate(self.book):
            if self.expiry(leg) > self.schedule.steps:
                raise SpecError(
                    f"book.{index}.expiry",
                    f"step {leg.expiry} is after the last one (schedule.steps = "
                    f"{self.schedule.steps})",
                )

    def expiry(self, leg: Leg) -> int:
        return self.schedule.steps if leg.expiry is None else leg.expiry

    @property
    def frictions(self) -> Frictions:
        return Frictions(self.costs)
