"""The quotes of an option chain, on one date or many."""

import datetime
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tailhedge.data.parity import Parity
from tailhedge.data.prices import Dropped
from tailhedge.data.robust import Groups

KEY = ["date", "expiry", "strike", "sign"]


@dataclass(frozen=True, eq=False)
class Chain:
    """`frame` has a row for each quote: `date`, `expiry`, `strike`, `sign` (1 for a call, -1 for
    a put), `bid`, `ask`, and `spot`, which is NaN if the source does not give it. It is sorted by
    the first four."""

    frame: pd.DataFrame
    source: str
    rows: int
    """In the source, where a row may hold a call and a put."""
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[str, ...] = ()
    american: bool = False
    """This is true if the source says that its options can be exercised early."""

    @property
    def dates(self) -> list[datetime.date]:
        return sorted(self.frame["date"].drop_duplicates().dt.date)

    @cached_property
    def spots(self) -> pd.Series:
        """Each day has the source's price of the underlying, or NaN.

        It is the one beside the nearest expiry, since some vendors give each expiry's future.
        """
        return self.frame.groupby(["date", "expiry"])["spot"].median().groupby("date").first()

    @cached_property
    def quotes(self) -> pd.DataFrame:
        """These have a bid, an ask no lower, and their `mid`. Of repeats, the tightest is kept."""
        quotes = self.frame[(self.frame["bid"] > 0) & (self.frame["bid"] <= self.frame["ask"])]
        quotes = quotes.assign(mid=(quotes["bid"] + quotes["ask"]) / 2)
        options = Groups.of(*(quotes[key].to_numpy() for key in KEY))
        if len(options.first) < len(quotes):
            order = np.lexsort([quotes["mid"], quotes["ask"] - quotes["bid"], options.id])
            quotes = quotes.iloc[order[options.first]]
        return quotes.reset_index(drop=True)

    @cached_property
    def parity(self) -> Parity:
        return Parity.of(self.quotes)

    def two_sided(self) -> pd.DataFrame:
        """Give the `quotes` that can be dealt at, which are those that are not stale."""
        return self.quotes[~self.parity.stale].reset_index(drop=True)
