"""What the desk's commands print for people. Each view takes what `--json` would print."""

from typing import Any

from tailhedge.cli.terminal import print_table
from tailhedge.figures import money_format, percent, rounded

Result = dict[str, Any]

_LOGGED = (
    *("entry", "trade_id", "time", "quantity", "price", "before", "expiry", "added"),
    *("triggers", "replaced", "confirmed", "reason"),
)
_TRIGGERS = {
    "spot": "spot: days outside its range",
    "volatility": "volatility: days outside its range",
    "leg_volatility": "leg_volatility: days outside its range",
    "hedging_error": "hedging_error: ratio, on {days} of {days_needed} days",
    "book_changed": "book_changed: additions",
    "not_valid": "not_valid: no validated policy",
}


def decision(result: Result) -> None:
    """In plain lines: a table's library would take longer to import than deciding does."""
    trade, (low, high) = result["trade"], result["band"]
    action = f"{'BUY' if trade > 0 else 'SELL'} {_units(abs(trade))}" if trade else "NO TRADE"
    record = f"decision {result['id']}" + ", a repeat" * result["repeat"]
    record = "dry run, not recorded" if result["id"] is None else record
    if result["future_expired"]:
        print("NO TRADE: the future has expired")
    else:
        print(f"{action}: from {_units(result['position'])} to {_units(result['target'])}")
    print(f"  {result['source']}; {record}; {result['time']}; hedge at {result['price']:,.6g}")
    print(
        f"  proposed {result['proposed']:z,.2f}; plain delta {result['delta']:z,.2f}; "
        f"band {low:z,.2f} to {high:z,.2f}"
    )
    for reason in result["reasons"]:
        print(f"  ! {reason}")
    pnl, greeks = dict(result["pnl"]), result["greeks"]
    money = money_format(min(max(map(abs, pnl.values())) or 100, abs(greeks["vega"]) or 100))
    total, day = pnl.pop("total"), pnl.pop("day")
    parts = (f"{k.replace('_', ' ')} {money(x)}" for k, x in pnl.items() if x or k != "new_trades")
    print(
        f"Book: value {money(greeks['value'])}; delta {rounded(greeks['delta'], 5)}; "
        f"gamma {rounded(greeks['gamma'], 4)}; vega {money(greeks['vega'])} a point; "
        f"theta {money(greeks['theta'])} a session"
    )
    print(f"P&L: {money(total)} in all; {money(day)} today ({', '.join(parts)})")
    for name, paid in result["settled"].items():
        print(f"Leg {_text(name)} has settled for {money(paid)}.")
    for note in result["notes"]:
        print(f"Note: {note}")


def opened(result: Result) -> None:
    print(f"Opened at {result['time']} on {result['calendar']}.")
    _book(result)
    if result["position"]:
        print(f"The hedge held is {_units(result['position'])}, as the book file has it.")
    _policy(result)


def status(result: Result) -> None:
    state = "Running"
    if result["stopped"]:
        state = f"STOPPED by {' and '.join(result['stopped_by'])}: plain delta until `desk resume`"
    print(f"{state}. As of {result['time']}: position {_units(result['position'])}, ", end="")
    print(f"P&L {result['pnl']:z,.2f}.")
    print(
        "Decisions: {decisions:,}; fall-backs: {fallbacks:,}; refusals: {refusals:,}; "
        "voided entries: {voided:,}.".format(**result)
    )
    _book(result)
    limits = [
        [
            name,
            *(_units(round(x[k], 2)) for k in ("value", "limit")),
            _share(x["used"]),
            f"{x['bound']:,}",
        ]
        for name, x in result["limits"].items()
    ]
    if limits:
        print_table("Limits", ["", "now", "limit", "used", "times bound"], limits)
    else:
        print("No limits are set.")
    triggers = [
        [
            _TRIGGERS[name].format(**x),
            rounded(x["value"]),
            rounded(x["limit"]),
            "FIRED" if x["fired"] else "no",
        ]
        + [f"{x[key]:,}" for key in ("fallbacks", "refits")]
        for name, x in result["triggers"].items()
    ]
    print_table(
        "Refit triggers", ["", "now", "fires at", "fired", "fall-backs", "refits"], triggers
    )
    _policy(result)
    if result["refit_due"]:
        print("A refit is due: run `desk refit`.")


def filled(result: Result) -> None:
    if result["repeat"]:
        _repeated(result)
        return
    print(
        f"Recorded as entry {result['id']}. The position is {_units(result['position'])}; "
        f"slippage cost {result['slippage']:z,.2f}."
    )
    if "before" in result:
        print(
            f"It was dealt before entry {result['before']}, and is booked there. The P&L as of the "
            f"last decision changes by {result['pnl_change']:z,.2f}."
        )
        _stopped(result)


def added(result: Result) -> None:
    if result["repeat"]:
        _repeated(result)
        return
    names = ", ".join(map(_text, result["added"]))
    print(f"Added to the book: {names}. Decisions are plain delta until `desk refit`.")
    volatilities = result["volatilities"]
    shown = ", ".join(map(percent, volatilities[:10])) + ", ..." * (len(volatilities) > 10)
    print(
        f"Entry {result['id']}: at a spot of {_units(result['spot'])}, the volatility is {shown}."
    )
    if result["hedge_held"] is not None:
        held = _units(result["hedge_held"])
        print(f"The file holds {held} of the hedge: count it in the next decision's --position.")


