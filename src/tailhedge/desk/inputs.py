"""Checking what a person or a feed hands to a desk."""

import math
import numbers
import uuid
from collections.abc import Mapping
from typing import Any

from tailhedge.desk.calendar import parse_time
from tailhedge.desk.terms import Terms
from tailhedge.errors import SpecError

MAX_TEXT = 2000
MAX_VOLATILITY, MAX_SKEW = 5, 15
_MAX_ID = 200


def number(key: str, value: Any) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        result = math.nan
    if not abs(result) <= 1e12:
        raise SpecError(key, f"should be a finite number within 1e12, got {str(value)[:60]!r}")
    return result + 0.0


def price(key: str, value: Any) -> float:
    if (result := number(key, value)) < 1e-12:
        raise SpecError(key, f"should be above zero, got {result:g}")
    return result


def volatility(key: str, value: Any) -> float:
    if str(value).rstrip().endswith("%"):
        raise SpecError(key, f"should be a fraction (0.20 for 20%), got {str(value)[:60]!r}")
    if not 1e-4 <= (result := number(key, value)) < MAX_VOLATILITY:
        raise SpecError(
            key, f"should be a fraction from 0.0001 to under 5 (0.20 for 20%), got {result:g}"
        )
    return result


def contracts(key: str, value: Any, terms: Terms) -> float:
    result, lot = number(key, value), terms.hedge.lot or 1.0
    if not math.isclose(result / lot, round(result / lot), rel_tol=1e-13, abs_tol=1e-6):
        raise SpecError(key, f"should be a whole number of lots of {lot:g}, got {result:.12g}")
    return tidy(round(result / lot) * lot)


def tidy(units: float) -> float:
    """Whole contracts as integers, and three lots of 0.1 as 0.3."""
    units = round(float(units), 9)
    return int(units) if units.is_integer() else units


def near(key: str, value: float, reference: float, what: str, factor: float = 1.25) -> float:
    """A number further than this from another for the same thing is a slip."""
    if not 1 / factor <= value / reference <= factor:
        raise SpecError(key, f"{value:g} is too far from {what}, {reference:.6g}; check it")
    return value


def skew(key: str, volatility: float, market: float) -> float:
    return near(key, volatility, market, "the market's volatility", factor=MAX_SKEW) / market


def day(key: str, value: Any) -> str:
    try:
        return str(parse_time(value).date())
    except SpecError:
        raise SpecError(key, f"should be a date like 2025-02-21, got {str(value)[:60]!r}") from None


def text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= MAX_TEXT:
        raise SpecError(key, f"say why, in 1 to {MAX_TEXT:,} characters")
    return value.strip()


def trade_inputs(terms: Terms, id: Any, time: Any) -> dict[str, Any]:
    """Check the id and the time of a fill or an added trade, where they are given."""
    inputs = {} if time is None else {"time": terms.calendar.moment(time).isoformat()}
    if id is None:
        return inputs
    named = isinstance(id, str | numbers.Integral | uuid.UUID) and not isinstance(id, bool)
    if not named or not 0 < len(name := str(id).strip()) <= _MAX_ID or not name.isprintable():
        raise SpecError("id", f"should be a whole number or 1 to {_MAX_ID} printable characters")
    return {"trade_id": name, **inputs}


def decision_inputs(terms: Terms, given: Mapping[str, Any]) -> dict[str, Any]:
    """In one spelling, so that a repeated call is known for one."""
    inputs: dict[str, Any] = {
        "time": terms.calendar.moment(given["time"]).isoformat(),
        "spot": price("spot", given["spot"]),
        "volatility": volatility("volatility", given["volatility"]),
        "position": contracts("position", given["position"], terms),
    }
    if "future_price" in given:
        inputs["future_price"] = price("future_price", given["future_price"])
    if legs := _pairs("leg_volatilities", given.get("leg_volatilities", {}), "LEG=0.18"):
        inputs["leg_volatilities"] = {
            name: volatility(f"leg_volatilities.{name}", value) for name, value in legs.items()
        }
    if days := _pairs("settlements", given.get("settlements", {}), "2025-02-21=6013.13"):
        inputs["settlements"] = {
            day("settlements", name): price(f"settlements.{name}", value)
            for name, value in days.items()
        }
    return inputs


def _pairs(key: str, given: Any, example: str) -> dict[str, Any]:
    """From a mapping, or from texts like the example."""
    if hasattr(given, "items"):
        pairs = list(given.items())
    elif isinstance(given, list | tuple) and all("=" in str(item) for item in given):
        pairs = [str(item).rsplit("=", 1) for item in given]
    else:
        raise SpecError(key, f"give each as in {example}, got {str(given)[:60]}")
    named = {str(name).strip(): value for name, value in pairs}
    if len(named) < len(pairs):
        raise SpecError(key, "one of these is given twice")
    return named
