"""Inputs that could be true but are more often slips. They are refused until they are confirmed.

These checks run when an entry is recorded and never in a replay, so a bound may change freely.
"""

import datetime as dt
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.errors import SpecError

_DEVIATIONS, _WIDEST = 6, 5.0
"""A price may move this many standard deviations, up to a factor well short of a lost digit."""
_SPOT, _OPENING_SPOT, _DEALT, _BASIS = 1.35, 1.8, 1.1, 1.05
"""At any volatility, a price may differ by these factors. A spec's spot is often a rough one."""
_VOLATILITY, _POSITION = 6.0, 3.0
_STRIKE, _FAR_STRIKE, _NAMED_STRIKE = 2.0, 4.0, 10.0

type Doubts = Iterator[tuple[str, str]]
"""Each has the key of an input, and what is odd about it."""


def confirmed(doubts: Iterable[tuple[str, str]], confirm: bool) -> dict[str, list[str]]:
    """Raise the first doubt, or give the record of those that the user has waved through."""
    found = dict(doubts)
    if found and not confirm:
        key, problem = next(iter(found.items()))
        others = f" Check {', '.join(list(found)[1:4])} too." if len(found) > 1 else ""
        raise SpecError(
            key, f"{problem}. If it is right, repeat with --confirm (confirm=True).{others}"
        )
    return {"confirmed": list(found)} if found else {}


def of_quotes(terms: Terms, state: State, quotes: Mapping[str, Any]) -> Doubts:
    """Compare a time's `spot` and `volatility` with the last that the desk was told."""
    least = _SPOT if state["started"] else _OPENING_SPOT
    factor = _reach(terms, state, quotes, least)
    yield from _far("spot", quotes["spot"], state["spot"], "the last spot", factor)
    yield from _far(
        "volatility", quotes["volatility"], state["volatility"], "the last volatility", _VOLATILITY
    )


def of_decision(terms: Terms, state: State, inputs: dict[str, Any]) -> Doubts:
    yield from of_quotes(terms, state, inputs)
    spot, clock = inputs["spot"], terms.clock(inputs["time"])
    reach = _reach(terms, state, inputs, _DEALT)
    if "future_price" in inputs:
        fair = spot * terms.carry(state["expiry"], clock)
        nearest = _nearest(inputs["future_price"], fair, fair * state["basis"])
        what = "the future's price at this spot"
        yield from _far("future_price", inputs["future_price"], nearest, what, _BASIS)
    for price in inputs.get("settlements", {}).values():
        nearest = _nearest(price, spot, state["spot"])
        yield from _far("settlements", price, nearest, "the spot around that day", reach)
    for leg in state["legs"]:
        if own := inputs.get("leg_volatilities", {}).get(leg["name"]):
            marked, key = leg["skew"] * inputs["volatility"], f"leg_volatilities.{leg['name']}"
            yield from _far(key, own, marked, "what this leg is marked at", _VOLATILITY)
    yield from _oversized("position", inputs["position"], terms, state)


def of_fill(terms: Terms, state: State, inputs: dict[str, Any]) -> Doubts:
    """`state` is that in which the fill was dealt."""
    factor, last = _reach(terms, state, inputs, _DEALT), state["price"] / terms.hedge.multiplier
    yield from _far("price", inputs["price"], last, "the hedge's last price", factor)
    yield from _oversized("quantity", inputs["quantity"], terms, state)


def of_roll(terms: Terms, state: State, inputs: dict[str, Any]) -> Doubts:
    if "spread" in inputs and state["started"]:
        last, clock = state["price"] / terms.hedge.multiplier, terms.clock(state["time"])
        fair = last * terms.carry(inputs["expiry"], clock) / terms.carry(state["expiry"], clock)
        if _apart(last + inputs["spread"], fair) > _BASIS:
            cost = f"the cost of carry, {fair - last:,.6g}"
            yield "spread", f"{inputs['spread']:,.12g} is far from {cost}"
    yield from _oversized("position", inputs.get("position", 0), terms, state)


def of_strikes(key: str, legs: list[dict[str, Any]], spot: float, underlying: str | None) -> Doubts:
    """A far strike is the one sign of another underlying, unless both leg and desk name theirs."""
    for index, leg in enumerate(legs):
        if "underlying" in leg:
            factor = _NAMED_STRIKE if underlying else _STRIKE
        else:
            in_the_money = (leg["strike"] > spot) == (leg["type"] == "put")
            factor = _STRIKE if in_the_money else _FAR_STRIKE
        for name, problem in _far(f"{key}.{index}.strike", leg["strike"], spot, "the spot", factor):
            yield name, f"{problem}, so it may be on another underlying or in other units"


def of_fill_times(state: State, inputs: dict[str, Any], times: Iterable[str]) -> Doubts:
    """A decision's position must hold the fills since the last one, whose `times` are given."""
    moment = dt.datetime.fromisoformat(inputs["time"])
    later = [time for time in times if dt.datetime.fromisoformat(time) > moment]
    if later and inputs["position"] != state["position"]:
        yield "time", f"{inputs['time']} is before a fill that is already booked, at {later[0]}"


def _oversized(key: str, contracts: float, terms: Terms, state: State) -> Doubts:
    """Shares or money, typed in place of contracts, come to more than the book could ever need."""
    gross = sum(abs(leg["quantity"]) * leg["multiplier"] for leg in state["legs"])
    cap = terms.limits.max_position
    sizes = gross / terms.hedge.multiplier, state["position"], state["expected"], terms.hedge.lot
    most = max(abs(size or 0) for size in (*sizes, cap[0] if isinstance(cap, tuple) else cap))
    if abs(contracts) > _POSITION * most:
        needed = f"the {most:,.6g} contracts of {terms.hedge.multiplier:g} that the book could need"
        yield key, f"{contracts:,.12g} is over {_POSITION:g} times {needed}"


def _reach(terms: Terms, state: State, inputs: Mapping[str, Any], least: float) -> float:
    """Give the factor by which a price may have moved. A crash raises the volatility with it."""
    sessions = abs(terms.clock(inputs.get("time", state["time"])) - terms.clock(state["time"]))
    volatility = max(state["volatility"], inputs.get("volatility", 0))
    move = _DEVIATIONS * volatility * math.sqrt(max(sessions, 1) / terms.sessions_per_year)
    return min(max(math.exp(move), least), _WIDEST)


def _far(key: str, value: float, reference: float, what: str, factor: float) -> Doubts:
    if _apart(value, reference) > factor:
        yield key, f"{value:,.12g} is far from {what}, {reference:,.6g}"


def _nearest(value: float, *references: float) -> float:
    return min(references, key=lambda reference: _apart(value, reference))


def _apart(one: float, other: float) -> float:
    return max(one / other, other / one) if one > 0 else math.inf
