"""Booking a late fill: the entries since it was dealt are recomputed with it in its place."""

from typing import Any

from tailhedge.desk.journal import Entry, Transaction
from tailhedge.desk.library import Library
from tailhedge.desk.migrations import upgraded
from tailhedge.desk.state import Change, State, counted


def applied(
    library: Library, journal: Transaction, id: int, kind: str, state: State, inputs: dict[str, Any]
) -> Change:
    """Give what the entry numbered `id` does. A late fill names the entry that it came `before`."""
    if "before" not in inputs:
        return library.apply(kind, state, inputs, journal)
    restated, entries = _since(library, journal, Entry(id, kind, "", inputs, None, None))
    outputs: dict[str, Any] = {}
    for entry in entries:
        if entry.kind == "decision":
            restated = upgraded(library, journal, entry.id, restated, entry.state)
        restated, result = library.apply(entry.kind, restated, entry.inputs, journal)
        if entry.kind == "decision":  # Its order was given, whatever it would now have been.
            restated["trade"], restated["expected"] = entry.state["trade"], entry.state["expected"]
        if entry.id == id:
            outputs = result
    # A loss that now shows stops the desk, and only `resume` lifts a stop.
    stops = [key for key in restated["stopped"] if key not in state["stopped"]]
    restated["stopped"] = [*state["stopped"], *stops]
    restated["counts"] = counted(state["counts"], *stops)
    return restated, outputs | {
        "position": restated["position"],
        "before": inputs["before"],
        "pnl_change": restated["pnl"] - state["pnl"],
        "stopped_by": restated["stopped"],
    }


def _since(library: Library, journal: Transaction, fill: Entry) -> tuple[State, list[Entry]]:
    """Find the last state that no late fill precedes, and the later entries as they happened."""
    entries, first, standing = [fill], fill.inputs["before"], journal.standing(fill.id)
    while (entry := next(standing)).id >= first:
        entries.append(entry)
        first = min(first, entry.inputs.get("before", first))
    entries.sort(key=lambda x: (x.inputs.get("before", x.id), "before" not in x.inputs, x.id))
    return upgraded(library, journal, entry.id + 1, entry.state), entries
