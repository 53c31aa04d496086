"""Reading the state of a journal that an earlier release wrote. Its rows are never rewritten."""

import itertools
from typing import Any

from tailhedge.desk.journal import Transaction
from tailhedge.desk.library import Library
from tailhedge.desk.rolls import front_of
from tailhedge.desk.state import State

_SINCE_FORMAT_2: Any = {"underlying": None, "repriced": {}, "front": None}


def upgraded(
    library: Library, journal: Transaction, id: int, state: State, result: State | None = None
) -> State:
    """Give the state from which the entry numbered `id` starts, in today's form.

    `result` is the state that the entry stored, if it has been recorded. Format 1 did not settle a
    future that was rolled from, so its entries are recomputed as they were: without one.
    """
    if result is not None and "front" not in result:
        return {**_SINCE_FORMAT_2, **state, "front": None}
    if "front" in state:
        return state
    state = _SINCE_FORMAT_2 | state
    for entry, before in itertools.pairwise(journal.since_decision(id)):
        if entry.kind == "roll":
            terms = library.terms(before.state, journal)
            state["front"] = front_of(terms, before.state, entry.inputs)
    return state
