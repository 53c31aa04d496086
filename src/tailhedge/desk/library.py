"""A journal's documents as objects. A hash names one content for good, so each is loaded once."""

from collections.abc import Mapping
from typing import Any

from tailhedge.desk.calendar import Calendar
from tailhedge.desk.events import EVENTS
from tailhedge.desk.journal import Journal, Transaction
from tailhedge.desk.policy import Validated
from tailhedge.desk.state import Change, State
from tailhedge.desk.terms import Terms


class Library:
    """A method that is called inside a transaction is given it, so as not to wait for it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._terms: dict[tuple[str, str], Terms] = {}
        self._policies: dict[str, Validated] = {}

    def apply(
        self, kind: str, state: State, inputs: dict[str, Any], within: Transaction | None = None
    ) -> Change:
        # An entry that brings a later expiry also brings the sessions up to it.
        state = {**state, "calendar": inputs.get("calendar", state["calendar"])}
        setting = self.terms(state, within), self.policy(state["policy"], within)
        return EVENTS[kind](*setting, state, inputs)

    def document(self, name: str, within: Transaction | None = None) -> Any:
        if within is not None:
            return within.document(name)
        with self._journal.transaction() as journal:
            return journal.document(name)

    def terms(self, state: Mapping[str, Any], within: Transaction | None = None) -> Terms:
        names = state["spec"], state["calendar"]
        if names not in self._terms:
            spec, calendar = (self.document(name, within) for name in names)
            self._terms[names] = Terms.of(spec, Calendar(**calendar))
        return self._terms[names]

    def policy(self, name: str, within: Transaction | None = None) -> Validated:
        if name not in self._policies:
            self._policies[name] = Validated.from_document(self.document(name, within))
        return self._policies[name]
