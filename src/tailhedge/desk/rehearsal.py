"""Driving a copy of a desk through a price file, day by day."""

import dataclasses
import datetime as dt
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

lazy import pandas as pd

from tailhedge.compute.progress import Progress, quiet
from tailhedge.desk import inputs
from tailhedge.desk.desk import Desk, Folder
from tailhedge.desk.results import Decision
from tailhedge.errors import InputError, SpecError
from tailhedge.history import History, MarkedHistory


@dataclasses.dataclass(frozen=True, repr=False)
class Rehearsal:
    dates: list[str]
    """In the price file, one for each decision."""
    decisions: list[Decision]

    def summary(self) -> dict[str, Any]:
        """What `tailhedge desk rehearse --json` prints."""
        days = [{"date": d} | x.summary() for d, x in zip(self.dates, self.decisions, strict=True)]
        return {
            "decisions": days,
            "pnl": self.decisions[-1].pnl["total"],
            "worst_day": min(each.pnl["day"] for each in self.decisions),
            "fallbacks": sum(each.source == "fallback" for each in self.decisions),
        }

    def table(self) -> pd.DataFrame:
        return pd.json_normalize(self.summary()["decisions"])


def rehearse(
    desk: Desk,
    prices: Any,
    implied_volatility: Any = None,
    *,
    like: Any = None,
    position: Any = None,
    out: Folder | None = None,
    options: Mapping[str, Any] | None = None,
    progress: Progress = quiet,
) -> Rehearsal:
    """Decide at each close until the book or the prices end, and trade every decision in full.

    The desk itself is not touched: a copy is driven, and is kept if `out` names a folder.

    Args:
        prices: A path or a frame of daily bars, or a sample's name such as "sp500".
        implied_volatility: Likewise. Without it, volatility stays where the desk has it.
        like: A date. The days from it are played on the desk's own coming sessions, with spot and
            volatility scaled to start where the desk has them. Default: the file's own dates.
        position: Held at first. Default: the desk's.
        options: Keys of a spec's `[history]` table, such as `implied_volatility_scale`.
    """
    status = desk.status()
    days = list(_days(desk, status, _quotes(prices, implied_volatility, options or {}), like))
    held = status["position"] if position is None else position
    held, decisions = inputs.contracts("position", held, desk.terms), []
    with tempfile.TemporaryDirectory() as scratch:
        copy = desk.copy(scratch)
        for _, session, spot, volatility in days:
            _roll_if_due(copy, session)
            # A crash in the file is no slip, but a first price at another level is another asset.
            real = bool(decisions) or like is not None
            decisions.append(copy.decide(session, spot, volatility, held, confirm=real))
            held = decisions[-1].target
            progress("Rehearsing", len(decisions) / len(days))
        if out is not None:
            copy.copy(out)
    return Rehearsal([day[0] for day in days], decisions)


def _quotes(prices: Any, implied: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """By day: `spot`, the `adjusted` close, and `volatility` if there is any."""
    history = MarkedHistory.from_table(options)
    bars = _read(history, prices)
    quotes = _daily(bars, bars.frame["close"]).to_frame("spot")
    quotes["adjusted"] = _daily(bars, bars.price)
    if implied is None and history.implied_volatility is None:
        return quotes
    bars = _read(history.implied_volatility or History(), implied)
    quotes["volatility"] = history.implied_volatility_scale * _daily(bars, bars.frame["close"])
    if (typical := quotes["volatility"].median()) >= 5:
        raise InputError(
            f"{bars.source} gives a volatility of about {typical:.0%}. If it is in points, "
            "set implied_volatility_scale = 0.01 (--scale 0.01)"
        )
    return quotes.dropna(subset="volatility")


def _read(history: History, source: Any) -> Any:
    if isinstance(source, str) and source in ("sp500", "nasdaq", "vix"):
        return history.replace(sample=source).read()
    return history.read(source)


def _daily(bars: Any, series: pd.Series) -> pd.Series:
    if bars.intraday and series.index.normalize().has_duplicates:
        raise InputError(f"{bars.source} has several bars a day; a rehearsal needs daily ones")
    return series.set_axis(series.index.strftime("%Y-%m-%d"))


def _days(
    desk: Desk, status: dict[str, Any], quotes: pd.DataFrame, like: Any
) -> Iterator[tuple[str, str, float, float]]:
    """For each session that is still to close: the file's date, its own, spot and volatility."""
    calendar, now = desk.terms.calendar, dt.datetime.fromisoformat(status["time"])
    last = max((leg["expiry"] for leg in status["book"]), default="")
    closed = calendar.clock(now) // 1
    # A desk that was opened at a close, and has not decided, decides there first.
    opens_here = not status["decisions"] and now.timestamp() in calendar.closes
    sessions = calendar.days[int(closed) - opens_here : calendar.close(last)]
    if not sessions:
        raise InputError("every leg has settled, so there is nothing to rehearse")
    span = f"from {quotes.index[0]} to {quotes.index[-1]}" if len(quotes) else "on no common day"
    if "volatility" not in quotes:
        quotes = quotes.assign(volatility=status["volatility"])
    if like is None:
        quotes = quotes[quotes.index.isin(sessions)]
        sessions = list(quotes.index)
    else:
        first = inputs.day("like", like)
        if not len(quotes) or not quotes.index[0] <= first < quotes.index[-1]:
            raise SpecError("like", f"{first} is outside the prices, which run {span}")
        quotes = quotes.loc[first:].assign(spot=lambda bars: bars["adjusted"])
        for name in ("spot", "volatility"):
            quotes[name] = quotes[name] / quotes[name].iloc[0] * status[name]
        quotes = quotes.iloc[0 if opens_here else 1 :]
    if quotes.empty:
        raise InputError(
            f"the prices run {span}, with none from the desk's time to {last}; "
            "name a past day to play from, with --like"
        )
    for session, bar in zip(sessions, quotes.itertuples(), strict=False):
        spot = inputs.price(f"the price on {bar.Index}", bar.spot)
        volatility = inputs.volatility(f"the volatility on {bar.Index}", bar.volatility)
        yield bar.Index, session, spot, volatility


def _roll_if_due(desk: Desk, session: str) -> None:
    """Into a future that lasts as long as the book, at the cost of carry."""
    status = desk.status()
    last = max(leg["expiry"] for leg in status["book"])
    if (expiry := status["future_expiry"]) and expiry <= session and expiry < last:
        desk.roll(last)
