"""The paths that a desk's policy is fitted on, and the later or unseen ones that validate it."""

import dataclasses
import datetime as dt
import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tailhedge.backtesting.checks import check_timing
from tailhedge.compute.streams import Stream
from tailhedge.desk.spec import DeskHistory, DeskSpec
from tailhedge.errors import SpecError
from tailhedge.hedging.other_markets import marking_volatilities
from tailhedge.hedging.robustness import Alternative, Robustness
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.today import opening_volatility
from tailhedge.markets import GBM
from tailhedge.markets.bars import FEWEST_BARS
from tailhedge.markets.historical import Historical
from tailhedge.markets.overlays import foreseen, overlaid
from tailhedge.markets.paths import Paths
from tailhedge.markets.timeline import Timeline
from tailhedge.schedule import Schedule
from tailhedge.spec.part import under

_FITTED_SHARE = 0.7
_STATED_WEIGHT = 0.25
"""With more, the orders depend on the choice of model more than on the book."""


@dataclasses.dataclass(frozen=True)
class Source:
    sampler: Sampler
    later: Timeline | None
    """Real prices after all that the sampler's market was fitted on."""
    record: dict[str, Any]
    robust: Robustness | None = None
    """With no history to judge the model by, what may be wrong with it."""

    @classmethod
    def of(
        cls, spec: DeskSpec, schedule: Schedule, paths: int, today: str, fitted_to: str | None
    ) -> Self:
        """`fitted_to` is the last day that the policy now in use was fitted on, if any."""
        if spec.history is None:
            sampler = Sampler(spec.market.resolved(schedule), schedule, spec.seed, paths=paths)
            robust = None if spec.robust.enabled is False else spec.robust
            # A desk's book changes, so either direction of volatility may come to hurt it.
            robust = robust and robust.resolved(_STATED_WEIGHT, hurts=lambda factor: True)
            return cls(sampler, None, {"on": "simulated", "robust": robust is not None}, robust)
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

    def markets(self, stream: Stream, first: int) -> Iterator[Alternative | None]:
        """The market of each block from the `first` on, where None is the stated one.

        The others are made from a plain market, so they are the same whichever model was stated.
        """
        if self.robust is None:
            return itertools.repeat(None)
        own, schedule = self.sampler.market, self.sampler.schedule
        plain = GBM(
            rate=own.rate, dividend=own.dividend, volatility=opening_volatility(own, schedule)
        )
        return self.robust.alternatives(plain, stream.generator(self.sampler.seed, first))

    def block(self, stream: Stream, index: int, alternative: Alternative | None) -> Paths:
        """Spot and quoted volatility. From history, test episodes spread over all later days."""
        if self.later is None or stream is not Stream.TEST:
            return self._simulated(stream, index, alternative or Alternative(self.sampler.market))
        steps, size = self.sampler.schedule.steps, self.sampler.size
        starts = len(self.later) - steps
        first = (np.arange(size) * starts // size + index) % starts
        return self.later.episodes(first, steps, 1.0)

    def _simulated(self, stream: Stream, index: int, alternative: Alternative) -> Paths:
        schedule, (market, overlay) = self.sampler.schedule, alternative
        if market is not self.sampler.market:
            carry = {key: getattr(self.sampler.market, key) for key in ("rate", "dividend")}
            market = market.replace(**carry).resolved(schedule)
        paths = dataclasses.replace(self.sampler, market=market).block(stream, index)
        volatility = marking_volatilities(
            market, paths, schedule.dt, schedule.horizon + schedule.dt
        )
        quoted: Paths = {"spot": paths["spot"], "volatility": volatility}
        if overlay is None:
            return quoted
        quoted["volatility"] = np.asarray(volatility) * foreseen(overlay, np.asarray(paths["spot"]))
        return overlaid(overlay, stream.generator(self.sampler.seed, index, 1), quoted, schedule.dt)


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
