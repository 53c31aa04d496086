"""The values of `splits`, `bad_ticks` and `real_moves`, from a spec, Python or a command line."""

import datetime
import re
from collections.abc import Mapping

from tailhedge.errors import InputError

EVERY_MOVE = "all"
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SHARES = r"(\d{1,6}(?:\.\d+)?)"
_RATIO = re.compile(rf"{_SHARES}(?:(?::|/|[- ]for[- ]){_SHARES})?")


def parse_splits(value: object) -> tuple[str, ...]:
    """Write each split as text such as 2024-04-09=2:1, from that or a table from day to ratio."""
    pairs = (str(item).partition("=")[::2] for item in _items(value))
    splits = {}
    for day, ratio in value.items() if isinstance(value, Mapping) else pairs:
        shares = _RATIO.fullmatch(str(ratio).strip())
        if not shares or not float(shares[1]) * float(shares[2] or 1):
            raise InputError(
                'a split is a day with new shares to old, as in { 2024-04-09 = "2:1" } '
                "(--splits 2024-04-09=2:1)"
            )
        splits[_moment(day)[:10]] = f"{shares[1]}:{shares[2] or 1}"
    return tuple(f"{day}={ratio}" for day, ratio in sorted(splits.items()))


def parse_bad_ticks(value: object) -> tuple[str, ...]:
    """Write each day or time as ISO text."""
    return tuple(map(_moment, _items(value)))


def parse_real_moves(value: object) -> tuple[str, ...]:
    """Write each day or time as ISO text, unless every move is declared to be real."""
    return (EVERY_MOVE,) if EVERY_MOVE in _items(value) else parse_bad_ticks(value)


def _items(value: object) -> list[object]:
    """A list may be one value alone, and each text in it several with commas between."""
    values = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return [x for each in values for x in (each.split(",") if isinstance(each, str) else [each])]


def _moment(value: object) -> str:
    text = str(value).strip()
    try:
        time = datetime.datetime.fromisoformat(text if _DAY.match(text) else "")
    except ValueError:
        raise InputError("a bar is named by its day or its time, as in 2024-04-09") from None
    utc = time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta())
    return text if _DAY.fullmatch(text) else utc.isoformat()
