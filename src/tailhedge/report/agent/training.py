"""The metrics of each epoch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tailhedge.agent.metrics import Epoch
from tailhedge.agent.reward import PENALTY
from tailhedge.agent.run import AgentRun
from tailhedge.report.agent.findings import SHARE_AXIS, lines
from tailhedge.report.chart import PALETTE, Chart, Panel, line
from tailhedge.report.page import Section, Text


def training_section(run: AgentRun) -> Section:
    text = (
        f"{run.steps:,} steps at {run.steps_per_second:,.0f} a second. The weights kept are those "
        f"of epoch {run.kept_epoch} of {len(run.epochs)}, which earned most on validation bars."
    )
    meanings = (
        "Activation is the share of steps on which an allowed action would set a term off. "
        "Q-spread is the mean gap between the best and the worst allowed action, in reward units."
    )
    return Section("Training", [Text(text), Text(meanings), *_curves(run), _moves(run)])


def _curves(run: AgentRun) -> list[Chart]:
    numbers, terms = [epoch.epoch for epoch in run.epochs], list(run.audit.terms)

    def panel(y: str, read: Callable[..., Any], names: Any = ("",), **style: Any) -> Panel:
        traces = lines(numbers, {n: [read(epoch, n) for epoch in run.epochs] for n in names})
        return Panel("epoch", y, traces, marks=[(run.kept_epoch, "kept")], **style)

    def field(name: str) -> Callable[[Epoch, str], Any]:
        return lambda epoch, _: getattr(epoch, name)

    actions = run.spec.agent.actions
    sizes = {"largest |Q|": "q_max", "mean |Q|": "q_mean"}
    alert = {"levels": [(0.3, "alert under 30%")], "y_axis": SHARE_AXIS}
    groups = {
        "Reward terms": [
            panel("activation", lambda e, n: e.terms[n].activation, terms, **alert),
            panel("share of the reward", lambda e, n: e.terms[n].share, terms, y_axis=SHARE_AXIS),
        ],
        "Actions": [
            panel("share in training", lambda e, n: e.actions[n], actions, y_axis=SHARE_AXIS),
            panel("greedy share", lambda e, n: e.greedy_actions[n], actions, y_axis=SHARE_AXIS),
        ],
        "Values and updates": [
            panel("Q-spread", field("q_spread")),
            panel("|Q|", lambda e, n: getattr(e, sizes[n]), sizes),
            panel("validation reward", field("validation_reward")),
            panel("TD loss", field("td_loss")),
            panel("gradient norm", field("gradient_norm")),
            panel("clip rate", field("clip_rate"), y_axis=SHARE_AXIS),
        ],
    }
    return [
        Chart(title, f"By epoch: {', '.join(p.y for p in panels)}.", panels, 2, 190)
        for title, panels in groups.items()
    ]


def _moves(run: AgentRun) -> Chart:
    histograms = [(e.epoch, e.histogram) for e in run.epochs if e.histogram][-len(PALETTE) :]
    traces = [
        line(f"epoch {number}", h.edges, np.divide(h.counts, sum(h.counts)), colour, steps=True)
        for (number, h), colour in zip(histograms, PALETTE, strict=False)
    ]
    penalty = run.audit.terms.get(PENALTY)
    marks = [(penalty.threshold, "threshold")] if penalty and penalty.threshold else []
    style = {"tickformat": ".0%"}
    return Chart(
        "Moves met in training",
        "Histograms of absolute log returns, with the movement threshold. The last bin is open.",
        [Panel("absolute log return", "share of steps", traces, marks=marks, y_axis=style)],
    )
