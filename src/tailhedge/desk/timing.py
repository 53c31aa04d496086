"""Where a trade belongs among the decisions and rolls that are already in the journal."""

import datetime as dt
import itertools
from typing import Any

from tailhedge.desk.journal import Entry, Transaction
from tailhedge.desk.plausibility import Doubts
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.errors import InputError, SpecError

_CLEAR_MOVE = 1e-3
"""A fill's price tells between two others only if it is this share away from one of them."""


def state_at(terms: Terms, journal: Transaction, time: str | None) -> State:
    """Give the state as of the last decision that is not after a time, or as of the opening."""
    if time is None:
        return journal.state()
    state = _back_to(journal, time)[-1].state
    if terms.calendar.day(dt.datetime.fromisoformat(time)) < state["day"]:
        raise SpecError("time", f"{time} is before the desk was opened, on {state['day']}")
    return state


def placed(
    terms: Terms, journal: Transaction, state: State, fill: dict[str, Any]
) -> tuple[dict[str, int], State]:
    """Give the entry that a fill came `before`, if it is late, and the state it was dealt in."""
    if not state["started"]:
        raise InputError("there is no decision to fill yet; the first takes any position as given")
    time, recent = fill.get("time"), journal.since_decision()
    if time:
        recent = _back_to(journal, time)
        if recent[-1].kind == "open":
            raise SpecError(
                "time", f"{time} is before the first decision, which took its position as given"
            )
    # A date alone means the close, which may be the decision's own time and so tell nothing.
    if time in (None, recent[-1].inputs["time"]) and _fills_an_earlier_order(
        terms, journal, recent, fill
    ):
        recent = [*recent, *journal.since_decision(recent[-1].id)]
    place, dealt_in = {}, recent[0].state
    for before, entry in itertools.pairwise(reversed(recent)):
        if entry.kind == "decision" or (
            entry.kind == "roll" and _in_the_old_future(terms, recent, before, entry, fill)
        ):
            place, dealt_in = {"before": entry.id}, before.state
            break
    if fill.get("expiry", dealt_in["expiry"]) != dealt_in["expiry"]:
        hedge = f"the future of {dealt_in['expiry']}" if dealt_in["expiry"] else "the underlying"
        raise SpecError("expiry", f"the hedge was then {hedge}; check the fill's --time too")
    if time and _after_expiry(terms, dealt_in, time):
        raise SpecError(
            "time",
            f"the future of {dealt_in['expiry']} had expired by {time}; for a trade in a later "
            "one, `desk roll` first",
        )
    if time and terms.calendar.day(dt.datetime.fromisoformat(time)) > terms.calendar.days[-1]:
        raise SpecError("time", f"{time} is long after the book's last expiry; check the date")
    return place, dealt_in


def ahead_of_its_order(terms: Terms, journal: Transaction, fill: dict[str, Any]) -> Doubts:
    """Doubt a late fill that is no part of the position which the next decision was told."""
    if "time" not in fill or "before" not in fill:
        return
    later = list(itertools.takewhile(lambda x: x.id >= fill["before"], journal.standing()))
    entry, before = later[-1], next(journal.standing(fill["before"]))
    if (
        entry.kind == "decision"
        and not _unexplained(later, before, entry)
        and part_of(fill["quantity"], entry.outputs["trade"])
        and _dealt_nearer(terms, fill, entry.state, before.state)
    ):
        problem = (
            f"{fill['time']} is before decision {entry.id}, at {entry.inputs['time']}, yet this "
            "fill is not in that decision's position and looks like its order; give a later time"
        )
        yield "time", problem


def part_of(quantity: float, trade: float) -> bool:
    return quantity * trade > 0 and abs(quantity) <= abs(trade) + 1e-9


def _back_to(journal: Transaction, time: str) -> list[Entry]:
    """List what stands, newest first, as far as a decision that is not after a time."""
    found, moment = [], dt.datetime.fromisoformat(time)
    for entry in journal.standing():
        found.append(entry)
        if entry.kind == "decision" and dt.datetime.fromisoformat(entry.inputs["time"]) <= moment:
            break
    return found


def _fills_an_earlier_order(
    terms: Terms, journal: Transaction, recent: list[Entry], fill: dict[str, Any]
) -> bool:
    """A fill with no time is late if it is the trade that the last decision had to assume."""
    last, quantity = recent[-1], fill["quantity"]
    before = next(journal.standing(last.id))
    assumed = _unexplained(recent, before, last)
    if not before.state["started"] or not part_of(quantity, assumed):
        return False
    order = last.outputs["target"] - recent[0].state["position"]
    if part_of(assumed, quantity) and not part_of(quantity, order):
        return True
    if _dealt_nearer(terms, fill, before.state, last.state):
        raise SpecError(
            "time",
            f"decision {last.id} assumed a trade of {assumed:,.12g}, and this fill's price is "
            "nearer that of the decision before; give its --time of day, or it may count twice",
        )
    return False


def _in_the_old_future(
    terms: Terms, recent: list[Entry], before: Entry, roll: Entry, fill: dict[str, Any]
) -> bool:
    """A roll has no time, so unless the fill names its future, its size and price must tell."""
    old, quantity = before.state, fill["quantity"]
    if "expiry" in fill:
        return fill["expiry"] == old["expiry"]
    settled = terms.expired(old["expiry"], terms.clock(old["time"]))
    if settled or ("time" in fill and _after_expiry(terms, old, fill["time"])):
        return False
    rolled_first = roll.inputs.get("position") == old["position"] != 0
    ordered = part_of(quantity, old["expected"] - old["position"]) and not rolled_first
    if part_of(quantity, _unexplained(recent, before, roll)) or (ordered and "time" in fill):
        return not _dealt_nearer(terms, fill, roll.state, old)
    return "time" in fill and _dealt_nearer(terms, fill, old, roll.state)


def _unexplained(recent: list[Entry], before: Entry, entry: Entry) -> float:
    """Give the part of an entry's change in position for which there is still no fill."""
    late = sum(x.inputs["quantity"] for x in recent if x.inputs.get("before") == entry.id)
    return entry.state["position"] - before.state["position"] - late


def _after_expiry(terms: Terms, state: State, time: str) -> bool:
    session = terms.calendar.session(state["expiry"] or "")
    closes = terms.calendar.closes
    return session is not None and dt.datetime.fromisoformat(time).timestamp() > closes[session]


def _dealt_nearer(terms: Terms, fill: dict[str, Any], one: State, other: State) -> bool:
    """Say whether a fill's price is clearly nearer the hedge's in one state than in another."""
    near, far = (abs(fill["price"] * terms.hedge.multiplier / x["price"] - 1) for x in (one, other))
    return far > max(2 * near, _CLEAR_MOVE)
