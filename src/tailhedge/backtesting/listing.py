"""Episodes of the book as it was listed each day, following its options' quotes."""

import dataclasses
import datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge.backtesting.matching import match_book
from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.data.chain import KEY, Chain
from tailhedge.data.wording import count
from tailhedge.errors import SpecError
from tailhedge.markets.timeline import Timeline
from tailhedge.valuation.calculator import black_scholes, volatility_or_nan

_SAME_UNDERLYING = 0.03
_MOST_CARRY = 0.1
"""The forward may part from the spot by this much a year."""


@dataclasses.dataclass(frozen=True, eq=False)
class Listed:
    """One row for each episode. Steps count along the schedule, and prices are rescaled."""

    starts: np.ndarray
    """The bar on which the book is dealt."""
    first: np.ndarray
    """The step on which that happens."""
    last: np.ndarray
    spot: np.ndarray
    """(episodes, steps + 1): that of the longest leg, still before `first` and after `last`."""
    underlying: np.ndarray
    """(episodes, legs, steps + 1): the price that each leg was quoted against."""
    volatility: np.ndarray
    """(episodes, steps + 1): the history's own, which is what a policy was trained to see."""
    strikes: np.ndarray
    """(episodes, legs)"""
    expiries: np.ndarray
    """(episodes, legs)"""
    implied: np.ndarray
    """(episodes, legs, steps + 1)"""
    book_pnl: np.ndarray
    """(episodes, steps + 1)"""
    marks: np.ndarray
    """(episodes, 2): how many marks were quotes, and how many a model's."""
    notes: tuple[str, ...]

    def pick(self, rows: np.ndarray) -> Self:
        arrays = {name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return dataclasses.replace(self, **arrays)


def list_episodes(spec: BacktestSpec, line: Timeline, chain: Chain, since: datetime.date) -> Listed:
    """Give one episode for each quote date from `since` on which the whole book is listed."""
    steps, end = spec.schedule.steps, min(spec.schedule.steps, max(spec.expiries))
    quotes, price = _on_bars(spec, chain, line)
    later = quotes[(quotes["bar"] >= line.first_from(since)) & (quotes["left"] > 0)]
    chosen, causes = match_book(later, spec)
    length = np.minimum(chosen["left"].max(axis=1), end).astype(int)
    length = length[length.index + length <= quotes["bar"].max()]
    skipped = [f"{cause} ({count(days, 'day')})" for cause, days in causes.value_counts().items()]
    if length.empty:
        skipped += ["the quotes end before the episode does; use fewer schedule.steps"][
            : len(chosen)
        ]
        raise SpecError(
            "history.chains",
            f"from {since} on, {chain.source} has no day with a bid for every leg that can start "
            f"an episode: {'; '.join(skipped) or 'it ends earlier'}. Change the book, or give "
            "chains that list it",
        )
    chosen, first = chosen.loc[length.index], end - length.to_numpy()
    starts = chosen.index.to_numpy()
    step = np.arange(steps + 1)
    known = np.clip(step, first[:, None], end)
    bars = (starts - first)[:, None] + known
    underlying = _underlying(quotes, chosen, bars, price)
    spot = underlying[:, np.argmax(spec.expiries)]
    scale = spec.market.spot / spot[:, 0]
    expiries = first[:, None] + chosen["left"].to_numpy(int)
    growth = np.exp(spec.market.rate * (steps - step) * spec.schedule.dt)

    premium, value, implied, counts = np.zeros(len(starts)), np.zeros(bars.shape), [], 0
    for index, leg in enumerate(spec.book):
        terms = chosen.xs(index, axis=1, level=1)
        expiry, size = expiries[:, [index]], leg.quantity * leg.multiplier
        until = np.minimum(known, expiry)
        own = (starts - first)[:, None] + until
        years = (expiry - until) * spec.schedule.dt
        against = np.take_along_axis(underlying[:, index], until, axis=1)
        marks, volatility, quoted = _follow(
            spec, quotes, terms, leg, own, against, years, line.volatility[starts]
        )
        premium -= size * terms["bid" if size < 0 else "ask"].to_numpy(float)
        value += size * growth[until] * marks
        implied.append(volatility)
        asked = (step == known) & (step < expiry)
        counts += np.stack([(asked & quoted).sum(axis=1), (asked & ~quoted).sum(axis=1)], axis=1)
    book_pnl = ((growth[first] * premium)[:, None] + value) * (step >= first[:, None])
    return Listed(
        starts=starts,
        first=first,
        last=np.full(len(starts), end),
        spot=scale[:, None] * spot,
        underlying=scale[:, None, None] * underlying,
        volatility=line.volatility[bars],
        strikes=scale[:, None] * chosen["strike"].to_numpy(float),
        expiries=expiries,
        implied=np.stack(implied, axis=1),
        book_pnl=scale[:, None] * book_pnl,
        marks=np.asarray(counts),
        notes=(*chain.notes, *_notes(chain, skipped)),
    )


def _notes(chain: Chain, skipped: list[str]) -> list[str]:
    notes = [f"Some days start no episode: {'; '.join(skipped)}."] if skipped else []
    if stale := int(chain.parity.stale.sum()):
        notes.append(f"Left out as stale, by put-call parity: {count(stale, 'quote')}.")
    return notes


def _on_bars(spec: BacktestSpec, chain: Chain, line: Timeline) -> tuple[pd.DataFrame, np.ndarray]:
    """Give the quotes and the close of every bar.

    A quote gains its `bar`, the bars `left` to its expiry, and the price of the `underlying` that
    it was quoted against.
    """
    days, steps_per_year = line.times.astype("M8[D]"), spec.schedule.steps_per_year
    if len(np.unique(days)) < len(days):
        raise SpecError("history.chains", "these are daily, so the prices should be daily too")
    quotes = chain.two_sided()
    quotes = quotes[quotes["date"].isin(days)]
    if quotes["date"].nunique() < 2:
        raise SpecError(
            "history.chains",
            f"a backtest needs quotes on several days that have a price. {chain.source} runs from "
            f"{chain.dates[0]} to {chain.dates[-1]}, and the prices from {line.day(0)} to "
            f"{line.day(-1)}",
        )
    bar, expiry = np.searchsorted(days, quotes["date"]), quotes["expiry"].to_numpy("M8[D]")
    # An option that expires after the last price has no bar to count to.
    beyond = np.maximum((expiry - days[-1]).astype(int), 0) * steps_per_year / 365.25
    left = np.searchsorted(days, expiry, "right") - 1 + np.ceil(beyond).astype(int) - bar
    quotes = quotes.assign(bar=bar, left=left).join(chain.parity.forwards, ["date", "expiry"])
    price = _closes(quotes, line, chain.source)
    # The close and the quotes are often minutes apart, and a hedge dealt at the one would know the
    # other. So the close is moved into the range that parity allows.
    carry = np.exp((spec.market.dividend - spec.market.rate) * left * spec.schedule.dt)
    low, high = (carry * (quotes["forward"] + side * quotes["forward_error"]) for side in (-1, 1))
    quotes["underlying"] = pd.Series(price[bar], quotes.index).clip(low, high)
    return quotes, price


def _closes(quotes: pd.DataFrame, line: Timeline, source: str) -> np.ndarray:
    """Give the chain's own price of the underlying where it has one, or else the history's."""
    nearest = quotes.groupby("bar")[["spot", "forward", "years"]].first()
    closes = line.price[nearest.index]
    apart = (nearest["spot"] / closes - 1).abs() > _SAME_UNDERLYING
    # A forward has its carry, and can be far from the close for a day or two in a crash.
    basis = np.log(nearest["forward"] / closes).abs() - _MOST_CARRY * nearest["years"]
    basis = basis.rolling(9, min_periods=1, center=True).median()
    apart |= nearest["spot"].isna() & (basis > _SAME_UNDERLYING)
    if apart.any():
        odd = apart.idxmax()
        quoted = nearest.loc[odd].dropna().iloc[0]
        raise SpecError(
            "history.chains",
            f"on {line.day(odd)} the underlying is {quoted:g} in {source} "
            f"and {line.price[odd]:g} in the prices; give that underlying's prices, with "
            "history.adjusted = false",
        )
    price, spots = line.price.copy(), nearest["spot"].dropna()
    price[spots.index] = spots
    return price


def _underlying(
    quotes: pd.DataFrame, chosen: pd.DataFrame, bars: np.ndarray, price: np.ndarray
) -> np.ndarray:
    """Give the price that each leg of each episode was quoted against, on each of its bars.

    On a day with no forward, the last gap to the close shrinks with the time left. So at expiry
    the price is the close.
    """
    known = quotes.dropna(subset="forward").drop_duplicates(["expiry", "bar"]).query("left > 0")
    known = known.assign(basis=np.log(known["underlying"] / price[known["bar"]]) / known["left"])
    expiry, bar = np.broadcast_arrays(chosen["expiry"].to_numpy("M8[us]")[..., None], bars[:, None])
    wanted = pd.DataFrame({"expiry": expiry.ravel(), "bar": bar.ravel()}).sort_values("bar")
    basis = pd.merge_asof(wanted, known[["expiry", "bar", "basis"]], on="bar", by="expiry")["basis"]
    basis = basis.set_axis(wanted.index).sort_index().fillna(0).to_numpy().reshape(bar.shape)
    ends = chosen.index.to_numpy()[:, None] + chosen["left"].to_numpy(int)
    return price[bar] * np.exp(basis * np.maximum(ends[..., None] - bar, 0))


def _follow(
    spec: BacktestSpec,
    quotes: pd.DataFrame,
    terms: pd.DataFrame,
    leg: Any,
    bars: np.ndarray,
    spot: np.ndarray,
    years: np.ndarray,
    opening: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One leg's mark and implied volatility on each bar, and where the mark is a quote.

    With no quote, it is Black-Scholes at the last implied volatility; at expiry, the payoff.
    """
    mids = quotes.set_index(["bar", *KEY[1:]])["mid"]
    expiry, strike = (np.broadcast_to(terms[[key]], bars.shape) for key in ("expiry", "strike"))
    rates: dict[str, Any] = {"rate": spec.market.rate, "dividend": spec.market.dividend}

    def mid(sign: int) -> np.ndarray:
        keys = bars.ravel(), expiry.ravel(), strike.ravel(), np.full(bars.size, sign)
        return mids.reindex(pd.MultiIndex.from_arrays(keys)).to_numpy().reshape(bars.shape)

    # An option in the money is nearly all intrinsic value, so its twin tells the volatility.
    outside = np.where(strike > spot, 1, -1)
    found = [
        volatility_or_nan(np.where(sign > 0, mid(1), mid(-1)), spot, strike, years, sign, **rates)
        for sign in (outside, -outside)
    ]
    volatility = pd.DataFrame(np.where(np.isnan(found[0]), found[1], found[0])).ffill(axis=1)
    volatility = np.where(volatility.isna(), np.minimum(opening, 4)[:, None], volatility)
    model = black_scholes(spot, strike, volatility, years, option=leg.tag, **rates).price
    quoted = (years > 0) & ~np.isnan(own := mid(leg.sign))
    return np.where(quoted, own, model), volatility, quoted
