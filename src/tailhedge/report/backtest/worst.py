"""The worst episodes, with their dates and the positions held."""

import numpy as np

from tailhedge.backtesting.replay import WATCHED
from tailhedge.backtesting.result import Backtest
from tailhedge.figures import money_format, percent
from tailhedge.report.chart import Chart, Panel, line
from tailhedge.report.hedge.words import MOST_INSTRUMENTS, money_for
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table

_LISTED = 8
_DRAWN = 3


def worst_section(result: Backtest) -> Section:
    worst, money = _worst(result), money_for(result.scores)
    starts, ends, history = result.episodes.starts, result.episodes.ends, result.line

    def held(name: str, episode: int) -> np.ndarray:
        return result.held[name][episode, : ends[episode] - starts[episode]]

    def row(episode: int) -> tuple:
        first, last, own = starts[episode], ends[episode], held("learned", episode)[:, 0]
        return (
            *history.iso([first, last]),
            history.price[last] / history.price[first] - 1,
            history.volatility[first],
            *(float(result.results[name].pnl[episode]) for name in WATCHED),
            *map(float, (own[0], own.min(), own.max())),
        )

    units = money_format(float(np.abs(result.held["learned"][:, :, 0]).max()) / 2)
    table = Table(
        "The worst episodes that do not overlap",
        [
            Column("start"),
            Column("end", str),
            *(Column(label, percent) for label in ("price move", "volatility")),
            *(Column(f"P&L, {name}", money) for name in WATCHED),
            *(Column(f"{label} held", units) for label in ("first", "least", "most")),
        ],
        list(map(row, worst)),
        "Ranked by the greater loss of delta and the learned hedge. Volatility is the first "
        "date's. The amounts held are the learned hedge's, in the first instrument.",
    )
    drawn, panels = worst[:_DRAWN], []
    dates = {e: history.iso(slice(starts[e], ends[e] + 1)) for e in drawn}
    axis = {"nticks": 4, "tickformat": "%d %b" if history.daily else "%d %b %H:%M"}
    for e in drawn:
        price = line("price", dates[e], history.price[starts[e] : ends[e] + 1])
        panels.append(Panel("", "price", [price], f"From {dates[e][0]}", x_axis=axis))
    for index, hedge in enumerate(result.spec.hedges[:MOST_INSTRUMENTS]):
        for e in drawn:
            steps = {name: held(name, e)[:, index] for name in WATCHED}
            lines = [line(name, dates[e], np.r_[x, x[-1]], steps=True) for name, x in steps.items()]
            panels.append(Panel("", f"units of {hedge.tag or 'the hedge'}", lines, x_axis=axis))
    text = " ".join(
        f"The worst loss of {name} is {money(-pnl.min())}, in the episode from "
        f"{history.iso(starts[pnl.argmin()])}."
        for name, pnl in (
            ("the learned hedge", result.results["learned"].pnl),
            ("delta", result.results["delta"].pnl),
        )
    )
    chart = Chart("Prices and positions in the worst episodes", text, panels, len(drawn), 170)
    return Section("Worst episodes", [Text(text), table, chart])


def _worst(result: Backtest) -> list[int]:
    """Neighbours of a bad episode are bad for the same reason, so they are passed over."""
    pnl = np.minimum(result.results["learned"].pnl, result.results["delta"].pnl)
    starts, ends = result.episodes.starts, result.episodes.ends
    chosen: list[int] = []
    while len(chosen) < _LISTED and np.isfinite(pnl).any():
        chosen.append(episode := int(pnl.argmin()))
        pnl[(starts < ends[episode]) & (ends > starts[episode])] = np.inf
    return chosen
