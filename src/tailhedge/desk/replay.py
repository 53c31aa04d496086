"""Recomputing a journal from its inputs."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from tailhedge.desk.events import opening
from tailhedge.desk.journal import Damaged, Entry, Journal
from tailhedge.desk.library import Library
from tailhedge.desk.migrations import upgraded
from tailhedge.desk.restating import applied
from tailhedge.desk.voiding import void

RELATIVE, ABSOLUTE = 1e-9, 1e-5
"""Machines differ in the last digits of exp and log. Positions must match exactly."""
_EXACT = {"target", "trade", "position", "expected"}
_WORDING = {"reasons", "notes"}
_MOST_SHOWN = 100


@dataclasses.dataclass(frozen=True)
class Replay:
    decisions: int
    entries: int
    differing: int
    """Entries that are not as recomputed."""
    differences: list[str]
    """The first hundred."""

    @property
    def ok(self) -> bool:
        return not self.differing

    def summary(self) -> dict[str, Any]:
        return {"ok": self.ok, **dataclasses.asdict(self)}


def replay(journal: Journal) -> Replay:
    """Each entry starts from the state stored before it, which has itself been checked. So a
    difference shows where it is, and not on every entry after."""
    library, state, previous = Library(journal), None, 0
    decisions, entries, differing = 0, 0, 0
    differences: list[str] = []
    try:
        for entry in journal.entries(states=True):
            found = [] if entry.id == previous + 1 else [f"entry {previous + 1} is missing"]
            if entry.kind != "refusal" or entry.state:
                faults = _check(journal, library, state, entry)
                found += [f"entry {entry.id}: {each}" for each in faults]
                state = entry.state
            decisions, entries = decisions + (entry.kind == "decision"), entries + 1
            differing, previous = differing + bool(found), entry.id
            differences += found[: _MOST_SHOWN - len(differences)]
        if not entries:
            raise Damaged("the journal has lost its entries")
    except Damaged as error:
        differing, differences = differing + 1, [*differences, str(error)]
    return Replay(decisions, entries, differing, differences)


def _check(journal: Journal, library: Library, before: Any, entry: Entry) -> list[str]:
    inputs = entry.inputs
    try:
        if entry.kind == "open":
            spec = library.document(inputs["spec"])
            state, outputs = opening(library.terms(inputs), spec, inputs), entry.outputs
        elif entry.kind == "void":
            with journal.transaction() as earlier:
                state, outputs = void(earlier, entry.id, before, inputs)
        else:
            with journal.transaction() as earlier:
                before = upgraded(library, earlier, entry.id, before, entry.state)
                state, outputs = applied(library, earlier, entry.id, entry.kind, before, inputs)
        library.policy(state["policy"])
    except Damaged as error:
        return [str(error)]
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        return [f"it cannot be recomputed ({error!s:.200})"]
    lost = [
        f"{key} is missing" for key in _EXACT & outputs.keys() if key not in (entry.outputs or ())
    ]
    return [
        *lost,
        *_differences("", entry.outputs, outputs),
        *_differences("state", entry.state, state),
    ]


def _differences(key: str, stored: Any, now: Any) -> Iterator[str]:
    """Over the stored keys alone, since a later version may add more."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for name in sorted(stored.keys() - _WORDING):
            yield from _differences(f"{key}.{name}".lstrip("."), stored[name], now.get(name))
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for index, pair in enumerate(zip(stored, now, strict=True)):
            yield from _differences(f"{key}.{index}", *pair)
    elif stored != now and not _close(key, stored, now):
        yield f"{key} is {stored!r:.80} in the journal and {now!r:.80} when recomputed"


def _close(key: str, stored: Any, now: Any) -> bool:
    numbers = isinstance(stored, float) and isinstance(now, float)
    if not numbers or key.rpartition(".")[2] in _EXACT:
        return False
    return math.isclose(stored, now, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
