"""The volatility that a trade's price implies, and whether any plausible one gives that price."""

import math
from typing import Any, TypedDict

import numpy as np

from tailhedge.desk.inputs import MAX_SKEW, MAX_VOLATILITY
from tailhedge.desk.terms import Terms
from tailhedge.errors import SpecError
lazy from tailhedge.valuation.calculator import black_scholes, implied_volatility

_LOWEST, _HIGHEST = 0.25, 3.0
"""At the money, a trade's volatility is within these multiples of the market's."""
_WING = 0.4
"""Total volatility may rise this much with log moneyness, since a far option still costs a tick."""
_KNOWN = 1.5
"""A price may imply this many times a volatility that is stated or already marked."""
_TICK = 2e-5
"""A price may miss by this share of spot."""
_FORWARD = 5e-3
"""In the money it may miss by this share, and as much again each year, as the desk's forward is
made from a spot and rates that are never quite the market's."""


class Quotes(TypedDict):
    """The market in which a trade was dealt."""

    time: str
    spot: float
    volatility: float


def dealt_volatility(
    terms: Terms, leg: dict[str, Any], quotes: Quotes, marked: float | None
) -> float:
    """Give the volatility of a leg that has a price. `marked` is that of the option, if it is held.

    A stated volatility stands, and the price only has to agree with it.
    """
    spot, market = quotes["spot"], quotes["volatility"]
    price, stated = leg["price"], leg.get("volatility")
    sessions = terms.calendar.close(leg["expiry"]) - terms.clock(quotes["time"])
    years, rates = sessions / terms.sessions_per_year, terms.market
    option = {"rate": rates.rate, "dividend": rates.dividend, "option": leg["type"]}
    moneyness = math.log(leg["strike"] / spot)
    low, high = _LOWEST * market, _HIGHEST * market + _WING * abs(moneyness) / math.sqrt(years)
    spots = np.array([[spot]])
    if stated:
        low, high = stated / _KNOWN, stated * _KNOWN
        spots = spot * np.exp(market / math.sqrt(terms.sessions_per_year) * np.array([[-2], [2]]))
    elif marked:
        low, high = min(low, marked / _KNOWN), max(high, marked * _KNOWN)
    ends = np.minimum([low, high], 0.999 * min(MAX_SKEW * market, MAX_VOLATILITY))
    prices = black_scholes(spots, leg["strike"], ends, years, **option).price
    least, most = prices.min(), prices.max()
    in_the_money = (moneyness > 0) == (leg["type"] == "put")
    slack = max(spot, leg["strike"]) * _FORWARD * (1 + years) if in_the_money else spot * _TICK
    if not least - slack <= price <= most + slack:
        problem = (
            f"{price:,.12g} is far from the price at a volatility of {stated:.1%}"
            if stated
            else f"no plausible volatility gives {price:,.12g}"
        )
        raise SpecError(
            "price",
            f"{problem}: at a spot of {spot:,.12g} this {leg['type']} is worth from {least:,.2f} "
            f"to {most:,.2f}. Give the price before the multiplier. If it is right, give the "
            "--spot that it was dealt at, or its own --volatility",
        )
    if stated or price <= least:  # A price with no time value says nothing of volatility.
        return stated or marked or market
    if price >= most:
        return float(ends[1])
    return float(implied_volatility(price, spot, leg["strike"], years, **option))
