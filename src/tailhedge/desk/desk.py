"""The desk as a Python class. Whatever trains or reads files is imported when it is needed."""

import dataclasses
import datetime as dt
import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from tailhedge.compute.progress import Progress, quiet
from tailhedge.desk import inputs, log, plausibility
from tailhedge.desk.calendar import Calendar
from tailhedge.desk.decision import decide
from tailhedge.desk.events import opening
from tailhedge.desk.holdings import hedge_held
from tailhedge.desk.journal import Entry, Journal, Transaction, plain
from tailhedge.desk.library import Library
from tailhedge.desk.migrations import upgraded
from tailhedge.desk.policy import Validated
from tailhedge.desk.replay import Replay, replay
from tailhedge.desk.restating import applied
from tailhedge.desk.results import Decision
from tailhedge.desk.retries import retried
from tailhedge.desk.state import State
from tailhedge.desk.status import status
from tailhedge.desk.terms import Terms
from tailhedge.desk.timing import ahead_of_its_order, placed, state_at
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
        cls,
        folder: Folder,
        spec: DeskSpec | Folder,
        time: Any,
        progress: Progress = quiet,
        *,
        confirm: bool = False,
    ) -> Self:
        """Train and validate a policy for a spec's book at a time, and create the journal.

        `confirm` accepts a book file whose strikes or holdings do not seem to fit the spec.
        """
        journal = Journal(Path(folder))
        journal.check_free()
        documents, given, terms, live = prepare(spec, time, progress, confirm)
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
        confirm: bool = False,
    ) -> Decision:
        """What to trade now, given the position held. It is on disk before it is returned.

        `leg_volatilities` maps legs' names to theirs, and `settlements` maps expiry dates to the
        prices that legs and futures settle on. Unusable inputs are logged, and raise `Refused`. So
        do those far from the last, unless `confirm` is set. A dry run logs nothing.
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
                return self._decide(journal, given, dry_run, confirm)
            except SpecError as error:
                reason = str(error)
            if not dry_run:
                texts = {key: str(value)[: inputs.MAX_TEXT] for key, value in given.items()}
                journal.append("refusal", texts, {"reason": reason})
        raise Refused(f"refused, and nothing is to be traded. {reason}")

    def _decide(
        self, journal: Transaction, given: dict[str, Any], dry_run: bool, confirm: bool
    ) -> Decision:
        terms, live, state = self._current(journal)
        checked = inputs.decision_inputs(terms, given)
        if not dry_run and (earlier := journal.decision_at(checked["time"])):
            earlier.inputs.pop("confirmed", None)
            if earlier.inputs == checked:
                return Decision.of(earlier.id, checked, earlier.outputs, repeat=True)
            keys = {**checked, **earlier.inputs}
            changed = ", ".join(k for k in keys if checked.get(k) != earlier.inputs.get(k))
            raise SpecError(
                "time",
                f"decision {earlier.id} was made at {checked['time']} with another {changed}; "
                "give a later time, ask with --dry-run, or `desk void` it if it was a mistake",
            )
        after, outputs = decide(terms, live, state, checked)
        fills = (x.inputs.get("time") for x in journal.since_decision() if x.kind == "fill")
        doubts = itertools.chain(
            plausibility.of_decision(terms, state, checked),
            plausibility.of_fill_times(state, checked, filter(None, fills)),
        )
        checked |= plausibility.confirmed(doubts, confirm)
        id = None if dry_run else journal.append("decision", checked, outputs, after)
        return Decision.of(id, checked, outputs)

    def fill(
        self,
        quantity: Any,
        price: Any,
        fees: Any = None,
        *,
        id: Any = None,
        time: Any = None,
        expiry: Any = None,
        confirm: bool = False,
    ) -> dict[str, Any]:
        """Record a trade in the hedge; negative is a sale. `fees` replace the spec's costs.

        A retry with the same `id` is booked once. A fill whose `time` is before the last decision
        restates the P&L to what it would have been, had the fill been recorded then. Around a
        roll, `expiry` says which future it was in.
        """
        terms = self.terms
        given = inputs.trade_inputs(terms, id, time) | {
            "quantity": inputs.contracts("quantity", quantity, terms),
            "price": inputs.price("price", price),
        }
        if not given["quantity"]:
            raise SpecError("quantity", "should not be zero")
        if fees is not None:
            given["fees"] = inputs.number("fees", fees)
        if expiry is not None:
            given["expiry"] = inputs.day("expiry", expiry)
        with self._journal.transaction(write=True) as journal:
            if earlier := retried(journal, "fill", given):
                return _repeated(earlier)
            terms, _, state = self._current(journal)
            place, dealt_in = placed(terms, journal, state, given)
            given |= place
            doubts = itertools.chain(
                plausibility.of_fill(terms, dealt_in, given),
                ahead_of_its_order(terms, journal, given),
            )
            return self._append(journal, "fill", given, doubts, confirm) | {"repeat": False}

    def add(
        self,
        legs: Iterable[DatedOption | Mapping[str, Any]],
        *,
        id: Any = None,
        time: Any = None,
        spot: Any = None,
        market_volatility: Any = None,
        confirm: bool = False,
    ) -> dict[str, Any]:
        """Add trades to the book. Decisions are then plain delta until a refit.

        A mapping with no `multiplier` takes the book's, if all its legs have the same. A trade's
        `price` sets its volatility, at the `time`, `spot` and `market_volatility` at which it was
        dealt; by default these are the last decision's. A retry with the same `id` is booked once.
        """
        terms, shared, options = self.terms, self.multiplier, []
        for index, leg in enumerate(legs):
            with under(f"legs.{index}"):
                if isinstance(leg, Mapping):
                    if shared is None and "multiplier" not in leg:
                        raise SpecError("multiplier", "the book has no one multiplier; give it")
                    leg = DatedOption.from_table({"multiplier": shared, **leg})
                if not isinstance(leg, DatedOption):
                    raise SpecError("", "give a list of tailhedge.DatedOption, or of mappings")
            options.append(leg)
        given = inputs.trade_inputs(terms, id, time)
        given |= {"legs": plain([leg.to_table() for leg in options]), "matched": True}
        if spot is not None:
            given["spot"] = inputs.price("spot", spot)
        if market_volatility is not None:
            given["volatility"] = inputs.volatility("market_volatility", market_volatility)
        held, strays = hedge_held(terms, legs, "legs")
        calendar = options and terms.calendar.through(max(leg.expiry for leg in options))
        with self._journal.transaction(write=True) as journal:
            if earlier := retried(journal, "add", given):
                return _repeated(earlier) | {"hedge_held": held}
            underlying = self._current(journal)[2]["underlying"]
            then = state_at(terms, journal, given.get("time"))
            quotes = {key: given.get(key, then[key]) for key in ("time", "spot", "volatility")}
            doubts = itertools.chain(
                plausibility.of_quotes(terms, then, quotes),
                plausibility.of_strikes("legs", given["legs"], quotes["spot"], underlying),
                strays,
            )
            given |= {"quotes": quotes} | self._extended(journal, calendar or terms.calendar)
            added = self._append(journal, "add", given, doubts, confirm)
            return added | {"repeat": False, "hedge_held": held}

    def roll(
        self, expiry: Any, spread: Any = None, position: Any = None, *, confirm: bool = False
    ) -> dict[str, Any]:
        """Move the hedge to a later future, paying costs on both trades.

        `spread` is the new future's price less the old one's; by default, the cost of carry.
        `position` is the number rolled; by default, the last target or what fills left. What was
        not rolled by the old future's expiry settles with it.
        """
        day, terms = inputs.day("expiry", expiry), self.terms
        given: dict[str, Any] = {"expiry": day}
        if spread is not None:
            given["spread"] = inputs.number("spread", spread)
        if position is not None:
            given["position"] = inputs.contracts("position", position, terms)
        calendar = terms.calendar.through(dt.date.fromisoformat(day))
        with self._journal.transaction(write=True) as journal:
            longer = dataclasses.replace(terms, calendar=calendar)
            doubts = plausibility.of_roll(longer, self._current(journal)[2], given)
            given |= self._extended(journal, calendar)
            return self._append(journal, "roll", given, doubts, confirm)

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
        library = self._library
        state = upgraded(library, journal, journal.last_id() + 1, journal.state())
        return library.terms(state, journal), library.policy(state["policy"], journal), state

    def _extended(self, journal: Transaction, calendar: Calendar) -> dict[str, str]:
        """Store a calendar that is longer than the desk's. It is slow to make under the lock."""
        longer = len(calendar.days) > len(self._current(journal)[0].calendar.days)
        return {"calendar": journal.store(dataclasses.asdict(calendar))} if longer else {}

    def _append(
        self,
        journal: Transaction,
        kind: str,
        given: dict[str, Any],
        doubts: Iterable[tuple[str, str]] = (),
        confirm: bool = False,
    ) -> dict[str, Any]:
        """The doubts come last, so that no one is asked to confirm what would still be refused."""
        id, before = journal.last_id() + 1, self._current(journal)[2]
        state, outputs = applied(self._library, journal, id, kind, before, given)
        given = given | plausibility.confirmed(doubts, confirm)
        return {"id": journal.append(kind, given, outputs, state), **outputs}

    def _records(self, last: int | None) -> Iterator[dict[str, Any]]:
        if last is not None and (not isinstance(last, numbers.Integral) or last < 1):
            raise SpecError("last", "should be a whole number of entries, at least 1")
        with self._journal.transaction() as journal:
            after = 0 if last is None else max(journal.last_id() - int(last), 0)
            voided = journal.voided()
        return (log.record(entry, voided.get(entry.id)) for entry in self._journal.entries(after))


def _repeated(earlier: Entry) -> dict[str, Any]:
    return {"id": earlier.id, **earlier.outputs, "repeat": True}
