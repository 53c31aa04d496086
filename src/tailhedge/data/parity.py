"""Put-call parity: the forward of each expiry on each day, and the quotes that disagree with it.

A call less a put is `discount * (forward - strike)`, a line in the strike. Every day and expiry
has a line of its own, so no quote changes the reading of another day. All lines are fitted at
once, in time and memory that grow with the number of quotes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailhedge.data.robust import Floats, Groups

RATES = -0.05, 0.6
"""No currency with listed options has had an interest rate outside this range."""
_LEAST_WIDTH = 2e-5
"""A price is never taken as more exact than this share of its strike."""
_LEAST_STALE = 5e-4
"""A pair that misses parity by less than its spreads and this share of its strike is not stale."""
_OUTLIER = 6.0
"""In median absolute residuals, which is four standard deviations."""
_SETTLEMENT = 5e-4
"""A few days of settlement blur the discount factor by this much, however exact the quotes."""
_TILT = 0.06, 0.2
"""Early exercise can flatten the line, or steepen it before a dividend, by about this much."""


class Pairs(NamedTuple):
    """The strikes that have both a call and a put, in order of date, expiry and strike."""

    row: NDArray[np.intp]
    """This is the put's row among the quotes. The call's is the next."""
    expiries: Groups
    strike: Floats
    put: Floats
    gap: Floats
    """The gap is the call's mid less the put's."""
    width: Floats
    """The bids and asks allow the gap to be off by this much."""

    @classmethod
    def of(cls, quotes: pd.DataFrame) -> Self:
        date, expiry, strike, mid = (
            quotes[key].to_numpy() for key in ("date", "expiry", "strike", "mid")
        )
        twins = (date[1:] == date[:-1]) & (expiry[1:] == expiry[:-1]) & (strike[1:] == strike[:-1])
        # Quotes on the day of expiry are often left over from before the settlement.
        row = np.flatnonzero(twins & (expiry[1:] > date[1:]))
        half = quotes["ask"].to_numpy() - mid
        width = half[row] + half[row + 1] + _LEAST_WIDTH * strike[row]
        expiries = Groups.of(date[row], expiry[row])
        return cls(row, expiries, strike[row], mid[row], mid[row + 1] - mid[row], width)


@dataclass(frozen=True, eq=False)
class Parity:
    """What the calls and puts of a chain imply."""

    forwards: pd.DataFrame
    """There is a row for each `date` and `expiry` that has a call and a put at one strike. It has
    `years`, `forward`, `forward_error`, and the `rate` and `rate_error` that the strikes imply.
    The errors are standard errors, and the rate is NaN where there is only one strike."""
    stale: NDArray[np.bool_]
    """This is true of each quote that breaks parity."""
    broken: pd.DataFrame
    """These expiries obey no parity, so they have no forward and all their quotes are stale. Each
    has its count of `pairs`, and the `slope` that should have been a discount factor."""

    @classmethod
    def of(cls, quotes: pd.DataFrame) -> Self:
        """`quotes` has one two-sided quote for each option, with each put just before its call."""
        pairs = Pairs.of(quotes)
        expiries, strike, gap = pairs.expiries, pairs.strike, pairs.gap
        index = pd.MultiIndex.from_frame(quotes[["date", "expiry"]].iloc[pairs.row[expiries.first]])
        days = index.get_level_values("expiry") - index.get_level_values("date")
        years = days.to_numpy() / np.timedelta64(365, "D")
        lowest, highest = np.exp(-RATES[1] * years), np.exp(-RATES[0] * years)

        def misses(discount: Floats) -> Floats:
            level = gap + discount[expiries.id] * strike
            return level - expiries.median(level)[expiries.id]

        slope = np.nan_to_num(-expiries.median_slope(strike, gap), nan=1.0)
        allowed = np.clip(slope, lowest - _TILT[0], highest + _TILT[1])
        strays = np.abs(misses(allowed)) > pairs.width + _LEAST_STALE * strike
        broken = (allowed != slope) & (2 * expiries.sum(strays) > expiries.size)

        # The median line ignores the spreads, so the pairs are judged again by a weighted one.
        sound = _agree(pairs, misses(allowed))
        sound = _agree(pairs, expiries.line(strike, gap, sound / pairs.width**2).residuals)
        line = expiries.line(strike, gap, sound / pairs.width**2)
        discount = np.clip(np.nan_to_num(-line.slope, nan=1.0), lowest, highest)
        forward, error = _forward(pairs, discount, sound)
        broken |= ~(forward > 0)
        implied = np.where(line.slope < 0, -line.slope, np.nan)
        columns = {
            "years": years,
            "forward": forward,
            "forward_error": error,
            "rate": -np.log(implied) / years,
            "rate_error": np.hypot(line.slope_error, _SETTLEMENT) / years,
        }

        stale = np.zeros(len(quotes), bool)
        stale[pairs.row], stale[pairs.row + 1] = _blame(pairs, forward, discount, sound)
        if broken.any():
            stale |= pd.MultiIndex.from_frame(quotes[["date", "expiry"]]).isin(index[broken])
        failures = pd.DataFrame({"pairs": expiries.size, "slope": slope}, index)[broken]
        return cls(pd.DataFrame(columns, index)[~broken], stale, failures)


def _agree(pairs: Pairs, residuals: Floats) -> NDArray[np.bool_]:
    """Tell which pairs are on the line, within their spreads and the scatter of their expiry."""
    size = np.abs(residuals)
    scatter = _OUTLIER * pairs.expiries.median(size)[pairs.expiries.id]
    return size <= pairs.width + np.maximum(scatter, _LEAST_STALE * pairs.strike)


def _forward(pairs: Pairs, discount: Floats, sound: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Give each expiry's forward, and its standard error.

    Pairs near the money count most, since early exercise and the discount hardly touch them.
    """
    expiries = pairs.expiries
    weights = sound / (pairs.width + 0.01 * np.abs(pairs.gap)) ** 2
    total = expiries.sum(weights)
    forwards = pairs.strike + pairs.gap / discount[expiries.id]
    return expiries.sum(weights * forwards) / total, total**-0.5


def _blame(
    pairs: Pairs, forward: Floats, discount: Floats, sound: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tell which puts and which calls are stale.

    Parity only says that a pair disagrees. One of the two is cleared if its time value is in line
    with that of the nearest sound strikes.
    """
    expiries, strike, stale = pairs.expiries, pairs.strike, np.array([~sound, ~sound])
    fair = discount[expiries.id] * (forward[expiries.id] - strike)
    values = np.array([pairs.put, pairs.put + pairs.gap]) - np.maximum([-fair, fair], 0)
    cheap = np.minimum(pairs.put, pairs.put + pairs.gap)
    counts = expiries.sum(sound).astype(int)
    odd, good = np.flatnonzero(~sound & (counts[expiries.id] > 1)), np.flatnonzero(sound)
    end, count = np.cumsum(counts)[expiries.id[odd]], counts[expiries.id[odd]]
    after = np.clip(np.searchsorted(good, odd), end - count + 1, end - 1)
    left, right = good[after - 1], good[after]
    share = (strike[odd] - strike[left]) / (strike[right] - strike[left])
    growth = np.minimum(share * np.log(cheap[right] / cheap[left]), 20)
    errors = np.abs(values[:, odd] - cheap[left] * np.exp(growth))
    stale[:, odd] = errors > np.abs(pairs.gap - fair)[odd] / 3
    return stale[0], stale[1]
