"""A book of options from a CSV file, a workbook or a frame, with a row for each leg."""

import re
from typing import Any

import numpy as np

from tailhedge.data.cells import is_value, words
from tailhedge.data.numbers import decimal_mark, parse_numbers
from tailhedge.data.option_symbols import parse_option_symbol
from tailhedge.data.sources import read_table
from tailhedge.data.table import Table
from tailhedge.data.tickers import underlying_of
from tailhedge.data.times import parse_times
from tailhedge.data.vocabulary import CALL_OR_PUT
from tailhedge.data.wording import listing, option, quote
from tailhedge.desk.legs import DatedOption, Positions
from tailhedge.desk.sides import refuse_unread_sale, says_sides, side
from tailhedge.desk.state import MAX_LEGS
from tailhedge.errors import InputError, SpecError

# Compared without case, spaces, punctuation or a unit in brackets. Earlier ones are preferred.
_NAMES = {
    "type": "callput putcall cp pc cpflag right optiontype type option kind",
    "strike": "strike strikeprice exerciseprice k",
    "expiry": "expiry expirydate expiration expirationdate maturity maturitydate expdate exp",
    "quantity": "quantity qty position netposition pos contracts lots size",
    "multiplier": "multiplier mult contractmultiplier contractsize pointvalue",
    "volatility": "volatility impliedvolatility impliedvol iv vol",
    "name": "name leg tradeid id",
    "price": "tradeprice dealprice",
    "side": "side buysell longshort direction bs",
    "underlying": "underlying underlyingsymbol",
    "ticker": "ticker symbol",
}
_RANKS = {name: (role, n) for role, names in _NAMES.items() for n, name in enumerate(names.split())}
_REQUIRED = "type", "strike", "expiry", "quantity"
_NUMBERS = "strike", "quantity", "multiplier", "volatility", "price"
_MONTH = re.compile(r"\d{4}\W+\d\d|[^\W\d]+\W*\d{4}")
"""An expiry with no day, which would be read as the first of the month."""
_TOTAL = re.compile(r"(?i)(grand |sub-?)?total|sum|net\b")
_TYPES = {name: "call" if sign > 0 else "put" for name, sign in CALL_OR_PUT.items()}


def read_book(
    source: Any,
    *,
    multiplier: float | None = None,
    underlying: str | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Positions:
    """Read legs from a path or a frame. `multiplier` is for a source with no such column, and
    the other options are those of `read_prices`."""
    table = read_table(source, _is_name, sheet=sheet, separator=separator, encoding=encoding)
    table = _legs_only(table, _columns(table, multiplier))
    columns = _columns(table, multiplier)  # Again, as a total or a footnote can hide the sides.
    named = [columns.pop(role) for role in ("underlying", "ticker") if role in columns]
    table, underlying = _one_underlying(table, named, underlying)
    cells = {role: _texts(table, column) for role, column in columns.items()}
    numeric = [columns[role] for role in _NUMBERS if role in columns]
    values: dict[str, Any] = {
        "type": [_TYPES.get(cell.casefold()) for cell in cells["type"]],
        "side": [side(cell) for cell in cells.get("side", ())],
        "name": cells.get("name"),
    }
    days = parse_times(
        table, columns["expiry"], day_first=day_first, date_format=date_format, future=True
    )[0]
    dated = zip(cells["expiry"], days.astype("M8[D]").tolist(), strict=True)
    values["expiry"] = [None if _MONTH.fullmatch(cell) else day for cell, day in dated]
    for role in columns.keys() & _NUMBERS:
        mark = decimal or decimal_mark(table, columns[role], numeric)
        numbers = parse_numbers(table.columns[columns[role]], mark)
        if role == "volatility":
            points = _in_points(table.name(columns[role]), cells[role], numbers)
            numbers = np.where(points, (numbers / 100).round(12), numbers)
        values[role] = [None if np.isnan(number) else number for number in numbers.tolist()]

    legs = []
    for row in range(len(table)):
        leg: dict[str, Any] = {"underlying": underlying}
        leg |= {} if multiplier is None else {"multiplier": multiplier}
        for role in columns:
            needed = role in (*_REQUIRED, "side") or (role == "multiplier" and multiplier is None)
            if not cells[role][row] and not needed:
                continue
            if values[role][row] is None:
                raise _bad_cell(table, row, columns[role], role)
            leg[role] = values[role][row]
        legs.append(_leg(table, row, leg))
    if "side" not in columns and all(leg.quantity >= 0 for leg in legs):
        refuse_unread_sale(table)
    return Positions(legs)


def _key(name: str) -> str:
    return "".join(words(re.sub(r"\(.*?\)|\[.*?\]|%", "", name)))


def _is_name(cell: str) -> bool:
    return _key(cell) in _RANKS


def _texts(table: Table, column: int) -> list[str]:
    cells = table.columns[column].to_pylist()
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells)
    return ["" if cell is None or cell != cell else " ".join(str(cell).split()) for cell in whole]


