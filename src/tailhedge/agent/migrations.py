"""Bringing agents and sweeps of format 1 into today's form.

Format 1 scored a strategy by summing its position times the log return, and dated a bar by the
end of its move. Its scores are kept, and marked as being no account's.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from tailhedge.agent.alerts import Alert
from tailhedge.agent.scoring import book_positions
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.tape import Tape
from tailhedge.data import Prices

_OLD_SCORES = (
    "This was saved by tailhedge 0.2.0 or earlier. Its scores are sums of position times log "
    "return, which no account earns: they overstate short and leveraged results"
)


def upgrade_summary(summary: dict[str, Any], spec: AgentSpec, bars: pd.DataFrame) -> dict[str, Any]:
    message = f"{_OLD_SCORES}, so no edge is claimed on them."
    # Other costs need the closes, and closing for breaks the breaks, which were not saved.
    if spec.costs.kinds == ["proportional"] and spec.agent.gaps == "hold":
        tape = Tape(bars["move"].to_numpy(), np.zeros(len(bars), bool), np.zeros(len(bars)))
        booked = book_positions(spec.broker, tape, bars[["position"]].to_numpy(float))
        made = np.expm1(booked.balance.log_equity[-1, 0])
        message += f" An account that took the agent's positions would have made {made:+.2%}."
    return summary | {
        "strategies": _scores(summary["strategies"]),
        "compounded": False,
        "edge": False,
        "trials": None,
        "folds_kept": 1,
        "audit": summary["audit"] | {"inputs": {}, "cadences": {}},
        "alerts": [_alert(f"{message} Train again for today's scores."), *summary["alerts"]],
    }


def upgrade_bars(bars: pd.DataFrame, summary: dict[str, Any], spec: AgentSpec) -> pd.DataFrame:
    """Date each bar by its decision, or by NaT where that time was not saved."""
    before = pd.Timestamp(summary["folds"][0]["spans"]["validation"]["last"])
    ends = pd.DatetimeIndex(bars.index).insert(0, before)
    closes = pd.Series(ends, np.arange(len(ends), dtype=float))
    if spec.agent.gaps == "close":
        # The first bar after a break earned nothing, so it has no row.
        after = ends.get_indexer(Prices(pd.DataFrame(index=ends), "", {}).gaps().index)
        closes = closes.reindex(np.sort(np.r_[closes.index, after - 0.5]))
    decided = closes.shift(1 + spec.agent.lag).loc[np.arange(1.0, len(ends))]
    dated = bars.copy()
    dated.insert(3, "end", bars.index)
    return dated.set_axis(pd.DatetimeIndex(decided, name=bars.index.name))


def upgrade_sweep(summary: dict[str, Any]) -> dict[str, Any]:
    alert = _alert(
        f"{_OLD_SCORES}. Its trends ignore the seeds' noise. Sweep again for today's scores."
    )
    rows = [
        row | {"strategies": _scores(row["strategies"]), "alerts": [alert, *row["alerts"]]}
        for row in summary["rows"]
    ]
    return summary | {"rows": rows, "compounded": False, "seed_noise": None}


def _scores(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: score | {"ruined": None} for name, score in scores.items()}


def _alert(message: str) -> dict[str, str]:
    return dataclasses.asdict(Alert("old_scores", "", "critical", message))
