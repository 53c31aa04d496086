"""A journal as lists, and as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from tailhedge.desk.journal import Entry
from tailhedge.desk.state import PARTS

_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@])")
_GROUPS = {"decision": "decisions", "refusal": "refusals"}
_COLUMNS = (
    *("id", "kind", "recorded", "time", "spot", "volatility", "position", "future_price"),
    *("proposed", "target", "trade", "source", "reasons", "delta", "band.0", "band.1", "price"),
    *(f"greeks.{name}" for name in ("value", "delta", "gamma", "vega", "theta")),
    *(f"pnl.{name}" for name in ("total", "day", *PARTS)),
    *("policy", "reason", "voided_by", "other"),
)


def record(entry: Entry, voided_by: int | None) -> dict[str, Any]:
    repeat = {"repeat": False} if entry.kind == "decision" else {}
    heading = {"id": entry.id, "kind": entry.kind, "recorded": entry.recorded}
    return heading | entry.inputs | entry.outputs | repeat | {"voided_by": voided_by}


def grouped(records: Iterable[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    groups: dict[str, list[dict[str, Any]]] = {"decisions": [], "refusals": [], "events": []}
    for each in records:
        groups[_GROUPS.get(each["kind"], "events")].append(each)
    return groups


def write_csv(records: Iterable[dict[str, Any]], file: BinaryIO) -> None:
    """A row for each entry. What has no column of its own is in `other`, as JSON."""
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for each in records:
        cells = dict(_cells(each))
        other = {key: cells.pop(key) for key in list(cells) if key not in _COLUMNS}
        other = {key: value for key, value in other.items() if value or value == 0}
        for flag in ("repeat", "future_expired"):
            if not other.get(flag):
                other.pop(flag, None)
        cells["other"] = json.dumps(other) if other else ""
        writer.writerow({key: _inert(value) for key, value in cells.items()})
    text.detach()


def _cells(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if key in ("greeks", "pnl", "band"):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{key}.{name}", part) for name, part in parts)
        else:
            yield key, " | ".join(value) if key == "reasons" else value


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.

    One that splits on semicolons or tabs finds further beginnings inside the text.
    """
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
