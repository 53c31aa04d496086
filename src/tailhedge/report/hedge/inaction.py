"""Inaction against distance from delta."""

import math

import numpy as np

from tailhedge.figures import percent, rounded
from tailhedge.report.chart import BLUE, Chart, Panel, bars
from tailhedge.report.hedge.words import MOST_INSTRUMENTS
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.inaction import Bin, Inaction


def inaction_section(found: dict[str, Inaction]) -> Section:
    shown = list(found.items())[:MOST_INSTRUMENTS]
    return Section("Inaction", [block for name, one in shown for block in _blocks(name, one)])


def _blocks(name: str, found: Inaction) -> list[Block]:
    bins, filled = found.bins, [one for one in found.bins if one.decisions]
    near, far, gap = filled[0], filled[-1], f"gap from {found.reference}"
    idle = np.average([one.idle or 0 for one in filled], weights=[one.decisions for one in filled])
    summary = (
        f"In {name}, {percent(idle)} of decisions make no trade above {found.min_trade:g} units: "
        f"{percent(near.idle or 0)} at a {gap} of {_gap(near)}"
        + ("." if far is near else f", and {percent(far.idle or 0)} at a gap of {_gap(far)}.")
    )
    labels = [_gap(one) + ("" if one.decisions else " (empty)") for one in bins]

    def panel(field: str, y: str, **axis: object) -> Panel:
        heights = np.array([getattr(one, field) for one in bins], float)
        x_axis = {"type": "category", "tickfont": {"size": 11}, "range": [-0.5, len(bins) - 0.5]}
        drawn = [bars("", labels, heights, BLUE)]
        return Panel(f"{gap}, in units", y, drawn, x_axis=x_axis, y_axis=axis)

    panels = [
        panel("idle", "no significant trade", tickformat=".0%", range=[0, 1]),
        panel("adjustment", "mean adjustment, in units"),
    ]
    table = Table(
        f"Decisions in {name} by {gap}",
        [
            Column("gap"),
            Column("decisions", "{:,}".format),
            Column("no significant trade", percent),
            Column("mean adjustment", rounded),
        ],
        [(label, b.decisions, b.idle, b.adjustment) for label, b in zip(labels, bins, strict=True)],
        f"The gap is between the position held before a decision and that day's {found.reference}. "
        "The opening trade is included. This is an association: gaps differ in more than size.",
    )
    alt = f"Bars of inaction and of mean adjustment, by {gap}. {summary}"
    return [Text(summary), Chart(f"Inaction in {name}", alt, panels, 2, 200), table]


def _gap(one: Bin) -> str:
    return f"over {one.low:g}" if one.high == math.inf else f"{one.low:g}\N{EN DASH}{one.high:g}"
