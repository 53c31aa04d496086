"""The learning curves."""

from tailhedge.report.chart import AMBER, BLUE, Chart, Panel, line
from tailhedge.report.hedge.words import money_for
from tailhedge.report.page import Section, Text
from tailhedge.studies.run import Run

_KEPT = {
    "last": "The last weights were kept.",
    "best": "An earlier checkpoint validated better than the last, and was kept.",
    "fallback": "A safer fallback validated better than the network, and was kept.",
}


def learning_section(run: Run) -> Section:
    history, label = run.fit.history, run.spec.risk.label
    money = money_for(run.scores, run.spec.risk.degree)
    if not history.checkpoints:
        return Section("Learning", [Text("Nothing was trained, so there are no learning curves.")])
    steps, objective, validation = (
        [getattr(point, key) for point in history.checkpoints]
        for key in ("iteration", "objective", "validation")
    )
    summary = (
        f"Validation {label} went from {money(validation[0])} at gradient step {steps[0]:,} to "
        f"{money(validation[-1])} at step {steps[-1]:,}. {_KEPT.get(history.kept, '')}"
    )
    guard = run.spec.training.tail_guard
    guarded = f", with a weight of {guard:g} on a far deeper tail" if guard else ""
    meaning = (
        f"The curves are different things. The objective is what training minimised, on small "
        f"batches{guarded}. Validation risk is the plain {label} of paths not trained on."
    )
    lines = [
        line("training objective", steps, objective, AMBER, dash="dash", markers=True),
        line(f"empirical validation {label}", steps, validation, BLUE, markers=True),
    ]
    log = min(*objective, *validation) > 0
    panel = Panel("gradient step", "loss (log scale)" if log else "loss", lines, log_y=log)
    chart = Chart("Learning curves", f"Training objective and validation risk. {summary}", [panel])
    return Section("Learning", [Text(f"{summary} {meaning}"), chart])
