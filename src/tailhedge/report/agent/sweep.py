"""A sweep of the agent."""

from tailhedge.agent.alerts import distinct
from tailhedge.agent.sweep_results import AgentSweep, Trend
from tailhedge.figures import percent
from tailhedge.report.agent.findings import SHARE_AXIS, figure, findings, log_return
from tailhedge.report.chart import BLUE, Chart, Panel, line
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table

_FIGURES = {
    "activation": Column("penalty activation", percent),
    "hold_share": Column("HOLD share", percent),
    "q_spread": Column("Q-spread", figure),
}
_PHRASES: dict[Trend, str] = {
    "rises": "rises monotonically",
    "falls": "falls monotonically",
    "constant": "does not change",
    "mixed": "is not monotonic",
}
_CAVEAT = (
    "Each trial keeps its best epoch on these same validation bars, so the returns flatter. "
    "Train with the values that you choose to get a test score."
)


def sweep_section(sweep: AgentSweep) -> Section:
    blocks: list[Block] = [_table(sweep)]
    for key, trends in sweep.trends.items():
        parts = (
            f"{_figures(sweep)[name].label} {_PHRASES[trend]}" for name, trend in trends.items()
        )
        blocks.append(Text(f"As {key} rises: {'; '.join(parts)}."))
    alerts = (a for row in sweep.rows for a in row.alerts if a.kind != "takeover")
    blocks += [Text(_CAVEAT), *findings(distinct(alerts))]
    if len(sweep.keys) == 1:
        blocks.append(_chart(sweep))
    return Section("Sweep", blocks)


def _figures(sweep: AgentSweep) -> dict[str, Column]:
    label = "net return" if sweep.compounded else "old score"
    return _FIGURES | {"net_return": Column(label, log_return)}


def _table(sweep: AgentSweep) -> Table:
    columns = [*map(Column, sweep.keys), *_figures(sweep).values()]
    rows = [
        [*point.values(), *row.means.values()]
        for point, row in zip(sweep.points, sweep.rows, strict=True)
    ]
    title = "Matched trials on validation bars"
    if all(row.seeds for row in sweep.rows):
        title += ", as means over seeds"
        columns.append(Column("its std", log_return))
        for cells, seeds in zip(rows, (row.seeds or {} for row in sweep.rows), strict=True):
            cells.append(seeds["spread"]["learned"]["net_return"]["std"])
    return Table(title, columns, rows)


def _chart(sweep: AgentSweep) -> Chart:
    (key,), labels, table = sweep.keys, [str(row.value) for row in sweep.rows], sweep.table()
    panels = [
        Panel(
            key,
            column.label,
            [line("", labels, table[name].astype(float), BLUE, markers=True)],
            x_axis={"type": "category"},
            y_axis=SHARE_AXIS if column.format is percent else {},
        )
        for name, column in _figures(sweep).items()
        if table[name].notna().any()
    ]
    return Chart(f"By {key}", "The table's figures against the value swept.", panels, 2, 190)
