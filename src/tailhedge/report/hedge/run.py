"""The report of a hedging run."""

from threadpoolctl import threadpool_limits

from tailhedge.compute.devices import Workers
from tailhedge.report.audit import alarms, audit_section
from tailhedge.report.hedge.band import band_section
from tailhedge.report.hedge.distribution import distribution_section
from tailhedge.report.hedge.inaction import inaction_section
from tailhedge.report.hedge.learning import learning_section
from tailhedge.report.hedge.paths import paths_section
from tailhedge.report.hedge.record import record_section
from tailhedge.report.hedge.seeds import seeds_section
from tailhedge.report.hedge.stress import stress_finding, stress_section
from tailhedge.report.hedge.verdict import verdict_section
from tailhedge.report.page import Page, Section, Text
from tailhedge.studies.audit import audit_hedge, training_terms
from tailhedge.studies.inaction import inaction
from tailhedge.studies.run import Run
from tailhedge.studies.stress import stress
from tailhedge.studies.trace import trace


def hedge_report(run: Run, full: bool = True, min_trade: float | None = None) -> Page:
    """The whole report, or with `full=False` the verdict alone, which simulates nothing.

    `min_trade` is the largest trade, in units, that the inaction study counts as none.
    """
    if not full:
        rest = Text("This page is the verdict alone. `tailhedge report RUN` writes the rest.")
        notes = alarms(training_terms(run.fit))
        return _page(run, notes, [rest], verdict_section(run), [])
    # The policy's matrices are small, and BLAS threads would only fight the stress for cores.
    with threadpool_limits(1, user_api="blas"), Workers(1) as background:
        stressing = background.submit(stress, run.fit)
        watched = trace(run.fit)
        idle, band = inaction_section(inaction(watched, min_trade)), band_section(watched)
        verdict, spread = verdict_section(run), distribution_section(run)
    terms, stressed = audit_hedge(watched), stressing.result()
    sections = [
        paths_section(watched),
        learning_section(run),
        spread,
        idle,
        band,
        stress_section(run, stressed),
        audit_section(terms),
        record_section(run.spec, _sealing(run), run.device, run.seconds, run.versions),
    ]
    finding = stress_finding(run, stressed)
    return _page(run, alarms(terms), [finding] * (finding.tone == "bad"), verdict, sections)


def _page(
    run: Run, notes: list[str], remarks: list[Text], verdict: Section, sections: list[Section]
) -> Page:
    """Whatever counts against the hedge is repeated beside the verdict's headline."""
    headline, *details = verdict.blocks
    blocks = [headline, *(Text(note, "bad") for note in notes), *remarks, *details]
    seeds = [seeds_section(run, run.seeds)] if run.seeds else []
    spec = run.spec
    subtitle = (
        f"{type(spec.market).__name__} market, {spec.schedule.steps:,} steps, "
        f"{len(spec.book)} leg{'s' * (len(spec.book) != 1)}, judged by {spec.risk.label}"
    )
    first = Section(verdict.title, blocks)
    loses = [headline.text] if isinstance(headline, Text) and headline.tone == "bad" else []
    return Page(spec.name or "Hedge report", subtitle, [first, *seeds, *sections], loses + notes)


def _sealing(run: Run) -> str:
    times = "once for each training seed" if run.seeds else "once"
    return (
        f"The {run.spec.test_paths:,} test paths were opened {times}, after every strategy was "
        "frozen; nothing was fitted, tuned or chosen on them. The verdict and the distribution "
        "come from the P&L kept then. Every other study uses separate paths."
    )
