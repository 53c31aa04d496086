"""A chain's units: those of known vendors are converted, and put-call parity checks the result."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailhedge.data.cells import words
from tailhedge.data.chain import Chain
from tailhedge.data.parity import Pairs
from tailhedge.errors import InputError

_COINS = {"BTC", "ETH", "SOL"}
_MOST_BROKEN = 0.25
"""If a larger share of the expiries breaks parity, the fault is the file's and not theirs."""
_FAR = 3.0
"""A forward that is this many times the spot, or this many times less, is in other units."""


def in_money(chain: Chain, names: list[str], underlying: str | None) -> Chain:
    """Give the first reading under which strikes, prices and the underlying agree, or refuse."""
    keys = {"".join(words(name)) for name in names}
    for reading in _readings(chain, keys, underlying in _COINS):
        if _mismatch(reading) is None:
            return reading
    raise InputError(
        f"{chain.source} {_mismatch(chain)}. Put strikes, prices and the underlying in the same "
        "units and currency, with prices for one unit of the underlying and not for a contract."
    )


def _readings(chain: Chain, keys: set[str], on_a_coin: bool) -> Iterator[Chain]:
    frame = chain.frame

    def scaled(note: str, factor: float | np.ndarray, *columns: str) -> Chain:
        changed = frame.assign(**{column: frame[column] / factor for column in columns})
        return dataclasses.replace(chain, frame=changed, notes=(*chain.notes, note))

    if "strikeprice" in keys and keys & {"cpflag", "exdate", "bestoffer"}:
        yield scaled("Strikes are read in thousandths, as OptionMetrics has them.", 1e3, "strike")
    if "bidpx00" in keys:
        note = "Prices are read in billionths, as Databento has them."
        yield scaled(note, 1e9, "bid", "ask")
        yield scaled(note, 1e9, "bid", "ask", "strike")
    in_coins = "Prices are read in units of the underlying, as Deribit has them."
    small = frame["ask"].median() < 1
    if small and on_a_coin:
        yield scaled(in_coins, 1 / _coin_price(chain), "bid", "ask")
    yield chain
    # With a spot near 10, 100 or 1,000, a slip of the decimal point would look the same.
    distinct = np.abs(np.log10(frame["spot"].median()) - np.arange(4)).min() > 0.1
    if small and distinct and not on_a_coin:
        yield scaled(in_coins, 1 / _coin_price(chain), "bid", "ask")


def _coin_price(chain: Chain) -> np.ndarray:
    """Give the spot or else the forward: in coins, a call less a put is 1 - strike / forward."""
    pairs, keys = Pairs.of(chain.quotes), ["date", "expiry"]
    forwards = pairs.strike / np.where(pairs.gap < 1, 1 - pairs.gap, np.nan)
    each = chain.quotes[keys].iloc[pairs.row].assign(forward=forwards).groupby(keys).median()
    return chain.frame["spot"].fillna(chain.frame.join(each, keys)["forward"]).to_numpy()


def _mismatch(chain: Chain) -> str | None:
    """Say what shows that the units disagree, or None if nothing does."""
    forwards, broken = chain.parity.forwards, chain.parity.broken
    if len(broken) > _MOST_BROKEN * (len(broken) + forwards["rate"].count()):
        date, expiry = broken["pairs"].idxmax()
        return (
            f"breaks put-call parity: on {date.date()}, a call less a put of {expiry.date()} falls "
            f"by {broken['slope'][date, expiry]:.3g} for each unit of strike, and not by about 1"
        )
    if chain.quotes.empty:
        return None
    levels = chain.quotes.groupby("date")["strike"].agg(["min", "max"]).assign(spot=chain.spots)
    levels["forward"] = forwards["forward"].groupby("date").first()
    for test, shown in [
        (np.abs(np.log(levels["forward"] / levels["spot"])) > np.log(_FAR), "a forward of {3:g}"),
        (
            ~levels["spot"].between(levels["min"] / 5, 5 * levels["max"]),
            "strikes of {0:g} to {1:g}",
        ),
    ]:
        if (odd := test & levels["spot"].notna()).any():
            day = levels.loc[odd.idxmax()]
            return (
                f"has the underlying at {day['spot']:g} on {odd.idxmax().date()}, but "
                + shown.format(*day)
            )
    return None if forwards["rate"].count() else _out_of_bounds(chain.quotes)


def _out_of_bounds(quotes: pd.DataFrame) -> str | None:
    """Without pairs of a call and a put, only the bounds on each price can be checked."""
    steps = quotes.groupby(["date", "expiry", "sign"])[["mid", "strike"]].diff().dropna()
    if len(steps) and (slope := (steps["mid"].abs() / steps["strike"]).median()) > 1.2:
        return f"has prices that change by {slope:.3g} for each unit of strike, where 1 is the most"
    exercised = quotes["sign"] * (quotes["spot"] - quotes["strike"])
    inside = exercised > 0.03 * quotes["spot"]
    if (quotes["ask"] < exercised / 5)[inside].mean() > 0.5:
        return "has options that cost a small part of what exercising them would pay"
    return None
