"""Cutting a history into what is fitted on and what is tested on."""

import datetime
import itertools
from typing import NamedTuple

import numpy as np

from tailhedge.errors import SpecError
from tailhedge.markets.timeline import Timeline

FEWEST_PAST_BARS = 230
"""A year of daily bars, less the warm-up of a forecast."""
FEWEST_PAST_EPISODES = 3
"""End to end."""


class Period(NamedTuple):
    """Bars from `first` up to `stop` start episodes, and only those before `first` are known."""

    first: int
    stop: int


def periods(
    line: Timeline, test_start: datetime.date, last: int, steps: int, refit: str
) -> list[Period]:
    """`last` is the last bar that can start an episode."""
    first, wanted = line.first_from(test_start), max(FEWEST_PAST_BARS, FEWEST_PAST_EPISODES * steps)
    if first < wanted:
        advice = f"from {line.day(wanted)} on" if wanted <= last else "later in a longer history"
        raise SpecError(
            "history.test_start",
            f"too little history: {first:,} usable bars come before {test_start}, and a fit of "
            f"{steps} steps needs {wanted:,}; start the test {advice}, or give earlier prices",
        )
    if first > last:
        raise SpecError(
            "history.test_start",
            f"too little history after {test_start}: it ends on {line.day(-1)}, and one episode "
            f"needs {steps + 1} bars",
        )
    years = line.times[first : last + 1].astype("M8[Y]")
    new_years = first + 1 + np.flatnonzero(years[1:] != years[:-1])
    edges = [first, *(new_years.tolist() if refit == "yearly" else []), last + 1]
    return list(itertools.starmap(Period, itertools.pairwise(edges)))
