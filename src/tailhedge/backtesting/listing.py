"""Finding the book among the options that were listed each day, and following their quotes."""

import dataclasses
import datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.data.chains import KEY, Chain
from tailhedge.errors import SpecError
from tailhedge.markets.timeline import Timeline
from tailhedge.valuation.calculator import black_scholes, volatility_or_nan

STRIKE_TOLERANCE = 0.025
"""How far, as a share of spot, a listed strike may be from the book's."""
_SAME_UNDERLYING = 0.03


@dataclasses.dataclass(frozen=True, eq=False)
class Listed:
    """One row for each episode. Steps count along the schedule, and prices are rescaled."""

    starts: np.ndarray
    """The bar on which the book is dealt."""
    first: np.ndarray
    """The step on which that happens."""
    last: np.ndarray
    spot: np.ndarray
    """(episodes, steps + 1), and still before `first` and after `last`."""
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

    def pick(self, rows: Any) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


def list_episodes(spec: BacktestSpec, line: Timeline, chain: Chain, since: datetime.date) -> Listed:
    """One episode for each quote date from `since` on which every leg of the book has a quote."""
    days, steps = line.times.astype("M8[D]"), spec.schedule.steps
    quotes, price = _on_bars(chain, line, days, spec.schedule.steps_per_year)
    end = min(steps, max(map(spec.expiry, spec.book)))
    later = quotes[(quotes["bar"] >= line.first_from(since)) & (quotes["left"] > 0)]
    chosen = pd.concat(
        [_nearest(later, spec, leg, price) for leg in spec.book], keys=range(len(spec.book))
    )
    lasts = chosen.groupby("bar")["left"]
    length = np.minimum(lasts.max(), end)[lasts.size() == len(spec.book)].astype(int)
    length = length[length.index + length <= quotes["bar"].max()]
    if length.empty:
        raise SpecError(
            "history.chains",
            f"from {since} on, {chain.source} has no day with a bid for every leg, within "
            f"{STRIKE_TOLERANCE:.1%} of its strike, that is followed by quotes to the episode's "
            "end. Strikes are for a spot of 100; check them, or use fewer schedule.steps",
        )
    chosen, first = chosen.unstack(0).loc[length.index], end - length.to_numpy()
    starts = chosen.index.to_numpy()
    step = np.arange(steps + 1)
    known = np.clip(step, first[:, None], end)
    bars = (starts - first)[:, None] + known
    scale = spec.market.spot / price[starts]
    expiries = first[:, None] + chosen["left"].to_numpy(int)
    growth = np.exp(spec.market.rate * (steps - step) * spec.schedule.dt)

    premium, value, implied, counts = np.zeros(len(starts)), np.zeros(bars.shape), [], 0
    for index, leg in enumerate(spec.book):
        terms = chosen.xs(index, axis=1, level=1)
        expiry, size = expiries[:, [index]], leg.quantity * leg.multiplier
        until = np.minimum(known, expiry)
        own = (starts - first)[:, None] + until
        years = (expiry - until) * spec.schedule.dt
        marks, volatility, quoted = _follow(
            spec, quotes, terms, leg, own, price[own], years, line.volatility[starts]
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
        spot=scale[:, None] * price[bars],
        volatility=line.volatility[bars],
        strikes=scale[:, None] * chosen["strike"].to_numpy(float),
        expiries=expiries,
        implied=np.stack(implied, axis=1),
        book_pnl=scale[:, None] * book_pnl,
        marks=np.asarray(counts),
    )


def _on_bars(
    chain: Chain, line: Timeline, days: np.ndarray, steps_per_year: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Quotes with their `bar` and the bars `left` to expiry; and the underlying on every bar."""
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
    quotes = quotes.assign(bar=bar, left=left)
    spots = quotes.groupby("bar")["spot"].median().dropna()
    apart = (spots / line.price[spots.index] - 1).abs() > _SAME_UNDERLYING
    if apart.any():
        odd = apart.idxmax()
        raise SpecError(
            "history.chains",
            f"on {line.day(odd)} the underlying is {spots[odd]:g} in {chain.source} and "
            f"{line.price[odd]:g} in the prices; give that underlying's prices, with "
            "history.adjusted = false",
        )
    price = line.price.copy()
    price[spots.index] = spots  # what the options were quoted against
    return quotes, price


def _nearest(quotes: pd.DataFrame, spec: BacktestSpec, leg: Any, price: np.ndarray) -> pd.DataFrame:
    """On each bar, the quote nearest to a leg: in expiry first, then in strike."""
    same = quotes[quotes["sign"] == leg.sign]
    moneyness = same["strike"] / price[same["bar"]]
    same = same.assign(
        late=(same["left"] - spec.expiry(leg)).abs(),
        away=(moneyness - leg.strike / spec.market.spot).abs(),
    )
    near = same[same["away"] <= STRIKE_TOLERANCE].sort_values(["late", "left", "away"])
    return near.drop_duplicates("bar").set_index("bar").sort_index()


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