def _columns(table: Table, multiplier: float | None) -> dict[str, int]:
    named = [_RANKS.get(_key(name), ("", 0)) for name in table.header.names]
    sided = any(
        role == "side" or (role == "quantity" and (parse_numbers(cells) < 0).any())
        for (role, _), cells in zip(named, table.columns, strict=True)
    )
    found: dict[str, list[tuple[int, int]]] = {}
    for column, (role, rank) in enumerate(named):
        # "S" and "BOT" are tickers too.
        if role not in ("side", "underlying", "ticker") and says_sides(table, column, sided):
            role, rank = "side", 99
        found.setdefault(role, []).append((rank, column))
    found.pop("", None)
    for role, ranked in found.items():
        ranked.sort()
        if len(ranked) > 1 and (role in ("quantity", "side") or ranked[0][0] == ranked[1][0]):
            names = listing(table.name(column) for _, column in ranked)
            raise InputError(f"{table.source}: {names} could each be the {role}. Keep one.")
    columns = {role: ranked[0][1] for role, ranked in found.items()}
    if missing := [role for role in _REQUIRED if role not in columns]:
        raise InputError(
            f"{table.source} has no column for {', '.join(missing)}. Its columns are "
            f"{listing(table.names)}; a book needs {', '.join(_REQUIRED)} and multiplier."
        )
    if "multiplier" not in columns and multiplier is None:
        raise InputError(
            f"{table.source} has no multiplier column, and a wrong guess would be a wrong hedge. "
            "Add the column, or give one for all rows: multiplier = 100 (--multiplier 100)."
        )
    return columns


def _one_underlying(table: Table, named: list[int], wanted: str | None) -> tuple[Table, str | None]:
    def of(cell: str) -> str:
        symbol = parse_option_symbol(cell)
        return symbol.underlying if symbol else "" if " " in cell else underlying_of(cell)

    rows = [of(cell) for cell in _texts(table, named[0])] if named else []
    names = sorted(set(rows) - {""})
    chosen = underlying_of(wanted) if wanted else next(iter(names), None)
    if names and (chosen not in names or (len(names) > 1 and not wanted)):
        raise InputError(
            f"{table.source} has options on {listing(names)}, and a desk hedges one underlying. "
            f"Choose one, such as {option('underlying', names[0])}."
        )
    return table.keep_rows(np.isin(rows, ["", chosen or ""])), chosen


def _in_points(name: str, cells: list[str], numbers: np.ndarray) -> list[bool]:
    """Cells with a percent sign, or all under "IV (%)" unless they are fractions shown so."""
    every = "%" in name and np.nanmax(numbers, initial=0) > 2
    return [every or "%" in cell for cell in cells]


def _legs_only(table: Table, columns: dict[str, int]) -> Table:
    """Without empty rows, repeated headers, totals and footnotes. Any other row must be a leg."""
    if len(table) > 100 * MAX_LEGS:
        raise InputError(f"{table.source} has {len(table):,} rows; a desk holds {MAX_LEGS:,} legs.")

    def is_leg(kind: str, strike: str, expiry: str, quantity: str, *row: str) -> bool:
        if kind.casefold() not in _TYPES and not is_value(expiry) and any(map(_TOTAL.match, row)):
            return False
        terms = [cell for cell in (kind, strike, expiry) if cell and not _TOTAL.match(cell)]
        held = kind.casefold() in _TYPES or len(terms) > (0 if is_value(quantity) else 1)
        return held and not _is_name(strike)

    order = *(columns[role] for role in _REQUIRED), *range(len(table.columns))
    cells = (_texts(table, column) for column in order)
    table = table.keep_rows(np.array(list(map(is_leg, *cells, strict=True))))
    if not 0 < len(table) <= MAX_LEGS:
        raise InputError(f"{table.source} has {len(table):,} legs; a desk holds 1 to {MAX_LEGS:,}.")
    return table


def _bad_cell(table: Table, row: int, column: int, role: str) -> InputError:
    wanted = {"type": "call or put", "side": "buy or sell", "expiry": "a date such as 2025-03-21"}
    return InputError(
        f"{table.where(row)}: {table.cell(row, column)} in {quote(table.name(column))} should be "
        f"{wanted.get(role, 'a number')}."
    )


def _leg(table: Table, row: int, keys: dict[str, Any]) -> DatedOption:
    if "side" in keys:
        sign = keys.pop("side")
        if sign > 0 > keys["quantity"]:
            raise InputError(f"{table.where(row)}: it is bought, yet its quantity is negative.")
        keys["quantity"] = sign * abs(keys["quantity"])
    try:
        return DatedOption(**keys)
    except SpecError as error:
        raise InputError(f"{table.where(row)}: {error}") from None
