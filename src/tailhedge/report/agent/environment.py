"""The audit of any environment's reward."""

from tailhedge.agent.env_audit import EnvAudit
from tailhedge.figures import percent
from tailhedge.report.agent.findings import SHARE_AXIS, count, figure, findings, lines, sentence
from tailhedge.report.audit import STATUS
from tailhedge.report.chart import Chart, Panel
from tailhedge.report.page import Page, Section, Text
from tailhedge.report.table import Column, Table


def env_section(audit: EnvAudit) -> Section:
    columns = [Column("term"), STATUS, Column("fires on", percent), Column("firings", count)]
    columns += [Column("mean", figure), Column("mean size", figure), Column("share", percent)]
    columns.append(Column("dominant", lambda dominant: "yes" if dominant else "no"))
    rows = [(name, *vars(term).values()) for name, term in audit.terms.items()]
    table = Table(f"Reward terms over {audit.steps:,} steps", columns, rows)
    sound = [Text("The terms add up to the reward, and the audit finds no fault in any.", "good")]
    rates = {name: [each.get(name, 0) for each in audit.history.values()] for name in audit.terms}
    panel = Panel("step", "activation", lines(list(audit.history), rates), y_axis=SHARE_AXIS)
    chart = Chart("Firing rates", "The share of recent steps on which each term was paid.", [panel])
    return Section("Audit", [table, *(findings(audit.alerts) or sound), chart])


def env_report(audit: EnvAudit) -> Page:
    """Give the page of an environment's audit."""
    alarms = [sentence(alert) for alert in audit.alerts if alert.level == "critical"]
    return Page("Reward audit", f"{audit.steps:,} steps", [env_section(audit)], alarms)
