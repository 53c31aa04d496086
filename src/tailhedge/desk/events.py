"""What each kind of journal entry does to the state. The desk and its replay both call these."""

import datetime as dt
from typing import Any

from tailhedge.costs import Costs
from tailhedge.desk.accounts import account_of, booked, traded
from tailhedge.desk.decision import decide
from tailhedge.desk.inputs import near, skew
from tailhedge.desk.policy import Validated
from tailhedge.desk.premiums import Quotes, dealt_volatility
from tailhedge.desk.rolls import roll
from tailhedge.desk.state import CONTRACT, MAX_LEGS, PARTS, Change, Leg, State, counted
from tailhedge.desk.terms import Terms
from tailhedge.errors import InputError, SpecError
from tailhedge.limits import Watch
from tailhedge.spec.part import under

Inputs = dict[str, Any]


def opening(terms: Terms, spec: dict[str, Any], inputs: Inputs) -> State:
    """`inputs` has the time, the market's spot and volatility, and the documents' hashes."""
    calendar, moment = terms.calendar, dt.datetime.fromisoformat(inputs["time"])
    if expiry := spec["hedges"][0].get("expiry"):
        with under("hedges.0"):
            calendar.check_expiry(dt.date.fromisoformat(expiry), moment)
    zeros = "strike life price book_delta delta gamma trade cash hedge_pnl costs"
    empty: Any = {
        **{
            key: inputs[key] for key in ("spec", "calendar", "policy", "time", "spot", "volatility")
        },
        **dict.fromkeys([*zeros.split(), "explained_costs", "pnl", "loss_start", "day_start"], 0.0),
        **{key: [] for key in ("legs", "names", "stopped", "errors")},
        **dict.fromkeys(("position", "expected"), inputs.get("position", 0.0)),
        "underlying": spec.get("underlying"),
        "arrivals": {},
        "repriced": {},
        "front": None,
        "revision": 0,
        "expiry": expiry,
        "basis": 1.0,
        "day": calendar.day(moment),
        "started": False,
        "day_pnl": dict.fromkeys(PARTS, 0.0),
        "days_outside": {"spot": 0, "volatility": 0, "leg_volatility": 0},
        "counts": {},
    }
    return _with_legs(terms, empty, spec["book"], "book", empty)


def add(terms: Terms, live: Validated, state: State, inputs: Inputs) -> Change:
    """`quotes` is the market that the trades were dealt in. Entries of format 1 have none."""
    tables, quotes = inputs["legs"], inputs.get("quotes", state)
    after = _with_legs(terms, state, tables, "legs", quotes)
    if inputs.get("matched"):  # The first release marked every new leg apart, and replays so.
        after["legs"] = _matched(after["legs"], tables)
    if "quotes" in inputs:
        after = _priced(terms, after, tables, quotes)
    new = after["legs"][-len(tables) :]
    names = [leg["name"] for leg in new]
    if state["started"]:
        prices = {name: leg.get("price") for name, leg in zip(names, tables, strict=True)}
        after["arrivals"] = state["arrivals"] | prices
    skews = (after["repriced"].get(leg.get("follows", leg["name"]), leg["skew"]) for leg in new)
    volatilities = [ratio * quotes["volatility"] for ratio in skews]
    after["revision"] += 1
    return after, {"added": names, "volatilities": volatilities, "spot": quotes["spot"]}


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
    after = booked(
        state, account, (slippage + (fees or 0)) * terms.discount(terms.clock(state["time"]))
    )
    after["expected"] = after["position"]
    return after, {"position": after["position"], "slippage": slippage + 0.0}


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


def _with_legs(terms: Terms, state: State, tables: list[Inputs], key: str, quotes: Quotes) -> State:
    names, legs, underlying = list(state["names"]), list(state["legs"]), state["underlying"]
    moment = max(dt.datetime.fromisoformat(each["time"]) for each in (state, quotes))
    market = quotes["volatility"]
    if not tables or len(legs) + len(tables) > MAX_LEGS:
        raise SpecError(key, f"give at least one leg; a desk holds up to {MAX_LEGS:,}")
    for index, table in enumerate(tables):
        name = table.get("name", str(len(names)))
        with under(f"{key}.{index}"):
            underlying = underlying or table.get("underlying")
            _check_contract(terms, table, underlying)
            terms.calendar.check_expiry(dt.date.fromisoformat(table["expiry"]), moment)
            if name in names:
                raise SpecError("name", f"another leg is named {name!r}; give each its own")
            ratio = skew("volatility", table.get("volatility", market), market)
        terms_of_leg = {k: table[k] for k in (*CONTRACT, "quantity", "multiplier")}
        legs.append(Leg(name=name, **terms_of_leg, skew=ratio))  # type: ignore[typeddict-item]
        names.append(name)
    life = terms.calendar.close(max(leg["expiry"] for leg in legs)) - terms.clock(state["time"])
    book: State = {**state, "legs": legs, "names": names, "underlying": underlying}
    return {**book, "strike": legs[0]["strike"], "life": life}


def _check_contract(terms: Terms, table: Inputs, underlying: str | None) -> None:
    if table.get("underlying", underlying) != underlying:
        raise SpecError(
            "underlying",
            f"this leg is on {table['underlying']!r} and the desk on {underlying!r}; "
            "each underlying needs a desk of its own",
        )
    # Exercise swaps the strike's interest for the dividend, and pays only if that can gain.
    rate, dividend = terms.market.rate, terms.market.dividend
    gained, lost = (dividend, rate) if table["type"] == "call" else (rate, dividend)
    if table.get("exercise") == "american" and not gained <= 0 <= lost:
        raise SpecError(
            "exercise",
            f"a desk marks European options, and this American {table['type']} may be exercised "
            "early; keep it out of this desk's book",
        )


def _priced(terms: Terms, state: State, tables: list[Inputs], quotes: Quotes) -> State:
    """Give the last legs, which are from `tables`, the volatilities that their prices imply."""
    legs, repriced, market = list(state["legs"]), dict(state["repriced"]), quotes["volatility"]
    for index, table in enumerate(tables):
        if "price" not in table:
            continue
        leg = legs[row := index - len(tables)]
        marked = leg["skew"] * market if "follows" in leg else None
        with under(f"legs.{index}"):
            ratio = dealt_volatility(terms, table, quotes, marked) / market
        legs[row] = {**leg, "skew": ratio}
        repriced[leg.get("follows", leg["name"])] = ratio
    return {**state, "legs": legs, "repriced": repriced}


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
