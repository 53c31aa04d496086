"""The frozen strategies under stress."""

from tailhedge.report.chart import Chart, Panel, bars
from tailhedge.report.hedge.advice import judged
from tailhedge.report.hedge.words import (
    against_best,
    difference_column,
    listed,
    losses_to,
    money_for,
)
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.intervals import NETWORKS
from tailhedge.studies.run import Run
from tailhedge.studies.stress import SCENARIOS, Stress

UNSTRESSED = SCENARIOS[0].name


def stress_finding(run: Run, found: Stress) -> Text:
    """It is about `robust` if the verdict says to trade that, and otherwise about `learned`."""
    name = judged(run)
    comparisons = found.robust if name == "robust" else found.comparisons
    stressed = {case: each for case, each in comparisons.items() if case != UNSTRESSED}
    label, count = run.spec.risk.label, len(stressed)
    # A hedge that loses less than it does as trained is no danger, whoever loses less still.
    calm = [case for case in stressed if _is_calmer(found, case, name)]
    losses = losses_to({case: each for case, each in stressed.items() if case not in calm})
    calm_losses = "; ".join(losses_to({case: stressed[case] for case in calm}))
    aside = f" Where its risk is lower than stated, it loses {calm_losses}." * bool(calm_losses)
    if losses:
        return Text(
            f"Under stress, the {name} hedge loses on {label} {'; '.join(losses)}.{aside}", "bad"
        )
    if not count:
        return Text("No stress scenario could be run.", "warning")
    if any(c["delta"]["risk"].margin is None for c in comparisons.values()):
        return Text("There are too few paths to judge the stress scenarios.", "warning")
    if not (count := count - len(calm)):
        return Text(f"No scenario raises the {label} of the {name} hedge.{aside}", "good")
    where = f"any of the {count} harsher scenarios" if count > 1 else "the one harsher scenario"
    return Text(
        f"No baseline has a clearly lower {label} than the {name} hedge in {where}.{aside}", "good"
    )


def stress_section(run: Run, found: Stress) -> Section:
    label, finding = run.spec.risk.label, stress_finding(run, found)
    shown = [name for name in ("delta", "rule", *NETWORKS) if name in run.scores]
    ticks = [case.replace(" ", "\n", 1).replace(" spreads", "\nspreads") for case in found.scores]
    drawn = [bars(name, ticks, [x[name].risk for x in found.scores.values()]) for name in shown]
    panel = Panel("", label, drawn, x_axis={"type": "category", "tickangle": 0})
    alt = f"Bars of {label} for each hedge in each scenario. {finding.text}"
    blocks: list[Block] = [
        finding,
        Text(f"Nothing is retrained, and no strategy is told of the stress. {_marking(run)}"),
        Chart(f"{label} under stress", alt, [panel], panel_height=220),
        stress_table(run, found),
    ]
    blocks += [Text(f"Left out, {case}: {why}.") for case, why in found.left_out.items()]
    return Section("Stress", blocks)


def stress_table(run: Run, found: Stress) -> Table:
    money, name = money_for(run.scores, run.spec.risk.degree), judged(run)
    comparisons = found.robust if name == "robust" else found.comparisons
    unseen = {case for case, seen in found.trained_on.items() if not seen}
    notes = ["* The robust hedge was not trained on this scenario."] * bool(unseen)
    notes += [
        f"{case} has only {x:,} paths." for case, x in found.counts.items() if x < found.paths
    ]
    return Table(
        f"{run.spec.risk.label} on {found.paths:,} study paths in each scenario",
        [
            Column("scenario"),
            *(Column(strategy, money) for strategy in run.scores),
            difference_column(f"{name} minus the best baseline", money),
        ],
        [
            (
                case + " *" * (case in unseen),
                *(scores[strategy].risk for strategy in run.scores),
                against_best(comparisons[case]),
            )
            for case, scores in found.scores.items()
        ],
        " ".join(notes),
    )


def _is_calmer(found: Stress, case: str, name: str) -> bool:
    stated = found.scores.get(UNSTRESSED)
    return stated is not None and found.scores[case][name].risk < stated[name].risk


def _marking(run: Run) -> str:
    marks = "The premium, the marks and the deltas still come from the model that was trained on"
    if state := [name for name in run.spec.market.series if name != "spot"]:
        return f"{marks}, but they follow the market's {listed(state)}, which is seen on any day."
    return f"{marks}, at its volatility."
