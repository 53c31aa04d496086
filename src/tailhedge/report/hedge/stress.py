"""The frozen strategies under stress."""

from tailhedge.report.chart import Chart, Panel, bars
from tailhedge.report.hedge.words import (
    against_best,
    difference_column,
    listed,
    losses_to,
    money_for,
)
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.run import Run
from tailhedge.studies.stress import SCENARIOS, Stress

UNSTRESSED = SCENARIOS[0].name


def stress_finding(run: Run, found: Stress) -> Text:
    stressed = {case: each for case, each in found.comparisons.items() if case != UNSTRESSED}
    losses, label, count = losses_to(stressed), run.spec.risk.label, len(stressed)
    if losses:
        return Text(f"Under stress, the learned hedge loses on {label} {'; '.join(losses)}.", "bad")
    if not count:
        return Text("No stress scenario could be run.", "warning")
    if any(c["delta"]["risk"].margin is None for c in found.comparisons.values()):
        return Text("There are too few paths to judge the stress scenarios.", "warning")
    return Text(
        f"In none of {count} scenarios does a baseline have a clearly lower {label}.", "good"
    )


def stress_section(run: Run, found: Stress) -> Section:
    money, label = money_for(run.scores, run.spec.risk.degree), run.spec.risk.label
    finding = stress_finding(run, found)
    names, cases = list(run.scores), list(found.scores)
    risks = {name: [found.scores[case][name].risk for case in cases] for name in names}
    ticks = [case.replace(" ", "\n", 1) for case in cases]
    drawn = [bars(name, ticks, risks[name]) for name in names if name != "none"]
    panel = Panel("", label, drawn, x_axis={"type": "category", "tickangle": 0})
    alt = f"Bars of {label} for each hedge in each scenario. {finding.text}"
    table = Table(
        f"{label} on {found.paths:,} study paths, with the same draws in each scenario",
        [
            Column("scenario"),
            *(Column(name, money) for name in names),
            difference_column("learned minus the best baseline", money),
        ],
        [
            (case, *(risks[name][row] for name in names), against_best(found.comparisons[case]))
            for row, case in enumerate(cases)
        ],
    )
    blocks: list[Block] = [
        finding,
        Text(f"Nothing is retrained, and no strategy is told of the stress. {_marking(run)}"),
        Chart(f"{label} under stress", alt, [panel], panel_height=220),
        table,
    ]
    blocks += [Text(f"Left out, {case}: {why}.") for case, why in found.left_out.items()]
    return Section("Stress", blocks)


def _marking(run: Run) -> str:
    marks = "The premium, the marks and the deltas still come from the model that was trained on"
    if state := [name for name in run.spec.market.series if name != "spot"]:
        return f"{marks}, but they follow the market's {listed(state)}, which is seen on any day."
    return f"{marks}, at its volatility."
