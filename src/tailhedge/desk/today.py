"""Marking a book at one decision's quotes."""

import dataclasses
import datetime as dt
from typing import Any, NamedTuple

import numpy as np

from tailhedge.desk import marking
from tailhedge.desk.inputs import near, skew
from tailhedge.desk.quoted import QuotedBook
from tailhedge.desk.state import Leg, State
from tailhedge.desk.terms import Terms
from tailhedge.errors import SpecError
from tailhedge.hedging.holding import Exposure
from tailhedge.hedging.marker import Memory
from tailhedge.hedging.marks import Marks
from tailhedge.spec.part import suggest

_TICK = 1 / 390
"""In sessions, about a minute: no leg is marked nearer to its expiry than this."""


class Marked(NamedTuple):
    """Today's date on three paths: the last decision's quotes, then today's spot, then all of
    today's quotes. The last decides, and their differences split the P&L."""

    marks: Marks
    legs: Exposure
    """Each field has shape (legs, 3), like `skews`."""
    skews: np.ndarray
    alive: np.ndarray
    basis: float
    cash: float
    new_trades: float
    """What the legs added since the last decision gained on today's marks."""

    def surviving(self, legs: list[Leg]) -> list[Leg]:
        rows = zip(legs, self.skews[:, -1].tolist(), self.alive, strict=True)
        return [{**leg, "skew": skew} for leg, skew, alive in rows if alive]

    def settled(self, legs: list[Leg]) -> dict[str, float]:
        return {legs[row]["name"]: own(self.legs.paid[row]) for row in np.flatnonzero(~self.alive)}


def own(values: Any) -> float:
    """The number on today's own path. Adding zero turns -0.0 into 0.0."""
    return float(np.ravel(values)[-1]) + 0.0


def settlement_price(terms: Terms, state: State, inputs: dict[str, Any], expiry: str) -> float:
    """As given, or else the spot of a decision on that day, or else today's."""
    if expiry in inputs.get("settlements", ()):
        return inputs["settlements"][expiry]
    today = terms.calendar.day(dt.datetime.fromisoformat(inputs["time"]))
    return state["spot"] if state["started"] and state["day"] == expiry < today else inputs["spot"]


def expiring_futures(terms: Terms, state: State, clock: float) -> list[str]:
    """List the expiries of the futures that have settled since the last decision."""
    since, front = terms.clock(state["time"]), state["front"]
    expiries = filter(None, (front and front["expiry"], state["expiry"]))
    return [day for day in expiries if since < terms.calendar.close(day) <= clock]


def mark(terms: Terms, state: State, inputs: dict[str, Any], clock: float) -> Marked:
    legs, expiries = state["legs"], marking.expiry_clocks(terms, state)
    alive, skews = expiries > clock, _skews(state, inputs)
    basis = _basis(terms, state, inputs, clock)
    quotes = {
        "spot": np.array([state["spot"], inputs["spot"], inputs["spot"]]),
        "volatility": np.array([state["volatility"], state["volatility"], inputs["volatility"]]),
        "basis": np.array([state["basis"], basis, basis]),
    }
    # The engine deals the book on step 0, and pays a leg on the step of its expiry.
    step = int(state["started"])

    def step_of(expiry: Any) -> Any:
        return step + np.maximum(expiry - clock, 0) / _TICK

    settlement = _settlement(terms, state, alive, inputs, quotes["spot"], clock)
    book = QuotedBook.of(legs, step_of(expiries), skews, settlement, itemised=True)
    date = marking.dates(terms, state, np.array(step), clock, expiries.max(initial=0), horizon=0)
    held = clock - terms.clock(state["time"])
    future = step_of(terms.calendar.close(state["expiry"] or ""))
    marker = marking.marker(terms, state, book, date, _TICK, held, future)
    before: Any = np.array([[state["spot"]], [state["price"]], [state["cash"]]])
    memory, marks = marker.mark(Memory(before[0], before[1], before[2], ()), date, quotes)

    cash, gain = 0.0, 0.0
    if state["arrivals"]:
        worth, gain = _arrivals(state, memory.legs)
        cash = date.growth * (gain - worth)
        marks = dataclasses.replace(marks, book_pnl=marks.book_pnl + cash)
    return Marked(marks, memory.legs, skews, alive, basis, own(memory.cash + cash), gain)


def _arrivals(state: State, legs: Exposure) -> tuple[np.ndarray, float]:
    """What the new legs are worth on each path, and what they gained on their prices."""
    total, gain = np.zeros(3), 0.0
    for leg, worth in zip(state["legs"], legs.value + legs.paid, strict=True):
        if leg["name"] in state["arrivals"]:
            total += worth
            if (price := state["arrivals"][leg["name"]]) is not None:
                gain += own(worth) - leg["quantity"] * leg["multiplier"] * price
    return total, gain


def _skews(state: State, inputs: dict[str, Any]) -> np.ndarray:
    """A leg with no volatility of its own today keeps its ratio to the market's."""
    legs = state["legs"]
    skews = np.array([leg["skew"] for leg in legs], float)[:, None].repeat(3, axis=1)
    if "leg_volatilities" not in inputs and not state["repriced"]:
        return skews
    leaders = {leg["name"]: leg.get("follows", leg["name"]) for leg in legs}
    given = {}
    for name, volatility in inputs.get("leg_volatilities", {}).items():
        if name in leaders:
            given[name] = skew(f"leg_volatilities.{name}", volatility, inputs["volatility"])
        elif name not in state["names"]:  # A feed may go on quoting a leg that has settled.
            hint = suggest(name, list(leaders)[:50]) if legs else "all have settled"
            raise SpecError("leg_volatilities", f"the book has no live leg {name[:60]!r}; {hint}")
    shared = state["repriced"] | {leaders[name]: ratio for name, ratio in given.items()}
    for row, (name, leader) in enumerate(leaders.items()):
        skews[row, -1] = given.get(name, shared.get(leader, skews[row, -1]))
    return skews


def _basis(terms: Terms, state: State, inputs: dict[str, Any], clock: float) -> float:
    """An expired future's price has stopped, so its basis undoes the spot's moves."""
    expiry = state["expiry"] or ""
    if state["started"] and terms.expired(state["expiry"], terms.clock(state["time"])):
        return state["price"] / terms.hedge.multiplier / inputs["spot"]
    outlived = any(leg["expiry"] > expiry for leg in state["legs"])
    if "future_price" not in inputs or (outlived and expiry in inputs.get("settlements", ())):
        if terms.expired(state["expiry"], clock):
            return settlement_price(terms, state, inputs, expiry) / inputs["spot"]
        return state["basis"]
    if not expiry:
        raise SpecError("future_price", "this desk hedges with the underlying, not a future")
    fair = inputs["spot"] * terms.carry(state["expiry"], clock)
    return near("future_price", inputs["future_price"], fair, "its cost-of-carry price") / fair


def _settlement(
    terms: Terms,
    state: State,
    alive: np.ndarray,
    inputs: dict[str, Any],
    spots: np.ndarray,
    clock: float,
) -> np.ndarray | None:
    due = {row: state["legs"][row]["expiry"] for row in np.flatnonzero(~alive)}
    for day, price in inputs.get("settlements", {}).items():
        if day not in (*due.values(), *expiring_futures(terms, state, clock)):
            raise SpecError("settlements", f"no leg or future of {day} settles at this time")
        near("settlements", price, inputs["spot"], "today's spot", factor=2)
    if not due:
        return None
    prices = np.tile(spots, (len(alive), 1))
    for row, day in due.items():
        prices[row, 1:] = settlement_price(terms, state, inputs, day)
    return prices
