"""Where a desk stands: its book, its policy, and how near each limit and trigger is."""

from typing import Any

import numpy as np

from tailhedge.desk.journal import FORMAT
from tailhedge.desk.policy import Validated
from tailhedge.desk.state import CONTRACT, State
from tailhedge.desk.terms import Terms
from tailhedge.desk.triggers import triggers
from tailhedge.limits import Watch


def status(
    terms: Terms, live: Validated, state: State, refusals: int, voids: int
) -> dict[str, Any]:
    near, counts = triggers(terms, live, state), state["counts"]
    return {
        "format": FORMAT,
        "calendar": terms.calendar.name,
        "underlying": state["underlying"],
        **{key: state[key] for key in ("time", "spot", "volatility", "pnl")},
        "position": state["expected"],
        "stopped": bool(state["stopped"]),
        "stopped_by": state["stopped"],
        "decisions": counts.get("decisions", 0),
        "fallbacks": counts.get("fallback", 0),
        "not_finite": counts.get("not_finite", 0),
        "refusals": refusals,
        "voided": voids,
        "book": [
            {key: leg[key] for key in ("name", *CONTRACT, "quantity", "multiplier")}
            | {"volatility": leg["skew"] * state["volatility"]}
            for leg in state["legs"]
        ],
        "future_expiry": state["expiry"],
        "policy": state["policy"],
        "range": {name: list(ends) for name, ends in live.envelope._asdict().items()},
        "validation": live.validation,
        "limits": _limits(terms, state),
        "triggers": near,
        "refit_due": any(each["fired"] for each in near.values()),
    }


def _limits(terms: Terms, state: State) -> dict[str, dict[str, Any]]:
    """For each limit that is set: where the desk stands, and how often the limit has bound."""
    limits, watch = terms.limits, Watch(False, state["loss_start"], state["day_start"])
    gauges = {
        "max_position": (abs(state["expected"]), limits.max_position),
        "max_trade": (abs(state["trade"]), limits.max_trade),
        **limits.losses(watch, state["pnl"]),
    }
    found = {}
    for name, (value, given) in gauges.items():
        if given is not None:
            value, limit = max(value, 0.0), float(np.ravel(given)[0])
            used, bound = value / limit if limit else None, state["counts"].get(name, 0)
            found[name] = {"value": value, "limit": limit, "used": used, "bound": bound}
    return found
