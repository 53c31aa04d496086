"""One decision: mark today's quotes, take the engine's step once, and say what it did."""

import datetime as dt
import math
from typing import Any, NamedTuple

import numpy as np

from tailhedge.costs import Costs
from tailhedge.desk import attribution, words
from tailhedge.desk.accounts import account_of, traded
from tailhedge.desk.inputs import tidy
from tailhedge.desk.policy import Validated
from tailhedge.desk.rolls import through_expiry
from tailhedge.desk.state import Change, State, counted
from tailhedge.desk.terms import Terms
from tailhedge.desk.today import expiring_futures, mark, own
from tailhedge.errors import SpecError
from tailhedge.hedging import rollout
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies import Delta
from tailhedge.ledger import Account
from tailhedge.limits import Watch


class _Answer(NamedTuple):
    """What the step did on today's own path."""

    view: View
    proposal: float | None
    """The policy's, if it made a finite one."""
    band: list[float]
    doubts: list[str]
    """The causes of a fall-back."""
    proposed: float
    whole: float
    """`proposed` in whole lots; next, within `max_position`; and last, within `max_trade`."""
    held: float
    target: float


@np.errstate(all="ignore")  # What is not finite is dealt with where it comes out.
def decide(terms: Terms, live: Validated, state: State, inputs: dict[str, Any]) -> Change:
    """`SpecError` if the inputs, though each is sound, do not fit the desk as it stands."""
    moment = dt.datetime.fromisoformat(inputs["time"])
    clock, day = terms.calendar.clock(moment), terms.calendar.day(moment)
    _check_time(terms, state, moment, day)
    unhedged = _awaits_roll(terms, state, inputs, clock, day)
    position, new_day = inputs["position"], day != state["day"] or not state["started"]
    day_start = state["pnl"] if new_day else state["day_start"]
    watch = Watch(bool(state["stopped"]), state["loss_start"], day_start)
    today, carried = mark(terms, state, inputs, clock), _carried(terms, state, position, clock)
    state, expiry_gain, settled = through_expiry(terms, state, inputs, carried, clock)
    account = _reconciled(terms, state, carried)
    if carried != position:
        account = account.accrue(today.marks.gains).trade_to(position, 0.0, Costs())
    legs = today.surviving(state["legs"])
    objections = live.objections(state["revision"], legs, inputs["volatility"])
    answer = _step(terms, live, objections, account, watch, today.marks)
    if unhedged:  # There is no future to trade until the roll.
        answer = answer._replace(whole=position, held=position, target=position)

    view, costs = answer.view, own(account.costs)
    pnl, greeks = own(view.pnl / view.growth), attribution.greeks(terms, today)
    if not math.isfinite(pnl + answer.target + sum(greeks.values())):
        raise SpecError("spot", "the book has no finite value at these quotes; check them")
    parts = attribution.split(state, view, carried, costs, today.new_trades, expiry_gain)
    if not new_day:
        parts = {name: amount + state["day_pnl"][name] for name, amount in parts.items()}
    stops = [key for key in terms.limits.reached(watch, pnl) if key not in state["stopped"]]
    cuts = {"max_position": answer.held != answer.whole, "max_trade": answer.target != answer.held}
    causes = [*stops, *(x for x in answer.doubts if x != "stopped"), *filter(cuts.get, cuts)]
    outputs: dict[str, Any] = {
        "proposed": answer.proposed,
        "target": answer.target,
        "trade": tidy(answer.target - position),
        "source": "fallback" if answer.doubts else "learned",
        "causes": [*state["stopped"], *causes],
        "delta": own(view.delta),
        "band": answer.band,
        "policy_proposal": answer.proposal,
        "price": own(view.prices) / terms.hedge.multiplier,
        "greeks": greeks,
        "pnl": {"total": pnl, "day": sum(parts.values()), **parts},
        "settled": today.settled(state["legs"]),
        "policy": state["policy"],
        "future_expired": terms.expired(state["expiry"], clock),
    }
    sessions = clock - terms.clock(state["time"]) if new_day else None
    with_vega = live.validation["volatility_moved"]
    after: State = {
        **state,
        "legs": legs,
        "arrivals": {},
        "repriced": {},
        "front": None,
        "basis": today.basis,
        "time": inputs["time"],
        "day": day,
        "spot": inputs["spot"],
        "volatility": inputs["volatility"],
        "started": True,
        "price": own(view.prices),
        "book_delta": greeks["delta"],
        "delta": own(view.delta),
        "gamma": own(view.gamma),
        "position": position,
        "trade": outputs["trade"],
        "expected": 0 if unhedged else answer.target,
        "cash": today.cash,
        "hedge_pnl": own(view.pnl - view.book_pnl),
        "costs": costs,
        "explained_costs": costs,
        "pnl": pnl,
        "day_pnl": parts,
        "stopped": [*state["stopped"], *stops],
        "day_start": day_start,
        "days_outside": {
            name: max(days + new_day, 1) if name in answer.doubts else 0
            for name, days in state["days_outside"].items()
        },
        "errors": attribution.recent_errors(terms, state, outputs, sessions, with_vega),
        "counts": counted(state["counts"], "decisions", outputs["source"], *causes),
    }
    stages, losses = (answer.whole, answer.held), terms.limits.losses(watch, pnl)
    return after, outputs | {
        "reasons": words.reasons(live, legs, inputs, outputs, stages, losses),
        "notes": words.notes(terms, state, inputs, outputs, clock, day, settled),
    }


