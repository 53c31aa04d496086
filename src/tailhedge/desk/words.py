"""A decision's reasons and notes, in words. Replay compares its `causes`, not these."""

from typing import Any

from tailhedge.desk.policy import Validated
from tailhedge.desk.state import Leg, State
from tailhedge.desk.terms import Terms
from tailhedge.desk.today import settlement_price

_ROLL_NOTICE, _LONG_GAP = 5, 5
"""In sessions."""
_FALLBACKS = {
    "book_changed": "the policy was trained for another book; plain delta until `desk refit`",
    "not_valid": "no policy has validated as well as plain delta, so this is plain delta",
    "not_finite": "the policy's proposal is not finite, so this is plain delta",
}


def reasons(
    live: Validated,
    legs: list[Leg],
    inputs: dict[str, Any],
    outputs: dict[str, Any],
    stages: tuple[float, float],
    losses: dict[str, tuple[float, float]],
) -> list[str]:
    """One for each cause. `stages` is the position in whole lots, then within `max_position`."""
    whole, held = stages

    def explain(cause: str) -> str:
        if cause in losses:
            loss, limit = losses[cause]
            fact = (
                f"a loss of {loss:,.2f} has reached" if loss >= limit else "an earlier loss reached"
            )
            return f"{fact} the limit of {limit:,.12g}; plain delta until `desk resume`"
        if cause in live.envelope._fields:
            low, high = getattr(live.envelope, cause)
            return (
                f"{inputs[cause]:g} is outside the trained range, {low:.6g} to {high:.6g}, "
                "so this is plain delta"
            )
        if cause == "leg_volatility":
            name = live.strays(legs, inputs["volatility"])[0]
            return f"that of leg {name!r} is outside its trained range, so this is plain delta"
        if cause == "max_position":
            return f"the position is cut from {whole:,.12g} to {held:,.12g}"
        if cause == "max_trade":
            wanted = held - inputs["position"]
            return f"the trade is cut from {wanted:,.12g} to {outputs['trade']:,.12g}"
        return _FALLBACKS[cause]

    return [f"{cause}: {explain(cause)}" for cause in outputs["causes"]]


def notes(
    terms: Terms,
    state: State,
    inputs: dict[str, Any],
    outputs: dict[str, Any],
    clock: float,
    day: str,
    left: float,
) -> list[str]:
    """What a person should know that did not change the answer.

    `state` is the one before, and `left` the contracts that a roll left to expire.
    """
    calendar, found = terms.calendar, []
    if calendar.session(day) is None:
        found.append(f"{calendar.name} is closed on {day}, so the clock stands at the last close.")
    if (gap := clock - terms.clock(state["time"])) > _LONG_GAP:
        found.append(
            f"{gap:,.0f} sessions have passed since {state['day']}. If this time is mistyped, "
            "`desk void` takes the decision back."
        )
    gone = terms.expired(state["expiry"], clock) and not inputs["position"]
    front = state["front"] and state["front"]["expiry"]
    rolled_off = front if terms.expired(front, clock) else None
    if abs(inputs["position"] - state["expected"]) > 1e-9 and not gone:
        differs = f"The position is {inputs['position']:,.12g} where {state['expected']:,.12g} was"
        price = "the old future's settlement" if rolled_off else "the last decision's price"
        if state["started"]:
            found.append(f"{differs} expected. Any change with no fill is taken at {price}.")
        elif state["expected"]:
            found.append(f"{differs} held in the book file.")
    if rolled_off and left:
        given = rolled_off in inputs.get("settlements", ())
        found.append(
            f"{left:,.12g} contracts of the future of {rolled_off} were not rolled, and settled at "
            f"{settlement_price(terms, state, inputs, rolled_off):,.12g}"
            + ("." if given else ", a spot, as no settlement price was given.")
        )
    settled = {leg["expiry"] for leg in state["legs"] if leg["name"] in outputs["settled"]}
    for expiry in sorted(settled - set(inputs.get("settlements", ()))):
        price = settlement_price(terms, state, inputs, expiry)
        found.append(
            f"The legs of {expiry} settled at a spot of {price:,.12g}, as no settlement price "
            "was given."
        )
    if expiry := state["expiry"] or "":
        sessions = calendar.close(expiry) - clock
        outlived = any(leg["expiry"] > expiry for leg in state["legs"])
        if sessions <= 0 and inputs["position"]:
            found.append(f"The future expired on {expiry}: what is held settles with no trade.")
        if sessions <= 0 and outlived and len(outputs["settled"]) < len(state["legs"]):
            found.append("The book is unhedged: `desk roll`, then decide again at a later time.")
        elif 0 < sessions <= _ROLL_NOTICE and outlived:
            found.append(f"The future expires on {expiry}, before the book does; `desk roll` it.")
    return found
