"""How well a calibrated market fits: simulated against real returns, or model against smiles."""

from typing import Any

import numpy as np

from tailhedge.calibration.facts import LAGS, PATHS, TAIL_SHARES, Facts
from tailhedge.calibration.result import Calibration
from tailhedge.figures import percent
from tailhedge.report.chart import BLUE, RED, Chart, Panel, area, line
from tailhedge.report.hedge.words import listed
from tailhedge.report.page import Block, Code, Page, Section, Text
from tailhedge.report.table import Column, Table

_SHARE, _NUMBER = "{:.2%}".format, "{:z.2f}".format
_FIGURES = {
    "volatility": ("volatility", percent),
    "skewness": ("skewness", _NUMBER),
    "excess_kurtosis": ("excess kurtosis", _NUMBER),
    "quantile_1": ("1% quantile", _SHARE),
    "quantile_99": ("99% quantile", _SHARE),
    "clustering_1": ("clustering at 1 bar", _NUMBER),
    "clustering_20": ("clustering at 20 bars", _NUMBER),
    "leverage_1": ("leverage", _NUMBER),
}


def calibration_report(result: Calibration) -> Page:
    fit = _smiles(result) if result.facts is None else _returns(result, result.facts)
    notes = [Text(note, "warning") for note in result.notes]
    # The note on a bound comes before any figure that could pass for a good fit.
    first = bool(result.at_bound)
    sections = [
        Section("Fit", [*notes[:first], fit[0], *notes[first:], *fit[1:]]),
        Section("Market", [Code(result.to_toml())]),
    ]
    return Page("Calibration", f"{result.market.tag} fitted to {result.source}", sections)


def _returns(result: Calibration, facts: Facts) -> list[Block]:
    data, kept = result.data, getattr(result.market, "drift", None) is not None
    missed = [_FIGURES[name][0] for name, fact in facts.figures.items() if not fact.matched]
    finding = f"misses the real {listed(missed)}" if missed else "matches every statistic below"
    text = (
        f"Fitted to {data['returns']:,} returns from {data['first_date']} to {data['last_date']}; "
        f"use it with schedule.steps_per_year = {data['steps_per_year']:g}. Their drift of "
        f"{percent(data['drift'])} a year is {'kept' if kept else 'left out'}. The model {finding}."
    )
    rows = []
    for name, fact in facts.figures.items():
        label, show = _FIGURES[name]
        spread = f"{show(fact.low)} to {show(fact.high)}"
        rows.append(
            (label, show(fact.real), show(fact.median), spread, "yes" if fact.matched else "no")
        )
    table = Table(
        "Real against simulated log returns",
        [
            Column("statistic"),
            *(Column(label, str) for label in ("real", "simulated", "90% of simulations")),
            Column("within", str, lambda within: "good" if within == "yes" else "warning"),
        ],
        rows,
        f"Of {PATHS} simulated histories. Clustering is the correlation of a move's size with a "
        "later one's. Leverage is that of a move with the next one's size.",
    )

    def panel(name: str, x: np.ndarray, title: str, *labels: str, **axes: Any) -> Panel:
        real, low, median, high = facts.curves[name]
        traces = [
            area("90% of simulations", x, low, high, BLUE),
            line("simulated", x, median, BLUE),
        ]
        traces.append(line("real", x, real, RED, markers=True))
        return Panel(labels[0], labels[1], traces, title, **axes)

    shares = {"type": "log", "tickformat": "~%", "dtick": 1}
    tails = {"x_axis": shares, "y_axis": {"tickformat": "~%"}}
    panels = [
        panel("falls", TAIL_SHARES, "The lower tail", "share of bars", "fall exceeded", **tails),
        panel("rises", TAIL_SHARES, "The upper tail", "share of bars", "rise exceeded", **tails),
        panel("clustering", LAGS, "Clustering", "bars later", "correlation of sizes"),
        panel("leverage", LAGS, "Leverage", "bars later", "of a move with a later size"),
    ]
    return [Text(text), table, Chart("Tails, clustering and leverage", text, panels, 2, 220)]


def _smiles(result: Calibration) -> list[Block]:
    assert result.smiles is not None
    fit, counts, expiries = result.summary()["fit"], result.data["quotes"], result.expiries()
    text = (
        f"Fitted to {counts['fitted']:,} of the {counts['listed']:,} quotes of "
        f"{result.data['date']}; {counts['no_bid']:,} had no bid and were left out. The error in "
        f"implied volatility is {100 * fit['rmse']:.2f} points (root mean square), and "
        f"{100 * fit['largest_error']:.2f} at most."
    )
    table = Table(
        "Model against market implied volatility",
        [
            Column("expiry"),
            Column("quotes", str),
            Column("years", "{:.3f}".format),
            Column("forward", "{:,.6g}".format),
            *(Column(label, _SHARE) for label in ("market", "model", "error")),
        ],
        list(expiries.itertuples(name=None)),
        "Market and model are at the strike nearest the forward. The error is over all strikes.",
    )
    panels = [
        Panel(
            "strike",
            "volatility",
            [
                area("bid to ask", quotes["strike"], quotes["bid"], quotes["ask"], RED),
                line("market", quotes["strike"], quotes["market"], RED, markers=True, width=0),
                line("model", quotes["strike"], quotes["model"], BLUE),
            ],
            str(expiry.date()),
            x_axis={"tickformat": ","},
            y_axis={"tickformat": ".1~%"},
        )
        for expiry, quotes in result.smiles.groupby("expiry")
    ]
    return [Text(text), table, Chart("Smiles", text, panels, min(len(panels), 3), 170)]
