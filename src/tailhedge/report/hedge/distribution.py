"""The distribution function of final P&L."""

import numpy as np

from tailhedge.figures import percent
from tailhedge.report.chart import Chart, Panel, line
from tailhedge.report.hedge.words import Scored, money_for
from tailhedge.report.page import Section, Text
from tailhedge.studies.intervals import NETWORKS

_POINTS = 250
_DEEPEST = 1e-4


def distribution_section(run: Scored, noun: str = "paths") -> Section:
    shown = [name for name in ("none", "delta", "rule", *NETWORKS) if name in run.results]
    pnl = {name: np.sort(run.results[name].pnl) for name in shown}
    paths, money = len(pnl["learned"]), money_for(run.scores)
    tail = run.spec.risk.tail_share if run.spec.risk.tail_share < 1 else 0.05
    level = (tail, f"worst {100 * tail:.4g}%")

    def at(name: str, shares: np.ndarray | float) -> np.ndarray:
        return pnl[name][
            np.clip(np.ceil(np.round(shares * paths, 6)).astype(int) - 1, 0, paths - 1)
        ]

    def panel(title: str, shares: np.ndarray, log: bool) -> Panel:
        # The unhedged curve is drawn, but would squeeze the others flat if it set the scale.
        hedged = [at(name, shares) for name in pnl if name != "none"]
        low, high = float(np.min(hedged)), float(np.max(hedged))
        margin = 0.04 * (high - low) or 1.0
        return Panel(
            "final P&L",
            f"share of {noun} at or below" + " (log scale)" * log,
            [line(name, at(name, shares), shares) for name in pnl],
            title,
            log_y=log,
            levels=[level] if shares[0] <= tail <= shares[-1] else [],
            x_axis={"range": [low - margin, high + margin]},
            y_axis={"tickformat": "~%"} | ({"dtick": 1} if log else {}),
        )

    threshold = float(at("delta", tail))
    beyond = {name: percent(float(np.mean(x <= threshold))) for name, x in pnl.items()}
    robust = f"{beyond['robust']} with the robust one, " if "robust" in pnl else ""
    summary = (
        f"Delta's {level[1]} of {noun} end at or below {money(threshold)}. That happens on "
        f"{beyond['learned']} of {noun} with the learned hedge, {robust}{beyond['rule']} with the "
        f"rule and {beyond['none']} with no hedge. Median P&L is "
        f"{money(float(at('learned', 0.5)))} learned and "
        f"{money(float(at('delta', 0.5)))} with delta."
    )
    deepest = min(max(_DEEPEST, 1 / paths), 0.01)
    panels = [
        panel(f"All {noun}", np.linspace(0.002, 0.998, _POINTS), log=False),
        panel("The worst decile", np.geomspace(deepest, 0.1, _POINTS), log=True),
    ]
    alt = f"Distribution functions of final P&L, and their worst decile magnified. {summary}"
    chart = Chart(f"Distribution of final P&L on the test {noun}", alt, panels, 2, 290)
    return Section("Distribution", [Text(summary), chart])
