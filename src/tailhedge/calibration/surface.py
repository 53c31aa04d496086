"""One day of an option chain as implied volatilities, on the forwards that its own quotes give."""

import dataclasses
import datetime
from typing import Self

import numpy as np
import pandas as pd

from tailhedge.data.carry import Carry
from tailhedge.data.chain import Chain
from tailhedge.data.wording import option
from tailhedge.errors import InputError
from tailhedge.valuation.calculator import volatility_or_nan

DAYS = 7, 1100
"""The expiries that are fitted, where a chain has any."""
_FARTHEST = 2.05
"""In d1: a delta of 2%. Beyond it a price is mostly its tick."""
_MOST_EXPIRIES, _MOST_STRIKES = 12, 21
_FEWEST_QUOTES = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Surface:
    date: datetime.date
    carry: Carry
    quotes: pd.DataFrame
    """Out of the money: `expiry`, `years`, `strike`, `sign`, `forward`, and the volatilities
    `bid`, `market` (of the middle) and `ask`."""
    listed: int
    """Quotes on the day, with a bid or not."""
    no_bid: int
    stale: int

    @property
    def one_tenor(self) -> bool:
        """This is true if the expiries are too alike to show a term structure."""
        return bool(self.quotes["years"].max() < 2 * self.quotes["years"].min())

    @classmethod
    def of(cls, chain: Chain, date: datetime.date | None, rate: float | None) -> Self:
        every = chain.two_sided()
        every["days"] = (every["expiry"] - every["date"]).dt.days
        date = _day(chain, every, date)
        day = every[(every["date"] == pd.Timestamp(date)) & (every["days"] > 0)]
        usual = day[day["days"].between(*DAYS)]
        quotes = (usual if len(usual) else day).eval("years = days / 365")
        listed = chain.frame[chain.frame["date"] == pd.Timestamp(date)]
        forwards = chain.parity.forwards.reset_index()
        forwards = forwards[forwards["date"] == pd.Timestamp(date)].set_index("expiry")
        # The first days' forwards are not fitted, but they tell the spot best.
        forwards = forwards[forwards["years"] <= quotes["years"].max()]
        if chain.american:
            # Early exercise tilts parity's line, whose slope is then no discount factor.
            forwards = forwards.assign(rate=np.nan)
        spot = chain.spots[pd.Timestamp(date)]
        if forwards.empty and not spot > 0:
            raise InputError(
                f"{chain.source} has neither the underlying's price nor a call and a put with bids "
                f"at one strike on {date}; name its column with {option('spot_column', 'NAME')}"
            )
        carry = Carry.of(forwards, spot, rate)
        own = forwards["forward"].reindex(quotes["expiry"]).set_axis(quotes.index)
        quotes["forward"] = own.fillna(carry.forward(quotes["years"]))
        quotes = _volatilities(quotes, carry.rate)
        if len(quotes) < _FEWEST_QUOTES:
            raise InputError(
                f"{chain.source} has {len(quotes)} usable quotes on {date}, and a fit needs "
                f"{_FEWEST_QUOTES}: out of the money, with a bid, and not expiring that day"
            )
        no_bid = int((~(listed["bid"] > 0)).sum())
        stale = int(chain.parity.stale[chain.quotes["date"] == pd.Timestamp(date)].sum())
        return cls(date, carry, _thinned(quotes), len(listed), no_bid, stale)


def _day(chain: Chain, quotes: pd.DataFrame, date: datetime.date | None) -> datetime.date:
    """By default, the last on which some option had weeks to run."""
    if date is None:
        lasting = quotes["date"][quotes["days"] >= min(3 * DAYS[0], quotes["days"].max())]
        return lasting.max().date() if len(lasting) else chain.dates[-1]
    if date not in chain.dates:
        span = " to ".join(dict.fromkeys(map(str, (chain.dates[0], chain.dates[-1]))))
        raise InputError(f"{chain.source} has no quotes on {date}; it is dated {span}")
    return date


def _volatilities(quotes: pd.DataFrame, rate: float) -> pd.DataFrame:
    """One for each strike: of the option out of the money, unless only its twin has a bid."""
    quotes = quotes.eval("inside = sign * (forward - strike)").sort_values("inside", kind="stable")
    quotes = quotes.drop_duplicates(["expiry", "strike"]).sort_values(["years", "strike"])
    forward, strike, years, sign = quotes[["forward", "strike", "years", "sign"]].to_numpy().T
    prices = quotes[["bid", "mid", "ask"]].to_numpy().T
    bid, market, ask = volatility_or_nan(prices, forward, strike, years, sign, rate, rate)
    spread = market * years**0.5
    d1 = np.log(forward / strike) / spread + spread / 2
    # Deep in the money, the spread between bid and ask swamps the time value.
    usable = np.abs(d1) < np.where(quotes["inside"] > 0, 0.7, _FARTHEST)
    columns = ["expiry", "years", "strike", "sign", "forward"]
    return quotes[columns].assign(bid=bid, market=market, ask=ask)[usable]


def _thinned(quotes: pd.DataFrame) -> pd.DataFrame:
    """Evenly in log time and in strike, so that the many weekly options do not decide the fit."""

    def spaced(values: np.ndarray, most: int) -> np.ndarray:
        if len(values) <= most:
            return values
        wanted = np.geomspace(values.min(), values.max(), most)
        return values[np.abs(np.log(values[:, None] / wanted)).argmin(axis=0)]

    kept = quotes[quotes["years"].isin(spaced(quotes["years"].unique(), _MOST_EXPIRIES))]
    strikes = kept.groupby("years")["strike"]
    chosen = strikes.transform(lambda x: x.isin(spaced(x.to_numpy(), _MOST_STRIKES)))
    return kept[chosen.astype(bool)].reset_index(drop=True)