def rolled(result: Result) -> None:
    dealt = "" if result["spread"] is None else f", at a spread of {result['spread']:,.6g}"
    print(f"Rolled {_units(result['position'])} into the future of {result['expiry']}{dealt}.")


def resumed(result: Result) -> None:
    if not result["lifted"]:
        print("The desk is not stopped, so nothing was recorded.")
        return
    print(f"Resumed after {' and '.join(result['lifted'])}.")
    for name in result["restarted"]:
        print(f"{name} now counts from the present P&L.")


def voided(result: Result) -> None:
    print(f"Entry {result['entry']} ({result['voided']}) is void. ", end="")
    print(f"The desk stands as of {result['time']}.")
    _stopped(result)


def refitted(result: Result) -> None:
    if not result["triggers"]:
        print("No trigger has fired, so nothing was refitted. To refit anyway, give --reason.")
        return
    print(f"Refitted under: {', '.join(result['triggers'])}.")
    _validation(result["validation"])
    if result["replaced"]:
        print(f"Policy {result['policy'][:12]} is now in use.")
    else:
        print(f"The new policy validated worse, so {result['policy'][:12]} stays.")


def log(result: Result) -> None:
    entries = sorted((entry for group in result.values() for entry in group), key=lambda e: e["id"])
    for entry in entries:
        if entry["kind"] == "decision":
            said = (
                f"{entry['time'][:19]}  spot {entry['spot']:,.8g}  volatility "
                f"{entry['volatility']:g}  {_units(entry['position'])} to {_units(entry['target'])}"
                f"  {entry['source']}  {' '.join(entry['causes'])}"
            )
        else:
            said = "  ".join(f"{key} {_text(entry[key])}" for key in _LOGGED if key in entry)
        if entry["voided_by"]:
            said = f"VOID (see {entry['voided_by']})  {said}"
        print(f"{entry['id']:>5}  {entry['kind']:<8}  {said}".rstrip())
    if entries[0]["id"] > 1:
        print("There are earlier entries: see --last, --csv or --json.")


def replayed(result: Result) -> None:
    for difference in result["differences"]:
        print(difference)
    verdict = "all match" if result["ok"] else f"{result['differing']:,} DIFFER"
    print(
        f"Replayed {result['decisions']:,} decisions in {result['entries']:,} entries: {verdict}."
    )


def rehearsed(result: Result) -> None:
    money = money_format(abs(result["worst_day"]))
    rows = (
        [day["date"], f"{day['spot']:,.2f}", percent(day["volatility"]), f"{day['delta']:z,.1f}"]
        + ["" if day["future_expired"] else _units(day[key]) for key in ("target", "trade")]
        + [money(day["pnl"]["day"])]
        + ["the future expired" if day["future_expired"] else " ".join(day["causes"])]
        for day in result["decisions"]
    )
    header = ["date", "spot", "volatility", "delta", "target", "trade", "day's P&L", "causes"]
    print_table("Rehearsal", header, rows)
    print(
        f"P&L {money(result['pnl'])}; worst day {money(result['worst_day'])}; fall-backs on "
        f"{result['fallbacks']} of {len(result['decisions'])} days. The desk itself is unchanged."
    )


def _repeated(result: Result) -> None:
    print(f"This is a repeat of entry {result['id']}, so nothing more was booked.")


def _stopped(result: Result) -> None:
    if result["stopped_by"]:
        print(f"The desk is stopped by {' and '.join(result['stopped_by'])} until `desk resume`.")


def _book(result: Result) -> None:
    rows = [
        [_text(leg["name"]), leg["type"], _units(leg["strike"]), leg["expiry"]]
        + [_units(leg[key]) for key in ("quantity", "multiplier")]
        + [percent(leg["volatility"])]
        for leg in result["book"]
    ]
    header = ["leg", "type", "strike", "expiry", "quantity", "multiplier", "volatility"]
    if rows:
        print_table(" on ".join(filter(None, ("Book", result["underlying"]))), header, rows)
    else:
        print("Every leg has settled.")
    if result["future_expiry"]:
        print(f"Hedged with the future of {result['future_expiry']}.")


def _policy(result: Result) -> None:
    spot, volatility = result["range"]["spot"], result["range"]["volatility"]
    print(
        f"Policy {result['policy'][:12]}, for spot from {' to '.join(rounded(x, 5) for x in spot)} "
        f"and volatility from {' to '.join(map(percent, volatility))}."
    )
    _validation(result["validation"])
    if not result["validation"]["passed"]:
        print("It did not pass, so decisions are plain delta.")


def _validation(record: Result) -> None:
    if record["on"] == "history":
        print(
            "Validated on history from {} to {} ({:,} independent episodes), after fitting on {} "
            "to {}.".format(*record["span"], record["independent_episodes"], *record["fitted"])
        )
    else:
        print(f"Validated on {record['paths']:,} unseen simulated paths, and on no real prices.")
    money = money_format(abs(record["risk"]["delta"]))
    risks = "; ".join(f"{name} {money(risk)}" for name, risk in record["risk"].items())
    print(f"Mean {record['measure']} over {record['horizon']} sessions: {risks}.")
    if record["kept"] in ("rule", "half_rule"):
        print(f"The network did not pass, so the policy is its {record['kept'].replace('_', ' ')}.")


def _units(amount: float) -> str:
    return f"{amount:z,.12g}"


def _share(used: float | None) -> str:
    return "" if used is None else percent(used)


def _text(value: Any) -> str:
    """A user's text, with anything that could drive a terminal escaped."""
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return text if text.isprintable() else repr(text)
