"""Inaction against distance from delta."""

import math

import numpy as np

from tailhedge.figures import percent, rounded
from tailhedge.report.chart import BLUE, Chart, Panel, bars
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.inaction import Bin, Inaction


def inaction_section(found: dict[str, Inaction]) -> Section:
    return Section("Inaction", [b for name, one in found.items() for b in _blocks(name, one)])


def _blocks(name: str, found: Inaction) -> list[Block]:
    bins, filled = found.bins, [one for one in found.bins if one.decisions]
    near, far = filled[0], filled[-1]
    idle = np.average([one.idle or 0 for one in filled], weights=[one.decisions for one in filled])
    summary = (
        f"In {name}, {percent(idle)} of decisions make no trade above {found.min_trade:g} units: "
        f"{percent(near.idle or 0)} at a gap from delta of {_gap(near)}"
        + ("." if far is near else f", and {percent(far.idle or 0)} at a gap of {_gap(far)}.")
    )
    labels = [_gap(one) + ("" if one.decisions else " (empty)") for one in bins]

    def panel(field: str, y: str, **axis: object) -> Panel:
        heights = np.array([getattr(one, field) for one in bins], float)
        x_axis = {"type": "category", "tickfont": {"size": 11}, "range": [-0.5, len(bins) - 0.5]}
        drawn = [bars("", labels, heights, BLUE)]
        return Panel("gap from delta, in units", y, drawn, x_axis=x_axis, y_axis=axis)

    panels = [
        panel("idle", "no significant trade", tickformat=".0%", range=[0, 1]),
        panel("adjustment", "mean adjustment, in units"),
    ]
    table = Table(
        f"Decisions in {name} by gap from delta",
        [
            Column("gap"),
            Column("decisions", "{:,}".format),
            Column("no significant trade", percent),
            Column("mean adjustment", rounded),
        ],
        [(label, b.decisions, b.idle, b.adjustment) for label, b in zip(labels, bins, strict=True)],
        "The gap is between the position held before a decision and that day's delta. The opening "
        "trade is included. This is an association: gaps differ in more than their size.",
    )
    alt = f"Bars of inaction and of mean adjustment, by gap from delta. {summary}"
    return [Text(summary), Chart(f"Inaction in {name}", alt, panels, 2, 200), table]


def _gap(one: Bin) -> str:
    return f"over {one.low:g}" if one.high == math.inf else f"{one.low:g}\N{EN DASH}{one.high:g}"
