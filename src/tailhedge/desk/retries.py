"""Telling a retried fill or trade from a new one."""

from typing import Any

from tailhedge.desk.journal import Entry, Transaction
from tailhedge.desk.timing import part_of
from tailhedge.errors import SpecError

_CONTENTS = "legs", "quantity", "price", "fees", "time", "expiry", "spot", "volatility"


def retried(journal: Transaction, kind: str, given: dict[str, Any]) -> Entry | None:
    """Find the entry that has this trade's id. With no id, a trade that may be a retry is refused.

    Booking it could double a trade and dropping it could lose one, so only the user can say.
    """
    if name := given.get("trade_id"):
        for earlier in journal.trades("trade_id", name):
            if changed := _differences(earlier, given):
                raise SpecError(
                    "id",
                    f"{name!r} is entry {earlier.id} ({earlier.kind}), which differs in "
                    f"{', '.join(changed)}; give a new trade a new id, or `desk void` a wrong one",
                )
            return earlier
        return None
    for earlier in _repeatable(journal, kind, given):
        if earlier.kind == kind and not _differences(earlier, given):
            raise SpecError(
                "id",
                f"entry {earlier.id} has already booked the same trade, so it was not booked "
                "again. If this is a second one, give it an --id",
            )
    return None


def _repeatable(journal: Transaction, kind: str, given: dict[str, Any]) -> list[Entry]:
    """List the entries that a trade with no id could be a retry of."""
    if "time" in given:
        return journal.trades("time", given["time"])
    recent = journal.since_decision()
    order = recent[-1].outputs.get("target", 0) - journal.state()["position"]
    if kind == "fill" and part_of(given["quantity"], order):  # Orders often fill in equal parts.
        return []
    # A size may recur from one decision to the next, but hardly at the very same price.
    priced = all("price" in trade for trade in given.get("legs", [given]))
    if priced and recent[-1].kind == "decision":
        recent += journal.since_decision(recent[-1].id)
    return recent


def _differences(earlier: Entry, given: dict[str, Any]) -> list[str]:
    return [key for key in _CONTENTS if earlier.inputs.get(key) != given.get(key)]
