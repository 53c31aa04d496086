"""When a refit is due, and how near each trigger is."""

from typing import Any

import numpy as np

from tailhedge.desk.policy import Validated
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms


def error_ratio(errors: Any, variances: Any, floor: float) -> Any:
    """Hedging error over what the marks expected, in root mean square. Days are the last axis."""
    expected = np.maximum(variances, max(floor, 1e-24))
    return np.sqrt(np.square(errors).sum(axis=-1) / expected.sum(axis=-1))


def triggers(terms: Terms, live: Validated, state: State) -> dict[str, dict[str, Any]]:
    validation, days = live.validation, np.reshape(state["errors"], (-1, 2))
    error = (
        float(error_ratio(days[:, 0], days[:, 1], validation["error_floor"])) if len(days) else 0.0
    )
    gauges = {
        **{name: (days, terms.days_outside) for name, days in state["days_outside"].items()},
        "hedging_error": (error, validation["error_limit"]),
        "book_changed": (state["revision"] - live.revision, 1),
        "not_valid": (int(not live.passed), 1),
    }
    found: dict[str, dict[str, Any]] = {
        name: {
            "value": value,
            "limit": limit,
            "fired": bool(state["legs"]) and value >= limit > 0,
            "refits": state["counts"].get(f"refit.{name}", 0),
            "fallbacks": state["counts"].get(name, 0),
        }
        for name, (value, limit) in gauges.items()
    }
    found["hedging_error"] |= {"days": len(days), "days_needed": terms.error_days}
    found["hedging_error"]["fired"] &= len(days) >= terms.error_days
    return found
