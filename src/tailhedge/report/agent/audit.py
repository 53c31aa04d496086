"""The audit of the reward and of the inputs."""

from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.reward import PNL
from tailhedge.figures import percent
from tailhedge.report.agent.findings import count, figure, findings
from tailhedge.report.audit import STATUS
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table


def audit_section(audit: AgentAudit) -> Section:
    sound = [Text("The audit finds no fault in any term or input.", "good")]
    blocks: list[Block] = [_terms(audit), *(findings(audit.alerts) or sound)]
    if audit.inputs:
        blocks.append(_inputs(audit))
    if shaping := [name for name in audit.terms if name != PNL]:
        blocks += [
            _rates("Firing rate by span", "span", shaping, audit.by_span),
            _rates("Firing rate by period", "period", shaping, audit.by_period),
        ]
    if audit.candidates:
        columns = [Column("candidate"), Column("threshold", figure)]
        columns += [Column(span, percent) for span in audit.spans]
        rows = [(c.name, c.threshold, *c.rates.values()) for c in audit.candidates]
        blocks.append(Table("Share of moves that reach each threshold", columns, rows))
    suggestion = (
        f"Suggested for a HOLD penalty: a threshold of {figure(audit.suggested_threshold)} and a "
        f"weight of {figure(audit.suggested_weight)}."
    )
    return Section("Audit", [*blocks, Text(suggestion)])


def _terms(audit: AgentAudit) -> Table:
    columns = [
        Column("term"),
        STATUS,
        Column("fires on", percent),
        Column("firings", count),
        Column("weight", figure),
        Column("threshold", figure),
        Column("size / P&L", lambda ratio: f"{ratio:,.2f}"),
        Column("dominant", lambda dominant: "yes" if dominant else "no"),
    ]
    rows = [
        (name, t.status, t.activation, t.firings, t.weight, t.threshold, t.size_to_pnl, t.dominant)
        for name, t in audit.terms.items()
    ]
    span = audit.spans["training"]
    return Table(f"Reward terms on {span['bars']:,} training bars", columns, rows)


def _inputs(audit: AgentAudit) -> Table:
    columns = [
        Column("input"),
        STATUS,
        Column("span"),
        Column("mean", figure),
        Column("std", figure),
    ]
    columns += [Column("missing", percent), Column("clipped", percent)]
    columns.append(Column("with next return", "{:z.3f}".format))
    rows = [
        (
            name,
            each.status,
            span,
            *vars(s).values(),
            each.correlation if span == "training" else None,
        )
        for name, each in audit.inputs.items()
        for span, s in each.spans.items()
    ]
    return Table("Inputs by span", columns, rows, "The last column is a rank correlation.")


def _rates(title: str, label: str, names: list[str], rates: dict[str, dict[str, float]]) -> Table:
    columns = [Column(label), *(Column(name, percent) for name in names)]
    rows = [(row, *(rates[name][row] for name in names)) for row in rates[names[0]]]
    return Table(title, columns, rows)
