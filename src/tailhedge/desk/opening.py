"""From a spec to all that a new desk stores, and from the stored spec to that of a refit."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from tailhedge.compute.progress import Progress
from tailhedge.desk import plausibility
from tailhedge.desk.calendar import Calendar, parse_time
from tailhedge.desk.events import opening
from tailhedge.desk.holdings import hedge_held
from tailhedge.desk.policy import Validated
from tailhedge.desk.spec import DeskSpec, load_desk_spec
from tailhedge.desk.terms import Terms
from tailhedge.desk.training import fit
from tailhedge.errors import SpecError
from tailhedge.hedging.today import opening_volatility
from tailhedge.schedule import Schedule
from tailhedge.spec.overrides import override
from tailhedge.spec.part import under

_REFIT_KEYS = (
    *("seed", "training", "evaluation", "policy", "robust", "history"),
    *("desk.spot_range", "desk.volatility_range"),
)


def prepare(
    spec: DeskSpec | str | os.PathLike[str], time: Any, progress: Progress, confirm: bool
) -> tuple[dict[str, Any], dict[str, Any], Terms, Validated]:
    """The documents by name, the opening entry's other inputs, and the terms and the policy."""
    spec = spec if isinstance(spec, DeskSpec) else load_desk_spec(spec)
    legs, from_file = spec.read_legs(), not isinstance(spec.book, tuple)
    spec = spec.replace(book=tuple(legs))
    document, today = spec.to_document(), parse_time(time).date()
    expiries = [each.expiry for each in (*legs, *spec.hedges) if each.expiry]
    calendar = Calendar.of(spec.schedule.calendar, today, max(today, *expiries))
    terms = Terms.of(document, calendar)
    schedule = Schedule(spec.desk.horizon, terms.sessions_per_year)
    with under("market"):
        market = spec.market.resolved(schedule)
    given: dict[str, Any] = {
        "time": calendar.moment(time).isoformat(),
        "spot": spec.market.spot,
        "volatility": opening_volatility(market, schedule),
    }
    held, doubts = hedge_held(terms, legs, "book")
    if held is not None:
        given["position"] = held
    state = opening(terms, document, given | dict.fromkeys(("spec", "calendar", "policy"), ""))
    if from_file:  # A spec's own legs were written beside its spot.
        # The spec's spot is not known to be that of the underlying that picked the file's rows.
        doubts += plausibility.of_strikes("book", document["book"], given["spot"], None)
    given |= plausibility.confirmed(doubts, confirm)
    live = fit(spec, terms, state, None, progress)
    documents = {
        "spec": document,
        "calendar": dataclasses.asdict(calendar),
        "policy": live.to_document(),
    }
    return documents, given, terms, live


def spec_for_refit(document: dict[str, Any], overrides: Mapping[str, Any]) -> DeskSpec:
    for key in overrides:
        if not any(f"{key}.".startswith(f"{allowed}.") for allowed in _REFIT_KEYS):
            raise SpecError(key, f"a refit can set only {', '.join(_REFIT_KEYS)}")
    return DeskSpec.from_table(override(document, overrides))
