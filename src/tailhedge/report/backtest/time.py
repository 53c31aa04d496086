"""P&L through time, and year by year."""

import math

import numpy as np

from tailhedge.backtesting.replay import WATCHED
from tailhedge.backtesting.result import Backtest
from tailhedge.report.chart import GREY, Chart, Panel, bars, line
from tailhedge.report.hedge.words import money_for
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table

_MOST_POINTS = 4000


def time_section(result: Backtest) -> Section:
    starts, money = result.episodes.starts, money_for(result.scores)
    # In a long series, each point stands for the worst of a few episodes.
    edges = np.arange(0, len(starts), math.ceil(len(starts) / _MOST_POINTS))
    dates, length = result.line.iso(starts[edges]), (result.episodes.ends - starts).mean()
    pnl = {name: result.results[name].pnl.astype(np.float64) for name in WATCHED}
    each = [line(name, dates, np.minimum.reduceat(x, edges), width=1) for name, x in pnl.items()]
    total = [
        line(name, dates, np.add.reduceat(x, edges).cumsum() / length) for name, x in pnl.items()
    ]
    volatility = line("", dates, result.line.volatility[starts[edges]], GREY, width=1)
    panels = [
        Panel("", "final P&L", each, "Each episode"),
        Panel("", "P&L", total, "Added up, with one book open on average"),
        Panel(
            "the episode's first date",
            "volatility",
            [volatility],
            f"The {result.line.basis} volatility",
            y_axis={"tickformat": ".0%"},
        ),
    ]
    sums = ", ".join(f"{money(x.sum() / length)} for {name}" for name, x in pnl.items())
    text = (
        f"Dealing 1/{length:.0f} of the book at every start keeps about one book open. Over the "
        f"test that adds up to {sums}."
    )
    chart = Chart("P&L through time", f"P&L by first date. {text}", panels, panel_height=180)
    return Section("Through time", [Text(text), chart])


def years_section(result: Backtest) -> Section:
    risk, years = result.spec.risk, result.dates["start"].astype("M8[Y]").astype(str)
    rows = []
    for year in np.unique(years):
        losses = [-result.results[name].pnl[years == year] for name in WATCHED]
        means = (-float(x.mean(dtype=np.float64)) for x in losses)
        rows.append((str(year), len(losses[0]), *map(risk, losses), *means))
    labels = np.unique(years)
    risks = {name: np.array([row[2 + i] for row in rows]) for i, name in enumerate(WATCHED)}
    text = (
        f"The learned hedge has a lower {risk.label} than delta in "
        f"{(risks['learned'] < risks['delta']).sum()} of {len(rows)} years, and than the rule in "
        f"{(risks['learned'] < risks['rule']).sum()}. One year's tail is often a single event."
    )
    money, risk_money = money_for(result.scores), money_for(result.scores, risk.degree)
    table = Table(
        "Results by the year in which an episode starts",
        [
            Column("year"),
            Column("episodes", "{:,}".format),
            *(Column(f"{risk.label}, {name}", risk_money) for name in WATCHED),
            *(Column(f"mean P&L, {name}", money) for name in WATCHED),
        ],
        rows,
    )
    traces = [bars(name, labels, values) for name, values in risks.items()]
    panel = Panel("year", risk.label, traces, x_axis={"type": "category"})
    return Section("By year", [Text(text), Chart(f"{risk.label} by year", text, [panel]), table])
