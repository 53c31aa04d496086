"""The trace of one reward term."""

from tailhedge.agent.trace import Trace
from tailhedge.figures import percent
from tailhedge.report.agent.findings import figure
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table


def trace_section(trace: Trace) -> Section:
    columns = [
        Column("stage"),
        Column("measure"),
        Column("term on", figure),
        Column("term off", figure),
        Column("change", percent),
        Column("signal", lambda carries: "carried" if carries else "none"),
    ]
    rows = [
        (s.name.replace("_", " "), s.measure, s.on, s.off, s.change, s.carries)
        for s in trace.stages
    ]
    pushes = ", ".join(f"Q({name.upper()}) by {push:+z.3g}" for name, push in trace.q_push.items())
    return Section(
        "Trace",
        [
            Table(f"{trace.term} on and off, on the same batch", columns, rows),
            Text(f"Per unit of learning rate, its gradient moves {pushes}."),
            Text(trace.finding, "bad" if trace.lost_at else "good"),
        ],
    )
