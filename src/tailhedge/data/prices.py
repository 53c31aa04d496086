"""Price bars, with a record of how they were read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailhedge.data.wording import option
from tailhedge.errors import InputError

_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Dropped:
    """Rows left out for one reason, by their line numbers in the source."""

    reason: str
    lines: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Prices:
    """Bars, oldest first, each with a close and a time of its own.

    `frame` has `close`, whichever of `open`, `high`, `low`, `adj_close` and `volume` the source
    has, and then the source's other numeric columns under their own names. Nothing is filled in,
    so any column but `close` may hold NaN.
    """

    frame: pd.DataFrame
    source: str
    columns: dict[str, str]  # From "time", "close" and so on to the source's name for each.
    symbol: str | None = None
    utc: bool = False  # The index has no zone. This says whether it is known to be UTC.
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[str, ...] = ()
    lone_adjusted: bool = False  # The only close in the source is an adjusted one.
    splits: frozenset[str] = frozenset()  # The days of the splits that have been adjusted for.
    real_moves: frozenset[str] = frozenset()  # The days or times of moves declared to be real.

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.columns]

    @property
    def intraday(self) -> bool:
        """Whether the times have a time of day."""
        return not self.frame.index.is_normalized

    @property
    def spacing(self) -> pd.Timedelta | None:
        """The median time from one bar to the next, or None for a single bar."""
        steps = np.diff(self.frame.index.to_numpy())
        middle = (len(steps) - 1) // 2
        return pd.Timedelta(np.partition(steps, middle)[middle]) if len(steps) else None

    @property
    def price(self) -> pd.Series:
        """What returns are taken from: the adjusted close where there is one, else the close."""
        return self.frame["adj_close" if "adj_close" in self.columns else "close"]

    @property
    def adjusted(self) -> bool:
        """Whether `price` is an adjusted close, and so may hold the dividends."""
        return self.lone_adjusted or not self.price.equals(self.frame["close"])

    def iso(self, time: pd.Timestamp) -> str:
        """A bar's time in ISO form: only the date, unless the bars are intraday."""
        return time.isoformat() if self.intraday else time.date().isoformat()

    def gaps(self) -> pd.Series:
        """The length of each break in the bars, indexed by the first bar after it.

        A break is over one and a half times the spacing. Daily bars of a market that rests at
        weekends may be four days apart, which allows for a holiday.
        """
        index, spacing = self.frame.index, self.spacing or _DAY
        longest = 1.5 * spacing
        if abs(spacing - _DAY) <= _DAY / 24 and (index.day_of_week >= 5).mean() < 0.25:
            longest = 4.5 * _DAY
        steps = pd.Series(np.diff(index.to_numpy()), index[1:], name="gap")
        return steps[steps > longest]

    def log_returns(self) -> pd.Series:
        """The log return into each bar from the one before, so one fewer than the bars."""
        price = self.price
        name = self.columns[str(price.name)]
        unusable = price[~(price > 0)]
        if len(unusable):
            when, value = self.iso(unusable.index[0]), unusable.iloc[0]
            if np.isnan(value):
                raise InputError(
                    f"{self.source}: {name} is missing on {when}. Fill it in, or take returns "
                    f"from the close with {option('adjusted', False)}."
                )
            raise InputError(
                f"{self.source}: {name} is {value:g} on {when}, and log returns need prices "
                f"above zero. Use a span that leaves it out, or drop it with bad_ticks = [{when}]."
            )
        return pd.Series(np.diff(np.log(price.to_numpy())), price.index[1:], name="log_return")
