"""The paths that a desk's policy is fitted on, and the later or unseen ones that validate it."""

import dataclasses
import datetime as dt
from typing import Any, Self

import numpy as np

from tailhedge.backtesting.checks import check_timing
from tailhedge.compute.streams import Stream
from tailhedge.desk.scenarios import quoted
from tailhedge.desk.spec import DeskHistory, DeskSpec
from tailhedge.errors import SpecError
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.today import Today, opening_state
from tailhedge.markets.bars import FEWEST_BARS
from tailhedge.markets.historical import Historical
from tailhedge.markets.paths import Paths
from tailhedge.markets.timeline import Timeline
from tailhedge.schedule import Schedule
from tailhedge.spec.part import under

_FITTED_SHARE = 0.7


def opening_volatility(spec: DeskSpec, schedule: Schedule) -> float:
    with under("market"):
        market = spec.market.resolved(schedule)
    today = Today(market, schedule.dt, 0, opening_state(market, schedule))
    return float(np.ravel(today.volatility(schedule.horizon))[0])


@dataclasses.dataclass(frozen=True)
class Source:
    sampler: Sampler
    later: Timeline | None
    """Real prices after all that the sampler's market was fitted on."""
    record: dict[str, Any]

    @classmethod
    def of(
        cls, spec: DeskSpec, schedule: Schedule, paths: int, today: str, fitted_to: str | None
    ) -> Self:
        """`fitted_to` is the last day that the policy now in use was fitted on, if any."""
        if spec.history is None:
            sampler = Sampler(spec.market.resolved(schedule), schedule, spec.seed, paths=paths)
            return cls(sampler, None, {"on": "simulated"})
        earlier, later = _split(spec.history, schedule, today, fitted_to)
        market = Historical(rate=spec.market.rate, dividend=spec.market.dividend, random_start=True)
        market = market.fitted(earlier, schedule.dt)
        record = {
            "on": "history",
            "fitted": [str(earlier.day(0)), str(earlier.day(-1))],
            "span": [str(later.day(0)), str(later.day(-1))],
            "volatility": later.basis,
            "independent_episodes": (len(later) - 1) // schedule.steps,
        }
        return cls(Sampler(market, schedule, spec.seed, paths=paths), later, record)

    def simulated(self, stream: Stream, index: int) -> Paths:
        sampler = self.sampler
        return quoted(sampler.market, sampler.block(stream, index), sampler.schedule.dt)

    def unseen(self, index: int) -> Paths:
        """One block. From history, it spreads its episodes evenly over all the days."""
        if self.later is None:
            return self.simulated(Stream.TEST, index)
        steps, size = self.sampler.schedule.steps, self.sampler.size
        starts = len(self.later) - steps
        first = (np.arange(size) * starts // size + index) % starts
        return self.later.episodes(first, steps, 1.0)


def _split(
    history: DeskHistory, schedule: Schedule, today: str, fitted_to: str | None
) -> tuple[Timeline, Timeline]:
    with under("history"):
        line = Timeline.read(history, schedule.steps_per_year)
        check_timing(line)
    if len(np.unique(line.times.astype("M8[D]"))) < len(line):
        raise SpecError("history.prices", "a desk needs daily bars, and these are shorter")
    line = line[: line.first_from(dt.date.fromisoformat(today))]
    cut = round(_FITTED_SHARE * len(line))
    if history.test_start:
        cut = line.first_from(history.test_start)
    if fitted_to:
        cut = max(cut, line.first_from(dt.date.fromisoformat(fitted_to) + dt.timedelta(days=1)))
    fewest = max(FEWEST_BARS, 3 * schedule.steps)
    if min(cut, len(line) - cut) < fewest:
        raise SpecError(
            "history.test_start" if history.test_start else "history",
            f"too little history before {today}: {cut:,} bars to fit on and {len(line) - cut:,} "
            f"to validate on, where each needs {fewest}",
        )
    return line[:cut], line[cut:]
