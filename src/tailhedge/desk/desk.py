"""The desk as a Python class. Whatever trains or reads files is imported when it is needed."""

import dataclasses
import datetime as dt
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from tailhedge.compute.progress import Progress, quiet
from tailhedge.desk import inputs, log
from tailhedge.desk.decision import decide
from tailhedge.desk.events import opening
from tailhedge.desk.journal import Journal, Transaction, plain
from tailhedge.desk.library import Library
from tailhedge.desk.policy import Validated
from tailhedge.desk.replay import Replay, replay
from tailhedge.desk.results import Decision
from tailhedge.desk.state import State
from tailhedge.desk.status import status
from tailhedge.desk.terms import Terms
from tailhedge.desk.triggers import triggers
from tailhedge.desk.voiding import void
from tailhedge.errors import InputError, SpecError
from tailhedge.files import check_writable, replacing
from tailhedge.spec.part import under
lazy from tailhedge.desk.legs import DatedOption
lazy from tailhedge.desk.opening import prepare, spec_for_refit
lazy from tailhedge.desk.spec import DeskSpec
lazy from tailhedge.desk.training import fit

Folder = str | os.PathLike[str]


class Refused(InputError):
    """Inputs on which no decision can be made. Nothing is to be traded."""


class Desk:
    """A desk in a folder. It holds no state of its own, so several processes may use one folder."""

    def __init__(self, folder: Folder) -> None:
        """Use a desk that `Desk.open` made."""
        self.folder = Path(folder)
        self._journal = Journal(self.folder)
        self._library = Library(self._journal)
        with self._journal.transaction():
            pass

    @classmethod
    def open(
        cls, folder: Folder, spec: DeskSpec | Folder, time: Any, progress: Progress = quiet
    ) -> Self:
        """Train and validate a policy for a spec's book at a time, and create the journal."""

        journal = Journal(Path(folder))
        journal.check_free()
        documents, given, terms, live = prepare(spec, time, progress)
        with journal.creating() as new:
            given |= {name: new.store(document) for name, document in documents.items()}
            state = opening(terms, documents["spec"], given)
            new.append("open", given, {"validation": live.validation}, state)
        return cls(folder)

    def decide(
        self,
        time: Any,
        spot: Any,
        volatility: Any,
        position: Any,
        *,
        future_price: Any = None,
        leg_volatilities: Any = None,
        settlements: Any = None,
        dry_run: bool = False,
    ) -> Decision:
        """What to trade now, given the position held. It is on disk before it is returned.

        `leg_volatilities` maps legs' names to theirs, and `settlements` maps expiry dates to the
        prices that their legs settle on. Unusable inputs are logged, and raise `Refused`.
        A dry run logs nothing.
        """
        further = {
            "future_price": future_price,
            "leg_volatilities": leg_volatilities,
            "settlements": settlements,
        }
        given = {"time": time, "spot": spot, "volatility": volatility, "position": position}
        given |= {key: value for key, value in further.items() if value is not None}
        with self._journal.transaction(write=not dry_run) as journal:
            try:
                return self._decide(journal, given, dry_run)
            except SpecError as error:
                reason = str(error)
            if not dry_run:
                texts = {key: str(value)[: inputs.MAX_TEXT] for key, value in given.items()}
                journal.append("refusal", texts, {"reason": reason})
        raise Refused(f"refused, and nothing is to be traded. {reason}")

    def _decide(self, journal: Transaction, given: dict[str, Any], dry_run: bool) -> Decision:
        terms, live, state = self._current(journal)
        checked = inputs.decision_inputs(terms, given)
        if not dry_run and (earlier := journal.decision_at(checked["time"])):
            if earlier.inputs == checked:
                return Decision.of(earlier.id, checked, earlier.outputs, repeat=True)
            keys = {**checked, **earlier.inputs}
            changed = ", ".join(k for k in keys if checked.get(k) != earlier.inputs.get(k))
            raise SpecError(
                "time",
                f"decision {earlier.id} was made at {checked['time']} with another {changed}; "
                "give a later time, ask with --dry-run, or `desk void` it if it was a mistake",
            )
        state, outputs = decide(terms, live, state, checked)
        id = None if dry_run else journal.append("decision", checked, outputs, state)
        return Decision.of(id, checked, outputs)

    def fill(self, quantity: Any, price: Any, fees: Any = None) -> dict[str, Any]:
        """Record a trade in the hedge; negative is a sale. `fees` replace the spec's costs."""
        terms = self._now()[0]
        given = {
            "quantity": inputs.contracts("quantity", quantity, terms),
            "price": inputs.price("price", price),
        }
        if not given["quantity"]:
            raise SpecError("quantity", "should not be zero")
        if fees is not None:
            given["fees"] = inputs.number("fees", fees)
        return self._record("fill", given)

    def add(self, legs: Iterable[DatedOption | Mapping[str, Any]]) -> dict[str, Any]:
        """Add trades to the book. Decisions are then plain delta until a refit.

        A mapping with no `multiplier` takes the book's, if all its legs have the same. A trade
        with no `volatility`, in an option that the book holds, is marked as that option is.
        """

        shared, spot, options = self.multiplier, self._now()[2]["spot"], []
        for index, leg in enumerate(legs):
            with under(f"legs.{index}"):
                if isinstance(leg, Mapping):
                    if shared is None and "multiplier" not in leg:
                        raise SpecError("multiplier", "the book has no one multiplier; give it")
                    leg = DatedOption.from_table({"multiplier": shared, **leg})
                if not isinstance(leg, DatedOption):
                    raise SpecError("", "give a list of tailhedge.DatedOption, or of mappings")
                inputs.check_premium(leg.type, leg.price, leg.strike, spot)
            options.append(leg)
        given = {"legs": plain([leg.to_table() for leg in options]), "matched": True}
        return self._record("add", given, max((x.expiry for x in options), default=None))

    def roll(self, expiry: Any, spread: Any = None, position: Any = None) -> dict[str, Any]:
        """Move the hedge to a later future, paying costs on both trades.

        `spread` is the new future's price less the old one's; by default, the cost of carry.
        `position` is the number rolled; by default, the last target or what fills left.
        """
        day = inputs.day("expiry", expiry)
        given: dict[str, Any] = {"expiry": day}
        if spread is not None:
            given["spread"] = inputs.number("spread", spread)
        if position is not None:
            given["position"] = inputs.contracts("position", position, self._now()[0])
        return self._record("roll", given, dt.date.fromisoformat(day))

    def resume(self, reason: str) -> dict[str, Any]:
        """Lift the stop that a loss limit set. With none set, nothing is recorded."""
        given = {"reason": inputs.text("reason", reason)}
        with self._journal.transaction(write=True) as journal:
            if not journal.state()["stopped"]:
                return {"id": None, "lifted": [], "restarted": []}
            return self._append(journal, "resume", given)

    def void(self, id: Any, reason: str) -> dict[str, Any]:
        """Take back the last entry that stands, such as a decision at a mistyped time.

        It stays in the journal, marked as void. A stop that it set lasts until `resume`.
        """
        given = {"entry": inputs.tidy(inputs.number("id", id))}
        text = {"reason": inputs.text("reason", reason)}
        with self._journal.transaction(write=True) as journal:
            state, outputs = void(journal, journal.last_id() + 1, journal.state(), given)
            return {"id": journal.append("void", given | text, outputs, state), **given, **outputs}

    def refit(
        self,
        reason: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        progress: Progress = quiet,
    ) -> dict[str, Any]:
        """Train at the last decision's market, if a trigger has fired or a `reason` is given.

        The new policy replaces the old only if it validates no worse. `overrides` sets keys of
        training for this refit alone.
        """
        with self._journal.transaction() as journal:
            (terms, live, state), voids = self._current(journal), journal.count("void")
        fired = [name for name, each in triggers(terms, live, state).items() if each["fired"]]
        given: dict[str, Any] = {"triggers": fired, "overrides": plain(overrides or {})}
        if reason is not None:
            given |= {"triggers": [*fired, "manual"], "reason": inputs.text("reason", reason)}
        if not given["triggers"]:
            return {"id": None, "triggers": [], "replaced": False, "policy": state["policy"]}
        if not state["legs"]:
            raise InputError("every leg has settled, so there is nothing to refit for")

        spec = spec_for_refit(self._library.document(state["spec"]), given["overrides"])
        candidate = fit(spec, terms, state, live, progress)
        with self._journal.transaction(write=True) as journal:
            if journal.state()["policy"] != state["policy"]:
                raise InputError("another refit finished first, so this one was not recorded")
            if journal.count("void") != voids:
                raise InputError("an entry was voided during the refit; run it again")
            given["candidate"] = journal.store(candidate.to_document())
            given["validation"] = candidate.validation
            return given | self._append(journal, "refit", given)

    def status(self) -> dict[str, Any]:
        """The book, the policy and its validation, and how near each limit and trigger is."""
        with self._journal.transaction() as journal:
            return status(*self._current(journal), *map(journal.count, ("refusal", "void")))

    def log(self, last: int | None = None) -> dict[str, list[dict[str, Any]]]:
        """`decisions`, `refusals` and other `events`, oldest first: of all entries, or the last."""
        return log.grouped(self._records(last))

    def export(self, file: Folder, last: int | None = None, overwrite: bool = False) -> None:
        """Write the log as CSV."""
        file = Path(file)
        if file.resolve() == self._journal.path.resolve():
            raise InputError(f"{file} is the journal itself; choose another name")
        check_writable(file, overwrite)
        with replacing(file) as stream:
            log.write_csv(self._records(last), stream)

    def replay(self) -> Replay:
        """Recompute every entry from its logged inputs, with the policy that was then in use."""
        return replay(self._journal)

    def copy(self, folder: Folder) -> Desk:
        """A separate desk with the same past. It is safe to make while this one is in use."""
        self._journal.copy_to(Journal(Path(folder)))
        return Desk(folder)

    @property
    def multiplier(self) -> float | None:
        """The one that all live legs have, if they do."""
        found = {leg["multiplier"] for leg in self._now()[2]["legs"]}
        return found.pop() if len(found) == 1 else None

    @property
    def terms(self) -> Terms:
        return self._now()[0]

    @property
    def policy(self) -> Validated:
        return self._now()[1]

    def __repr__(self) -> str:
        return f"<Desk in {self.folder}>"

    def _now(self) -> tuple[Terms, Validated, State]:
        with self._journal.transaction() as journal:
            return self._current(journal)

    def _current(self, journal: Transaction) -> tuple[Terms, Validated, State]:
        state, library = journal.state(), self._library
        return library.terms(state, journal), library.policy(state["policy"], journal), state

    def _record(
        self, kind: str, given: dict[str, Any], until: dt.date | None = None
    ) -> dict[str, Any]:
        """`until` is an expiry that the calendar must reach."""
        calendar = until and self.terms.calendar.through(until)  # slow, so not under the lock
        with self._journal.transaction(write=True) as journal:
            if calendar and len(calendar.days) > len(self._current(journal)[0].calendar.days):
                given = given | {"calendar": journal.store(dataclasses.asdict(calendar))}
            return self._append(journal, kind, given)

    def _append(self, journal: Transaction, kind: str, given: dict[str, Any]) -> dict[str, Any]:
        state, outputs = self._library.apply(kind, journal.state(), given, journal)
        return {"id": journal.append(kind, given, outputs, state), **outputs}

    def _records(self, last: int | None) -> Iterator[dict[str, Any]]:
        with self._journal.transaction() as journal:
            after, voided = 0 if last is None else journal.last_id() - last, journal.voided()
        return (log.record(entry, voided.get(entry.id)) for entry in self._journal.entries(after))
