"""The dates on which a hedge may trade."""

from typing import Annotated

from pydantic import Field

from tailhedge.spec.part import Part


class Schedule(Part):
    """`steps` decisions at equal intervals, and so `steps + 1` prices."""

    steps: Annotated[int, Field(gt=0, le=10_000)]
    steps_per_year: Annotated[float, Field(ge=1, le=1e8)] = 252.0

    @property
    def dt(self) -> float:
        """Years from one step to the next."""
        return 1 / self.steps_per_year

    @property
    def steps_per_day(self) -> int:
        """At least 1. A year has 252 days, or 365 if its steps divide by that."""
        days = 365 if self.steps_per_year % 365 == 0 else 252
        return max(round(self.steps_per_year / days), 1)

    @property
    def horizon(self) -> float:
        """Years to the last price."""
        return self.steps / self.steps_per_year
