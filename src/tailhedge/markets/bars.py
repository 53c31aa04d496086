"""Whether real prices are fit to be a market's history."""

import dataclasses
from typing import Any

import numpy as np

from tailhedge.errors import InputError, SpecError
from tailhedge.history import History
lazy from tailhedge.data import Prices

FEWEST_BARS = 120
DAY = np.timedelta64(1, "D")
_LONGEST_GAP = 21 * DAY


def read_bars(history: History, source: Any) -> Prices:
    """An error names its bare key, since the caller knows under which table that stands."""
    try:
        return history.read(source)
    except SpecError as error:
        raise SpecError(error.key.removeprefix("history."), error.problem) from None


def by_date(bars: Prices) -> Prices:
    """Daily bars lose their time of day, which differs from one vendor to the next."""
    dates = bars.frame.index.normalize()
    return dataclasses.replace(bars, frame=bars.frame.set_axis(dates)) if dates.is_unique else bars


def long_gaps(bars: Prices) -> Any:
    """Breaks that no holiday explains, by the first bar after each."""
    gaps = bars.gaps()
    return gaps[gaps > max(_LONGEST_GAP, 4 * (bars.spacing or DAY))]


def check_bars(bars: Prices, source: str, gaps_allowed: bool = False) -> None:
    """Refuse prices that are too few, not above zero, never moving or broken by a long gap."""
    times = bars.frame.index
    if len(bars) < FEWEST_BARS:
        raise InputError(
            f"too little history: {source} gives {len(bars):,} bars, from {bars.iso(times[0])} to "
            f"{bars.iso(times[-1])}, and at least {FEWEST_BARS} are needed"
        )
    if not bars.log_returns().any():
        raise InputError(f"the price in {source} never moves; check which column was read")
    if len(gaps := long_gaps(bars)) and not gaps_allowed:
        end, length = gaps.index[-1], gaps.iloc[-1]
        earlier = f", the last of {len(gaps):,}" if len(gaps) > 1 else ""
        raise InputError(
            f"there is a gap of {length.days:,} days in {source}, from {bars.iso(end - length)} to "
            f"{bars.iso(end)}{earlier}. One step would span all of it: fill it in, or set "
            f"start = {end.date()} or an earlier end"
        )


def spacing_notes(bars: Prices) -> list[str]:
    """Such as a daily series that began as a weekly one."""
    gaps = bars.gaps()
    if bars.intraday or len(gaps) < 0.02 * len(bars):
        return []
    most = gaps.index[9 * len(gaps) // 10].date()
    return [
        f"{len(gaps):,} bars follow a gap, nine in ten of them by {most}. Each gap counts as one "
        "step; a later start may leave them out."
    ]
