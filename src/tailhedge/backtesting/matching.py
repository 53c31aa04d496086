"""Which listed option stands for each leg of the book, on each day that has one."""

import itertools

import numpy as np
import pandas as pd

from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.contracts.european import Vanilla

STRIKE_TOLERANCE = 0.025
"""A listed strike may be this far from the book's, as a share of the spot."""
WIDTH_TOLERANCE = 3
"""Two legs' listed strikes may be this many times as far apart as the book's."""
LIFE_TOLERANCE = 2
"""A listed option's life may differ from the leg's by this factor, and by one more step."""


def match_book(quotes: pd.DataFrame, spec: BacktestSpec) -> tuple[pd.DataFrame, pd.Series]:
    """Give the matches by bar, with a column for each term and leg, and why other bars have none.

    `quotes` have their `bar`, the bars `left` to their expiry, and their `underlying`.
    """
    legs = [leg for leg in spec.book if isinstance(leg, Vanilla)]
    bars, lives = np.unique(quotes["bar"]), spec.expiries
    found = [_nearest(quotes, spec, leg).reindex(bars) for leg in legs]
    causes = pd.Series(None, bars, dtype="str")

    def skip(days: pd.Series, cause: str) -> None:
        causes[days & causes.isna()] = cause

    for index, own in enumerate(found):
        skip(
            own["left"].isna(),
            f"book.{index} has no bid within {STRIKE_TOLERANCE:.1%} of its strike, which is for a "
            f"spot of {spec.market.spot:g}",
        )
    for one, other in itertools.combinations(range(len(legs)), 2):
        asked = lives[one] - lives[other], legs[one].strike - legs[other].strike
        days, strikes = (found[one][key] - found[other][key] for key in ("left", "strike"))
        both = f"book.{one} and book.{other}"
        if any(asked) and legs[one].sign == legs[other].sign:
            skip((days == 0) & (strikes == 0), f"{both} would be the same listed option")
        skip(np.sign(days) != np.sign(asked[0]), f"the listed expiries do not match {both}")
        if asked[1]:
            widened = strikes / found[one]["underlying"] * spec.market.spot / asked[1]
            skip(widened <= 0, f"the listed strikes do not part {both}")
            skip(widened > WIDTH_TOLERANCE, f"the listed strikes are too far apart for {both}")
    for index, (own, life) in enumerate(zip(found, lives, strict=True)):
        near = own["left"].between(life / LIFE_TOLERANCE - 1, life * LIFE_TOLERANCE + 1)
        if len(set(lives)) == 1 and (near & causes.isna()).any():
            # A book with one expiry is the same trade when it is nearer to it, joined late.
            near |= own["left"] < life
        skip(~near, f"no listed expiry is near the {life} steps of book.{index}")
    matches = pd.concat(found, axis=1, keys=range(len(found))).swaplevel(axis=1)
    return matches[causes.isna()], causes.dropna()


def _nearest(quotes: pd.DataFrame, spec: BacktestSpec, leg: Vanilla) -> pd.DataFrame:
    """Give each bar's quote that is nearest to a leg: in expiry first, then in strike."""
    same = quotes[quotes["sign"] == leg.sign]
    same = same.assign(
        late=(same["left"] - spec.expiry(leg)).abs(),
        away=(same["strike"] / same["underlying"] - leg.strike / spec.market.spot).abs(),
    )
    near = same[same["away"] <= STRIKE_TOLERANCE].sort_values(["late", "left", "away"])
    return near.drop_duplicates("bar").set_index("bar")
