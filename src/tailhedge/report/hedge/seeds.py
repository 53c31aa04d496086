"""The spread across training seeds."""

from typing import Any

from tailhedge.figures import rounded
from tailhedge.report.hedge.words import Scored, money_for
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table


def seeds_section(run: Scored, seeds: dict[str, Any]) -> Section:
    money, label = money_for(run.scores, run.spec.risk.degree), run.spec.risk.label
    risks = [
        {name: s["risk"] for name, s in row["strategies"].items() if name != "robust"}
        for row in seeds["rows"]
    ]
    leads = [-risk.pop("learned") + min(risk.values()) for risk in risks]
    wins, ties = sum(lead > 0 for lead in leads), leads.count(0)
    count = f"{wins} of {len(risks)} seeds" + f", and shares it with {ties}" * bool(ties)
    spread = {name: figures["risk"] for name, figures in seeds["spread"].items()}
    ranges = {
        name: f"ranges from {money(own['min'])} to {money(own['max'])}, with a standard deviation "
        f"of {rounded(own['std'], 2)}."
        for name, own in spread.items()
    }
    aside, robust = "", ""
    if "robust" in ranges:
        aside, robust = ", robust aside,", f" The robust hedge {ranges['robust']}"
    finding = Text(
        f"The learned hedge has the lowest {label}{aside} with {count}. "
        f"It {ranges['learned']}{robust}",
        "good" if wins == len(risks) else "warning" if wins or ties else "bad",
    )
    formats = {"mean": money, "std": rounded, "min": money, "max": money}
    table = Table(
        f"{label} across {len(risks)} training seeds",
        [Column("strategy"), *(Column(key, show) for key, show in formats.items())],
        [(name, *(figures[key] for key in formats)) for name, figures in spread.items()],
        "Every seed is scored on the same test paths, so this is the spread of training alone. "
        f"The saved policy is that of seed {run.spec.seed}, whatever its rank.",
    )
    return Section("Seeds", [finding, table])
