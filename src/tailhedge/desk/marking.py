"""The engine's marker for a desk's book. Training and deciding both mark through it."""

from typing import Any

import numpy as np

from tailhedge.desk.quoted import QuotedBook
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.hedging.instruments import Instruments
from tailhedge.hedging.marker import Date, Marker


def expiry_clocks(terms: Terms, state: State) -> np.ndarray:
    return np.array([terms.calendar.close(leg["expiry"]) for leg in state["legs"]], float)


def dates(terms: Terms, state: State, step: Any, clock: Any, last: float, horizon: float) -> Date:
    """`last` is the clock at the book's last expiry; money is valued at the clock `horizon`."""
    years = (horizon - clock) / terms.sessions_per_year
    share = np.maximum(last - clock, 0) / state["life"]
    return Date(step, years, share, np.exp(terms.market.rate * years))


def marker(
    terms: Terms, state: State, book: QuotedBook, on: Date, step: float, held: float, expiry: float
) -> Marker:
    """A step is `step` sessions long, and the hedge, which expires on step `expiry`, is held for
    `held` sessions from one date to the next."""
    market, hedge, per_year = terms.market, terms.hedge, terms.sessions_per_year
    income, financing = np.expm1(np.multiply(hedge.carry(market), held / per_year))
    instruments = Instruments((hedge,), (market,), (expiry,), income, financing, 0.0, (0.0,))
    booked: Any = book
    return Marker(market, market.series, on, step / per_year, booked, instruments, state["strike"])


def error_variance(
    position: Any, delta: Any, gamma: Any, price: Any, spot: Any, volatility: Any, *, years: Any
) -> Any:
    """Of a hedged book's P&L over `years`, if the price moves as its volatility says."""
    variance = volatility**2 * years
    return price**2 * variance * ((position - delta) ** 2 + (gamma * spot) ** 2 * variance / 2)
