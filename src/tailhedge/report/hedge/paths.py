"""Sample paths, with delta and the learned position on each."""

import math

import numpy as np

from tailhedge.figures import rounded
from tailhedge.report.chart import Chart, Panel, line
from tailhedge.report.page import Section, Text
from tailhedge.studies.trace import Trace

_ENDINGS = {"Ends low": 0.1, "Ends at the median": 0.5, "Ends high": 0.9}
_MOST_DATES = 500
_MOST_STRIKES = 6


def paths_section(trace: Trace) -> Section:
    spot, steps = trace.spot.T, len(trace.after)
    chosen = np.argsort(spot[:, -1])[[int(rank * len(spot)) for rank in _ENDINGS.values()]]
    dates = np.r_[0 : steps : math.ceil(steps / _MOST_DATES), steps]
    held = np.minimum(dates, steps - 1)  # the last position is kept until the horizon
    strikes = sorted(filter(None, {getattr(leg, "strike", None) for leg in trace.fit.spec.book}))
    levels = [(strike, f"strike {strike:g}") for strike in strikes[:_MOST_STRIKES]]
    panels = [
        Panel("step", "price", [line("price", dates, spot[path, dates])], title, levels=levels)
        for title, path in zip(_ENDINGS, chosen, strict=True)
    ]
    sentences = []
    for index, name in enumerate(trace.instruments):
        positions = {"delta": trace.delta[:, index], "learned": trace.after[:, index]}
        for path in chosen:
            lines = [line(key, dates, x[held, path], steps=True) for key, x in positions.items()]
            panels.append(Panel("step", f"units of {name}", lines))
        gap = positions["learned"] - positions["delta"]
        sentences.append(
            f"In {name}, the learned position is {rounded(np.abs(gap).mean(), 2)} units from "
            f"delta on average, and its mean is {rounded(abs(gap.mean()), 2)} "
            f"{'above' if gap.mean() > 0 else 'below'} delta's."
        )
    ends = ", ".join(rounded(price, 5) for price in spot[chosen, -1])
    alt = f"Three price paths that end at {ends}, above delta and the learned position on each."
    text = " ".join(sentences)
    chart = Chart("Prices and positions on three paths", f"{alt} {text}", panels, 3, 180)
    which = "The paths shown end at the 10th, 50th and 90th percentile of the final price."
    return Section("Sample paths", [Text(f"{text} {which}"), chart])
