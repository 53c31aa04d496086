"""Taking back a mistaken entry. It stays in the journal, and the desk goes on from before it."""

from typing import Any

from tailhedge.desk.journal import Transaction
from tailhedge.desk.state import Change, State
from tailhedge.errors import SpecError


def void(journal: Transaction, id: int, state: State, inputs: dict[str, Any]) -> Change:
    """What the entry numbered `id` does. Only the last that stands can go: nothing rests on it.

    A stop outlives the decision that set it, so that only `resume` ever lifts one.
    """
    last, wanted = next(journal.standing(id)), inputs["entry"]
    if last.kind == "open":
        raise SpecError("id", "only the opening stands, and that cannot be voided")
    if wanted != last.id:
        raise SpecError(
            "id",
            f"the last entry that stands is {last.id} ({last.kind}), not {wanted}. Entries are "
            "voided newest first; `desk log` lists them",
        )
    before: State = journal.change_before(last.id).state
    stopped = list(dict.fromkeys([*before["stopped"], *state["stopped"]]))
    outputs = {"voided": last.kind, "time": before["time"], "stopped_by": stopped}
    return {**before, "stopped": stopped}, outputs