def _step(
    terms: Terms,
    live: Validated,
    objections: list[str],
    account: Account,
    watch: Watch,
    marks: Marks,
) -> _Answer:
    frictions = terms.frictions(live.envelope)
    policy = Delta() if objections else live.network
    after, turn = rollout.step(policy, frictions, rollout.State(account, None, watch), marks)
    view = turn.view
    # Under a fixed fee, an order stands only if the trade is worth it.
    proposal, proposed = (x.outcome(view.position, x.position) for x in (turn.proposal, turn.order))
    doubts = [*objections, *(cause for cause, holds in turn.doubts.items() if own(holds))]
    centre, width = (view.delta, 0) if doubts else live.network.band(view)
    whole, held, _ = terms.limits.stages(proposed, view.position, frictions.lot)
    return _Answer(
        view,
        None if objections or not math.isfinite(own(proposal)) else own(proposal),
        [own(centre - width), own(centre + width)],
        doubts,
        own(proposed),
        *(tidy(own(stage)) for stage in (whole, held, after.account.position)),
    )


def _check_time(terms: Terms, state: State, moment: dt.datetime, day: str) -> None:
    calendar, shown = terms.calendar, moment.isoformat()
    if state["started"] and moment < dt.datetime.fromisoformat(state["time"]):
        raise SpecError(
            "time",
            f"{shown} is before the last decision, at {state['time']}; if that one was a mistake, "
            "`desk void` takes it back",
        )
    if day < state["day"]:
        raise SpecError("time", f"{shown} is before the desk was opened, on {state['day']}")
    if day > calendar.days[-1]:
        raise SpecError("time", f"{shown} is long after the book's last expiry; check the date")


def _awaits_roll(
    terms: Terms, state: State, inputs: dict[str, Any], clock: float, day: str
) -> bool:
    """Say whether the future has expired before the book. One decision may then settle it."""
    expiry, last = state["expiry"], max((leg["expiry"] for leg in state["legs"]), default="")
    if not terms.expired(expiry, clock) or clock >= terms.calendar.close(last):
        return False
    priced = day == expiry or expiry in inputs.get("settlements", ())
    if not priced or expiry not in expiring_futures(terms, state, clock):
        raise SpecError(
            "time", f"the future expired on {expiry} and the book has not; `desk roll` it first"
        )
    return True


def _carried(terms: Terms, state: State, position: float, clock: float) -> float:
    """Held since the last decision. A future that has expired and gone was held to the end."""
    gone = state["started"] and not position and terms.expired(state["expiry"], clock)
    return state["expected"] if gone else position


def _reconciled(terms: Terms, state: State, position: float) -> Account:
    """Any change in the position that no fill explains is taken at the last decision's price."""
    if not state["started"]:
        return account_of({**state, "position": position})
    return traded(terms, state, account_of(state), position - state["position"])
