"""Sample paths, with delta and the learned position on each."""

import math

import numpy as np

from tailhedge.contracts import Basket
from tailhedge.figures import rounded
from tailhedge.report import chart
from tailhedge.report.chart import GREEN, PURPLE, Chart, Panel, line
from tailhedge.report.hedge.words import MOST_INSTRUMENTS
from tailhedge.report.page import Block, Section, Text
from tailhedge.studies.trace import Trace

_ENDINGS = {"Ends low": 0.1, "Ends at the median": 0.5, "Ends high": 0.9}
_LEVELS = {"strike": GREEN, "barrier": PURPLE}
_MOST_DATES = 500
_MOST_LEVELS = 6


def paths_section(trace: Trace) -> Section:
    hedges = trace.fit.spec.hedges
    shown = dict(enumerate(hedges[:MOST_INSTRUMENTS]))
    which = "The paths shown end at the 10th, 50th and 90th percentile of the final price."
    if len(shown) < len(hedges):
        which += f" Charts cover the first {len(shown)} instruments; the audit, all {len(hedges)}."
    blocks: list[Block] = [Text(which)]
    for asset in sorted({hedge.asset for hedge in shown.values()}):
        blocks += _blocks(trace, asset, [i for i, hedge in shown.items() if hedge.asset == asset])
    return Section("Sample paths", blocks)


def _blocks(trace: Trace, asset: int, instruments: list[int]) -> list[Block]:
    spot, steps = np.atleast_3d(trace.paths["spot"])[:, :, asset], len(trace.after)
    chosen = np.argsort(spot[:, -1])[[int(rank * len(spot)) for rank in _ENDINGS.values()]]
    dates = np.r_[0 : steps : math.ceil(steps / _MOST_DATES), steps]
    held = np.minimum(dates, steps - 1)  # the last position is kept until the horizon
    levels = _levels(trace, asset, spot.min(), spot.max())
    panels = [
        Panel("step", "price", [line("price", dates, spot[path, dates]), *levels], title)
        for title, path in zip(_ENDINGS, chosen, strict=True)
    ]
    sentences, reference = [], trace.reference
    for index in instruments:
        name = trace.instruments[index]
        positions = {reference: trace.delta[:, index], "learned": trace.after[:, index]}
        for path in chosen:
            lines = [line(key, dates, x[held, path], steps=True) for key, x in positions.items()]
            panels.append(Panel("step", f"position in {name}", lines))
        gap = positions["learned"] - positions[reference]
        sentences.append(
            f"In {name}, the learned position is {rounded(np.abs(gap).mean(), 2)} units from "
            f"{reference} on average, and its mean is {rounded(abs(gap.mean()), 2)} "
            f"{'above' if gap.mean() > 0 else 'below'} {reference}'s."
        )
    ends, text = ", ".join(rounded(price, 5) for price in spot[chosen, -1]), " ".join(sentences)
    alt = f"Three price paths that end at {ends}, above {reference} and the learned position."
    whose = f" of asset {asset}" if trace.fit.spec.market.assets > 1 else ""
    title = f"Prices and positions on three paths{whose}"
    return [Text(text), Chart(title, f"{alt} {text}", panels, 3, 180)]


def _levels(trace: Trace, asset: int, low: float, high: float) -> list[chart.Trace]:
    """The strikes and barriers on this asset that any path reaches, the largest legs' first."""
    legs = (leg for leg in trace.fit.spec.book if not isinstance(leg, Basket))
    found = dict.fromkeys(
        (key, level)
        for leg in sorted(legs, key=lambda leg: -abs(leg.quantity * leg.multiplier))
        for key in _LEVELS
        if leg.asset == asset and low <= (level := getattr(leg, key, None) or math.nan) <= high
    )
    return [
        line(key, [0, len(trace.after)], [level] * 2, _LEVELS[key], dash="dot", width=1.5)
        for key, level in list(found)[:_MOST_LEVELS]
    ]
