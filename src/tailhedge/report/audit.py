"""The audit of conditional terms as a section, for either learner."""

from collections.abc import Sequence

from tailhedge.audit import Term
from tailhedge.figures import percent
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table, Tone

_TONES: dict[str, Tone] = {"ok": "good", "dead": "bad", "saturated": "bad"}
STATUS = Column("status", tone=lambda status: _TONES.get(status, "warning"))


def alarms(terms: Sequence[Term]) -> list[str]:
    """One sentence for each dead or saturated term, for the page and the terminal."""
    return [
        f"Audit: {term.name} is {term.status}: {percent(term.activation)} {term.meaning}".rstrip()
        + "."
        for term in terms
        if term.alarming
    ]


def audit_table(terms: Sequence[Term], title: str = "Conditional terms") -> Table:
    columns = [
        Column("term"),
        STATUS,
        Column("active", percent),
        Column("share of"),
        Column("mean size", "{:.3g}".format),
    ]
    rows = [(t.name, t.status, t.activation, t.meaning.removeprefix("of "), t.size) for t in terms]
    shown = len(columns) - all(term.size is None for term in terms)
    return Table(title, columns[:shown], [row[:shown] for row in rows])


def audit_section(terms: Sequence[Term]) -> Section:
    findings = [Text(alarm, "bad") for alarm in alarms(terms)]
    summary = findings or [Text(f"None of the {len(terms)} terms is dead or saturated.", "good")]
    why = Text(
        "A term that is never active teaches nothing, and one that is always active decides "
        "everything. No loss curve shows either, so each has a status against its own range."
    )
    return Section("Audit", [*summary, why, audit_table(terms)])
