"""The no-trade band beside Whalley and Wilmott's, and how it shifts with running P&L."""

import numpy as np

from tailhedge.figures import rounded
from tailhedge.report.chart import Chart, Panel, area
from tailhedge.report.hedge.words import MOST_INSTRUMENTS
from tailhedge.report.page import Block, Section, Text
from tailhedge.studies.band import TOLERANCE, Band, no_trade_band, usual_values
from tailhedge.studies.trace import Trace

_NEGLIGIBLE = 1e-3
"""In full hedges."""

Bands = dict[str, Band]
"""By strategy, over the same states."""


def band_section(trace: Trace) -> Section:
    def probe(step: int, **states: np.ndarray) -> Bands:
        policies = {name: trace.fit.strategies[name] for name in ("whalley_wilmott", "learned")}
        return {
            name: no_trade_band(trace, step, policy=p, **states) for name, p in policies.items()
        }

    steps = len(trace.after)
    middle = steps // 2
    by_date = {step: probe(step) for step in sorted({steps // 6, middle, steps * 5 // 6})}
    pnl = usual_values(trace.pnl[middle])
    spots = np.quantile(trace.spot[middle], [0.2, 0.5, 0.8])
    by_spot = [probe(middle, spot=spot, pnl=pnl) for spot in spots]
    blocks: list[Block] = [
        Text(
            "Here the state is held fixed and only the previous position varies, so the band is "
            "read from the policy itself, before any limits or lots. Each edge is where it lands "
            f"after a trade of {TOLERANCE:.0%} of a full hedge. Against spot, running P&L is "
            "held at its median."
        )
    ]
    spot_label = "spot" if trace.fit.spec.market.assets == 1 else "spot of asset 0"
    for index, name in enumerate(trace.instruments[:MOST_INSTRUMENTS]):
        unit = trace.units[index]
        width = _width(by_date[middle], index, name, unit)
        panels = [
            _panel(bands, index, "spot", spot_label, f"Step {step} of {steps}")
            for step, bands in by_date.items()
        ]
        alt = f"The learned and Whalley-Wilmott bands around delta, against spot. {width}"
        blocks += [
            Text(width),
            Chart(f"The no-trade band in {name}", alt, panels, len(panels), 220),
        ]
        if pnl[-1] > pnl[0]:
            shift = _shift([bands["learned"] for bands in by_spot], index, name, unit)
            panels = [
                _panel(
                    bands, index, "pnl", "running P&L", f"Step {middle}, spot {rounded(spot, 4)}"
                )
                for spot, bands in zip(spots, by_spot, strict=True)
            ]
            alt = f"The same bands against running P&L, at three spots. {shift}"
            title = f"The band in {name} against running P&L"
            blocks += [Text(shift), Chart(title, alt, panels, len(panels), 220)]
    return Section("No-trade band", blocks)


def _panel(bands: Bands, index: int, along: str, x: str, title: str) -> Panel:
    # Whalley-Wilmott never trades an instrument that delta does not use.
    used = bands["learned"].delta[index].any()
    traces = []
    for name in bands if used else ["learned"]:
        band = bands[name]
        edges = (edge[index] - band.delta[index] for edge in (band.low, band.high))
        traces.append(area(name, getattr(band, along), *edges))
    return Panel(x, "position minus delta" if used else "position", traces, title)


def _width(bands: Bands, index: int, name: str, unit: float) -> str:
    """Describe the bands in the middle of their row of states."""
    own = bands["learned"]
    state = len(own.spot) // 2

    def words(band: Band) -> str:
        width = float(band.width[index, state])
        if width == np.inf:
            return "a band with no edge within reach"
        return "no band" if width < _NEGLIGIBLE * unit else f"a band {rounded(width, 2)} units wide"

    return (
        f"In {name}, at step {own.step} and a spot of {rounded(own.spot[state], 4)}, the learned "
        f"hedge has {words(own)}. Whalley-Wilmott has {words(bands['whalley_wilmott'])}."
    )


def _shift(bands: list[Band], index: int, name: str, unit: float) -> str:
    """Describe the band that running P&L moves most."""
    edges = np.array([[band.low[index], band.high[index]] for band in bands])
    if not np.isfinite(edges).all():
        return f"The band in {name} has an edge out of reach, so no shift is read from it."
    moves = np.ptp(edges, axis=-1).max(axis=-1)
    band, middle = bands[moves.argmax()], edges[moves.argmax()].mean(axis=0)

    def span(values: np.ndarray) -> str:
        return f"from {rounded(values[0])} to {rounded(values[-1])}"

    if moves.max() < _NEGLIGIBLE * unit:
        return f"As running P&L goes {span(band.pnl)}, the band in {name} does not move."
    return (
        f"As running P&L goes {span(band.pnl)} at a spot of {rounded(band.spot[0], 4)}, where "
        f"delta is {rounded(band.delta[index, 0])}, the middle of the band in {name} goes "
        f"{span(middle)} units, and its width {span(band.width[index])}."
    )
