"""A sweep of the agent."""

from tailhedge.agent.alerts import distinct
from tailhedge.agent.sweep_results import AgentSweep
from tailhedge.agent.trends import FIGURES, Trend
from tailhedge.figures import percent
from tailhedge.report.agent.findings import (
    SHARE_AXIS,
    SHARPE,
    drawdown_column,
    figure,
    findings,
    log_return,
    return_column,
)
from tailhedge.report.chart import BLUE, Chart, Panel, line
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table

_PHRASES: dict[Trend, str] = {
    "rises": "rises monotonically",
    "falls": "falls monotonically",
    "constant": "does not change",
    "mixed": "is not monotonic",
    "noise": "shows no trend beyond the seeds' noise",
}
_CAVEAT = (
    "Each trial keeps its best epoch on these same validation bars, so the returns flatter. "
    "Train with the values that you choose to get a test score."
)


def sweep_section(sweep: AgentSweep) -> Section:
    blocks: list[Block] = [_table(sweep)]
    figures = _figures(sweep)
    for key, trends in sweep.trends.items():
        parts = (f"{figures[name].label} {_PHRASES[trend]}" for name, trend in trends.items())
        blocks.append(Text(f"As {key} rises: {'; '.join(parts)}."))
    alerts = (a for row in sweep.rows for a in row.alerts if a.kind != "takeover")
    blocks += [Text(_CAVEAT), *findings(distinct(alerts))]
    if len(sweep.keys) == 1:
        blocks.append(_chart(sweep))
    return Section("Sweep", blocks)


def _figures(sweep: AgentSweep) -> dict[str, Column]:
    columns = {
        "activation": Column("penalty activation", percent),
        "hold_share": Column("HOLD share", percent),
        "q_spread": Column("Q-spread", figure),
        "net_return": return_column(sweep.compounded),
        "sharpe": SHARPE,
        "max_drawdown": drawdown_column(sweep.compounded),
        "buy_and_hold": return_column(sweep.compounded, "buy-and-hold"),
    }
    return {name: columns[name] for name in sweep.rows[0].means}


def _table(sweep: AgentSweep) -> Table:
    columns = [*map(Column, sweep.keys), *_figures(sweep).values()]
    rows = [
        [*point.values(), *row.means.values()]
        for point, row in zip(sweep.points, sweep.rows, strict=True)
    ]
    title = "Matched trials on validation bars"
    if all(row.seeds for row in sweep.rows):
        title += ", as means over seeds"
        columns.append(Column("std of log return" if sweep.compounded else "its std", log_return))
        for cells, seeds in zip(rows, (row.seeds or {} for row in sweep.rows), strict=True):
            cells.append(seeds["spread"]["learned"]["net_return"]["std"])
    return Table(title, columns, rows)


def _chart(sweep: AgentSweep) -> Chart:
    (key,), labels, table = sweep.keys, [str(row.value) for row in sweep.rows], sweep.table()
    panels = [
        Panel(
            key,
            "log return" if name == "net_return" and sweep.compounded else column.label,
            [line("", labels, table[name].astype(float), BLUE, markers=True)],
            x_axis={"type": "category"},
            y_axis=SHARE_AXIS if column.format is percent else {},
        )
        for name, column in _figures(sweep).items()
        if name in FIGURES and table[name].notna().any()
    ]
    return Chart(f"By {key}", "The table's figures against the value swept.", panels, 2, 190)
