"""What each kind of journal entry does to the state. The desk and its replay both call these."""

import datetime as dt
from typing import Any

from tailhedge.costs import Costs
from tailhedge.desk.accounts import account_of, traded
from tailhedge.desk.decision import decide
from tailhedge.desk.inputs import near, skew, tidy
from tailhedge.desk.policy import Validated
from tailhedge.desk.state import CONTRACT, MAX_LEGS, PARTS, Change, Leg, State, counted
from tailhedge.desk.terms import Terms
from tailhedge.errors import InputError, SpecError
from tailhedge.ledger import Account
from tailhedge.limits import Watch
from tailhedge.spec.part import under

Inputs = dict[str, Any]


def opening(terms: Terms, spec: dict[str, Any], inputs: Inputs) -> State:
    """`inputs` has the time, the market's spot and volatility, and the documents' hashes."""
    calendar, moment = terms.calendar, dt.datetime.fromisoformat(inputs["time"])
    if expiry := spec["hedges"][0].get("expiry"):
        with under("hedges.0"):
            calendar.check_expiry(dt.date.fromisoformat(expiry), moment)
    zeros = "strike life price book_delta delta gamma position trade expected cash hedge_pnl costs"
    empty: Any = {
        **{
            key: inputs[key] for key in ("spec", "calendar", "policy", "time", "spot", "volatility")
        },
        **dict.fromkeys([*zeros.split(), "explained_costs", "pnl", "loss_start", "day_start"], 0.0),
        **{key: [] for key in ("legs", "names", "stopped", "errors")},
        "arrivals": {},
        "revision": 0,
        "expiry": expiry,
        "basis": 1.0,
        "day": calendar.day(moment),
        "started": False,
        "day_pnl": dict.fromkeys(PARTS, 0.0),
        "days_outside": {"spot": 0, "volatility": 0, "leg_volatility": 0},
        "counts": {},
    }
    return _with_legs(terms, empty, spec["book"], "book")


def add(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
    after = _with_legs(terms, state, inputs["legs"], "legs")
    if inputs.get("matched"):  # The first release marked every new leg apart, and replays so.
        after["legs"] = _matched(after["legs"], inputs["legs"])
    names = after["names"][len(state["names"]) :]
    if state["started"]:
        prices = {name: leg.get("price") for name, leg in zip(names, inputs["legs"], strict=True)}
        after["arrivals"] = state["arrivals"] | prices
    return {**after, "revision": state["revision"] + 1}, {"added": names}


def fill(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
    """What a fill's price loses on the last decision's counts as a cost."""
    if not state["started"]:
        raise InputError("there is no decision to fill yet; the first takes any position as given")
    quantity, multiplier = inputs["quantity"], terms.hedge.multiplier
    marked = state["price"] / multiplier
    near("price", inputs["price"], marked, "the last decision's", factor=2)
    slippage = quantity * multiplier * (inputs["price"] - marked)
    fees = inputs.get("fees")
    account = traded(terms, state, account_of(state), quantity, None if fees is None else Costs())
    after = _booked(
        state, account, (slippage + (fees or 0)) * terms.discount(terms.clock(state["time"]))
    )
    after["expected"] = after["position"]
    return after, {"position": after["position"], "slippage": slippage + 0.0}


def roll(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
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
    account = traded(terms, state, account_of(state), position - state["position"])
    account = traded(terms, state, account, -position)
    rolled: State = {**state, "expiry": new, "price": price * multiplier, "basis": price / fair}
    after = _booked(rolled, traded(terms, rolled, account, position))
    after["expected"] = position
    return after, {"expiry": new, "position": position, "spread": price - last}


def resume(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
    """A limit that is still reached starts again from today's P&L, or it would stop at once."""
    watch = Watch(True, state["loss_start"], state["day_start"])
    reached = terms.limits.reached(watch, state["pnl"])
    after: State = {
        **state,
        "stopped": [],
        "loss_start": state["pnl"] if "stop_loss" in reached else state["loss_start"],
        "day_start": state["pnl"] if "daily_loss" in reached else state["day_start"],
    }
    return after, {"lifted": state["stopped"], "restarted": reached}


def refit(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
    counts = counted(state["counts"], *(f"refit.{name}" for name in inputs["triggers"]))
    if not inputs["validation"]["passed"]:
        return {**state, "counts": counts}, {"replaced": False, "policy": state["policy"]}
    after: State = {
        **state,
        "policy": inputs["candidate"],
        "days_outside": dict.fromkeys(state["days_outside"], 0),
        "errors": [],
        "counts": counts,
    }
    return after, {"replaced": True, "policy": after["policy"]}


EVENTS = {
    "decision": decide,
    "add": add,
    "fill": fill,
    "roll": roll,
    "resume": resume,
    "refit": refit,
}


def _with_legs(terms: Terms, state: State, tables: list[Inputs], key: str) -> State:
    names, legs = list(state["names"]), list(state["legs"])
    moment, market = dt.datetime.fromisoformat(state["time"]), state["volatility"]
    if not tables or len(legs) + len(tables) > MAX_LEGS:
        raise SpecError(key, f"give at least one leg; a desk holds up to {MAX_LEGS:,}")
    for index, table in enumerate(tables):
        name = table.get("name", str(len(names)))
        with under(f"{key}.{index}"):
            terms.calendar.check_expiry(dt.date.fromisoformat(table["expiry"]), moment)
            if name in names:
                raise SpecError("name", f"another leg is named {name!r}; give each its own")
            ratio = skew("volatility", table.get("volatility", market), market)
        terms_of_leg = {k: table[k] for k in (*CONTRACT, "quantity", "multiplier")}
        legs.append(Leg(name=name, **terms_of_leg, skew=ratio))  # type: ignore[typeddict-item]
        names.append(name)
    life = terms.calendar.close(max(leg["expiry"] for leg in legs)) - terms.clock(state["time"])
    return {**state, "legs": legs, "names": names, "strike": legs[0]["strike"], "life": life}


def _matched(legs: list[Leg], tables: list[Inputs]) -> list[Leg]:
    """The last legs are from `tables`. At two volatilities, a closed position would have greeks."""
    first: dict[tuple[Any, ...], Leg] = {}
    matched, open_to_it = [], [False] * (len(legs) - len(tables))
    open_to_it += ["volatility" not in table for table in tables]
    for leg, may_follow in zip(legs, open_to_it, strict=True):
        leader = first.setdefault(tuple(leg[key] for key in CONTRACT), leg)
        if may_follow and leader is not leg:
            leg = {**leg, "skew": leader["skew"], "follows": leader["name"]}
        matched.append(leg)
    return matched


def _booked(state: State, account: Account, further_cost: float = 0.0) -> State:
    return {
        **state,
        "position": tidy(account.position.item(0)),
        "hedge_pnl": account.pnl.item(0) - further_cost,
        "costs": account.costs.item(0) + further_cost,
    }
