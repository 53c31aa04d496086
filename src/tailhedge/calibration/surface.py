"""One day of an option chain as implied volatilities, on the forwards that its own quotes give."""

import dataclasses
import datetime
from typing import Self

import numpy as np
import pandas as pd

from tailhedge.data.chains import Chain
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
    spot: float
    rate: float
    dividend: float
    quotes: pd.DataFrame
    """Out of the money: `expiry`, `years`, `strike`, `sign`, `forward`, and the volatilities
    `bid`, `market` (of the middle) and `ask`."""
    listed: int
    """Quotes on the day, with a bid or not."""
    no_bid: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, chain: Chain, date: datetime.date | None, rate: float | None) -> Self:
        every = chain.two_sided()
        every["days"] = (every["expiry"] - every["date"]).dt.days
        date = _day(chain, every, date)
        day = every[(every["date"] == pd.Timestamp(date)) & (every["days"] > 0)]
        usual = day[day["days"].between(*DAYS)]
        quotes = (usual if len(usual) else day).eval("years = days / 365")
        listed = chain.frame[chain.frame["date"] == pd.Timestamp(date)]
        pairs = quotes.pivot(index=["years", "strike"], columns="sign", values="mid")
        parity = pairs.reindex(columns=[-1, 1]).dropna().diff(axis=1)[1]

        spot, notes = float(listed["spot"].median()), []
        known = _implied_rate(parity) if rate is None else rate
        forwards = _forwards(parity, known or 0.0)
        if forwards.empty and not spot > 0:
            raise InputError(
                f"{chain.source} has neither the underlying's price nor a call and a put with bids "
                "at one strike; add a column named 'spot'"
            )
        spot, carry = _spot_and_carry(forwards, spot, known or 0.0)
        if known is None:
            known = max(carry, 0.0)
            forwards = _forwards(parity, known)
            notes.append(
                "These quotes do not tell the interest rate from the dividend yield, so the lesser "
                "is taken as zero; --rate sets it."
            )
        missing = spot * np.exp(carry * quotes["years"])
        quotes["forward"] = quotes["years"].map(forwards).astype(float).fillna(missing)
        quotes = _volatilities(quotes, known)
        if len(quotes) < _FEWEST_QUOTES:
            raise InputError(
                f"{chain.source} has {len(quotes)} usable quotes on {date}, and a fit needs "
                f"{_FEWEST_QUOTES}: out of the money, with a bid, and not expiring that day"
            )
        no_bid = int((~(listed["bid"] > 0)).sum())
        return cls(
            date, spot, known, known - carry, _thinned(quotes), len(listed), no_bid, tuple(notes)
        )


def _day(chain: Chain, quotes: pd.DataFrame, date: datetime.date | None) -> datetime.date:
    """By default, the last on which some option had weeks to run."""
    if date is None:
        lasting = quotes["date"][quotes["days"] >= min(3 * DAYS[0], quotes["days"].max())]
        return lasting.max().date() if len(lasting) else chain.dates[-1]
    if date not in chain.dates:
        span = " to ".join(dict.fromkeys(map(str, (chain.dates[0], chain.dates[-1]))))
        raise InputError(f"{chain.source} has no quotes on {date}; it is dated {span}")
    return date


def _implied_rate(parity: pd.Series) -> float | None:
    """A call less a put falls by the discount factor for each unit of strike."""
    rates = []
    for years, gaps in parity.groupby(level="years"):
        strikes = gaps.index.get_level_values("strike").to_numpy()
        centre = strikes[gaps.abs().argmin()]
        near = np.abs(strikes / centre - 1) < 0.25
        if years > 0.15 and near.sum() >= 4 and np.ptp(strikes[near]) > 0.1 * centre:
            discount = -np.polyfit(strikes[near], gaps[near], 1)[0]
            rates += [-np.log(discount) / years] if 0.2 < discount < 1.2 else []
    return float(np.clip(np.median(rates), -0.9, 0.9)) if rates else None


def _forwards(parity: pd.Series, rate: float) -> pd.Series:
    """By years to expiry, from the strikes nearest the money."""
    near = parity.loc[parity.abs().sort_values().groupby(level="years").head(5).index]
    years, strikes = (near.index.get_level_values(name) for name in ("years", "strike"))
    return (strikes + near * np.exp(rate * years)).groupby(level="years").median()


def _spot_and_carry(forwards: pd.Series, spot: float, rate: float) -> tuple[float, float]:
    if forwards.empty:
        return spot, rate
    years, logs = forwards.index.to_numpy(), np.log(forwards.to_numpy())
    if not spot > 0:
        carry = np.polyfit(years, logs, 1)[0] if len(years) > 1 else rate
        spot = float(np.exp(logs[0] - carry * years[0]))
    elif abs(logs[0] - np.log(spot)) > 0.05 + 0.5 * years[0]:
        raise InputError(
            f"the underlying is {spot:g}, but calls and puts give a forward of "
            f"{forwards.iloc[0]:g}; strikes and prices should be in the underlying's units"
        )
    return spot, float(np.clip(years @ (logs - np.log(spot)) / (years @ years), -0.5, 0.5))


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
