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
    recent = journal.since_decision()
    if "time" in given:
        recent = journal.trades("time", given["time"])
    elif kind == "fill":
        order = recent[-1].outputs.get("target", 0) - journal.state()["position"]
        if part_of(given["quantity"], order):  # An order is often filled in equal parts.
            return None
    for earlier in recent:
        if earlier.kind == kind and not _differences(earlier, given):
            raise SpecError(
                "id",
                f"entry {earlier.id} has already booked the same trade, so it was not booked "
                "again. If this is a second one, give it an --id",
            )
    return None


def _differences(earlier: Entry, given: dict[str, Any]) -> list[str]:
    return [key for key in _CONTENTS if earlier.inputs.get(key) != given.get(key)]
