"""Rolling the hedge into a later future, and settling what was left in the one that expired."""

import datetime as dt
from typing import Any, NamedTuple

from tailhedge.desk.accounts import account_of, booked, traded
from tailhedge.desk.inputs import near, tidy
from tailhedge.desk.policy import Validated
from tailhedge.desk.state import Change, Front, State
from tailhedge.desk.terms import Terms
from tailhedge.desk.today import settlement_price
from tailhedge.errors import InputError, SpecError
from tailhedge.ledger import Account


class Expiry(NamedTuple):
    """What the front future's expiry did to the accounts since the last decision."""

    state: State
    gain: float = 0.0
    """In today's money."""
    settled: float = 0.0
    """The contracts that were held to the end."""


def roll(terms: Terms, live: Validated, state: State, inputs: dict[str, Any]) -> Change:
    """A roll is booked at the last decision's prices, and the next decision may correct it."""
    old, new, clock = state["expiry"], inputs["expiry"], terms.clock(state["time"])
    if old is None:
        raise InputError("this desk hedges with the underlying, so there is no future to roll")
    if new <= old:
        raise SpecError("expiry", f"should be after the present future's, {old}; got {new}")
    terms.calendar.check_expiry(
        dt.date.fromisoformat(new), dt.datetime.fromisoformat(state["time"])
    )
    if not state["started"]:
        return {**state, "expiry": new}, {"expiry": new, "position": 0, "spread": None}
    multiplier, position = terms.hedge.multiplier, inputs.get("position", state["expected"])
    basis = state["basis"]
    if terms.expired(old, clock):  # What was held has settled.
        basis, position = 1.0, inputs.get("position", 0)
    fair, last = state["spot"] * terms.carry(new, clock), state["price"] / multiplier
    price = last + inputs["spread"] if "spread" in inputs else fair * basis
    near("spread", price, fair, "the new future's cost-of-carry price")
    rolled: State = {**state, "expiry": new, "price": price * multiplier, "basis": price / fair}
    after = booked(rolled, _moved(terms, state, rolled, position))
    after["expected"], after["front"] = position, state["front"] or front_of(terms, state, inputs)
    return after, {"expiry": new, "position": position, "spread": price - last}


def front_of(terms: Terms, state: State, inputs: dict[str, Any]) -> Front | None:
    """Describe the future that a roll leaves, unless a decision has already settled it."""
    expiry = state["expiry"]
    if not expiry or not state["started"] or terms.expired(expiry, terms.clock(state["time"])):
        return None
    return Front(
        expiry=expiry,
        price=state["price"],
        reported=state["position"],
        held=state["expected"],
        rolled=inputs.get("position"),
    )


def through_expiry(
    terms: Terms, state: State, inputs: dict[str, Any], position: float, clock: float
) -> Expiry:
    """Settle the future that was rolled from, if it has expired since the last decision.

    A roll says nothing of when it was dealt, and `position` shows what came of it. What was not
    rolled was held to the settlement, and any other change with no fill is dated there too.
    """
    front = state["front"]
    if front is None or not terms.expired(front["expiry"], clock):
        return Expiry(state)
    held, stated = front["held"], front["rolled"]
    assumed = held if stated is None else stated
    unfilled = tidy(position - state["position"] + assumed)
    if unfilled and unfilled == front["reported"] and stated in (None, unfilled):
        return Expiry(state)  # The last order was not followed, and all that was held was rolled.
    rolled = assumed if unfilled else stated or 0
    left = tidy(held - rolled) if held and 0 <= rolled / held < 1 else 0

    old: State = {**state, "expiry": front["expiry"], "price": front["price"]}
    old["position"] = front["reported"]
    cost = _moved(terms, old, state, rolled, left).costs - _moved(terms, old, state, assumed).costs
    settlement = settlement_price(terms, state, inputs, front["expiry"]) * terms.hedge.multiplier
    carry = terms.carry(state["expiry"], terms.calendar.close(front["expiry"]))
    gain = left * (settlement - front["price"])
    # The decision accrues the whole position from the last price, so this takes back the excess.
    gain -= (unfilled - rolled) * (settlement * carry * state["basis"] - state["price"])
    after: State = {
        **state,
        "position": tidy(state["position"] - assumed + rolled),
        "expected": tidy(state["expected"] - assumed + rolled),
        "hedge_pnl": state["hedge_pnl"] + gain * terms.discount(clock) - cost.item(0),
        "costs": state["costs"] + cost.item(0),
    }
    return Expiry(after, gain, left)


def _moved(terms: Terms, old: State, new: State, rolled: float, left: float = 0.0) -> Account:
    """Trade to what was held in the old future, then close `rolled` there and open it anew."""
    account = traded(terms, old, account_of(old), rolled + left - old["position"])
    return traded(terms, new, traded(terms, old, account, -rolled), rolled)
