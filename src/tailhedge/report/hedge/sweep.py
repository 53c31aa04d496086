"""The report of a sweep."""

from tailhedge.report.audit import alarms
from tailhedge.report.chart import Chart, Panel, line
from tailhedge.report.hedge.record import record_section
from tailhedge.report.hedge.words import difference_column, listed, losses_to, money_for
from tailhedge.report.page import Page, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.audit import training_terms
from tailhedge.studies.sweep_results import Point, Sweep

_SHOWN = ("delta", "rule", "learned")


def sweep_report(sweep: Sweep) -> Page:
    points = sweep.ordered
    labels = {point.fit.spec.risk.label for point in points}
    label = labels.pop() if len(labels) == 1 else "risk"
    values = [_show(point) for point in points]
    # The value with the smallest figures needs the most decimals.
    formats = (money_for(point.scores, point.fit.spec.risk.degree) for point in points)
    money = max(formats, key=lambda show: len(show(0)))
    notes = [
        f"{alarm} ({sweep.key} = {_show(point)})"
        for point in points
        for alarm in alarms(training_terms(point.fit))
    ]
    findings = [_standing(sweep, label), *_trend(sweep), _convergence(sweep)]
    if any(p.fit.history.kept != "untrained" and not p.fit.history.checkpoints for p in points):
        findings.append(Text("No learning curves were saved, so training is not audited here."))

    def panel(field: str, y: str) -> Panel:
        series = {name: [getattr(p.scores[name], field) for p in points] for name in _SHOWN}
        lines = [line(name, values, figures, markers=True) for name, figures in series.items()]
        return Panel(sweep.key, y, lines, x_axis={"type": "category"})

    alt = f"{label} and trades of delta, the rule and the learned hedge, against {sweep.key}."
    chart = Chart(
        f"Tail loss and trading against {sweep.key}",
        " ".join([alt, *(finding.text for finding in findings)]),
        [panel("risk", label), panel("trades", "trades per path")],
        columns=2,
    )
    table = Table(
        f"{label} and trades on validation paths",
        [
            Column(sweep.key),
            *(Column(name, money) for name in _SHOWN),
            difference_column("learned minus delta", money),
            *(Column(f"{name} trades", "{:.1f}".format) for name in ("delta", "learned")),
        ],
        [
            (
                value,
                *(point.scores[name].risk for name in _SHOWN),
                point.comparison["delta"]["risk"],
                *(point.scores[name].trades for name in ("delta", "learned")),
            )
            for value, point in zip(values, points, strict=True)
        ],
    )
    matched = (
        "" if sweep.key == "seed" else "Every value used the same seed for weights and paths. "
    )
    sealing = f"{matched}All scores are from validation paths; the test paths were never opened."
    sections = [
        Section("Sweep", [*findings, *(Text(note, "bad") for note in notes), chart, table]),
        record_section(sweep.spec, sealing, sweep.device, sweep.seconds, sweep.versions),
    ]
    subtitle = f"One policy for each of {len(points)} values of {sweep.key}"
    return Page(sweep.spec.name or "Sweep report", subtitle, sections, notes)


def _standing(sweep: Sweep, label: str) -> Text:
    comparisons = {_show(point): point.comparison for point in sweep.ordered}
    if losses := losses_to(comparisons):
        return Text(f"The learned hedge loses on {label} {'; '.join(losses)}.", "bad")
    wins = sum(
        all(found["risk"].verdict == "better" for found in point.comparison.values())
        for point in sweep.points
    )
    count = len(sweep.points)
    text = f"The learned hedge beats every baseline on {label} at {wins} of {count} values."
    return Text(text, "good" if wins == count else "warning")


def _trend(sweep: Sweep) -> list[Text]:
    points = sweep.ordered
    if len(points) < 2 or sweep.key == "seed":
        return []
    order = f"as {sweep.key} rises" if sweep.numeric else "in the order given"
    if sweep.rises:
        steps = listed(
            f"from {a.scores['learned'].trades:.1f} at {_show(a)} to "
            f"{b.scores['learned'].trades:.1f} at {_show(b)}"
            for a, b in sweep.rises
        )
        return [Text(f"Trading does not fall monotonically {order}: trades per path go {steps}.")]
    first, last = (point.scores["learned"].trades for point in (points[0], points[-1]))
    return [Text(f"Trading falls monotonically {order}: from {first:.1f} to {last:.1f} trades.")]


def _convergence(sweep: Sweep) -> Text:
    unsettled = [_show(point) for point in sweep.ordered if not point.converged]
    if not unsettled:
        return Text("At every value, validation risk had stopped falling before training ended.")
    return Text(
        f"Validation risk was still falling when training ended at {listed(unsettled)}; "
        "raise training.effort before relying on those points.",
        "warning",
    )


def _show(point: Point) -> str:
    value = point.written
    return f"{value:.12g}" if isinstance(value, float) else str(value)
