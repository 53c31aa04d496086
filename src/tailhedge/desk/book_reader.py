"""A book of options from a broker's export, or from any table with a row for each leg."""

import contextlib
import datetime
import re
from typing import Any

import numpy as np

from tailhedge.data.numbers import decimal_mark, parse_numbers
from tailhedge.data.sources import read_table
from tailhedge.data.table import Table
from tailhedge.data.times import parse_times
from tailhedge.data.wording import quote
from tailhedge.desk.book_columns import (
    EXERCISE,
    TERMS,
    Columns,
    find_columns,
    is_book_column,
    option_type,
    texts,
)
from tailhedge.desk.book_rows import Holding, find_holdings
from tailhedge.desk.book_selection import at_one_level, is_position, on_one_underlying
from tailhedge.desk.legs import DatedOption, Positions
from tailhedge.desk.sides import refuse_unread_sale, side_columns, signed
from tailhedge.desk.state import MAX_LEGS
from tailhedge.errors import InputError, SpecError

_NUMBERS = "strike", "quantity", "multiplier", "volatility", "price"
_MONTH = re.compile(r"\d{4}\W*\d\d|[^\W\d]+\W*\d{4}")
"""An expiry with no day, which would be read as the first of the month."""
_OPEN_POSITIONS = re.compile(
    r"(?i)\W*(long |short )?open positions\W*[,;\t|]\W*(?P<header>header)?"
)
"""An activity statement from Interactive Brokers has many tables, each line marked with its own."""
_WANTED = {
    "type": "call or put",
    "expiry": "a date such as 2025-03-21",
    "exercise": "European or American",
}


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
    """Read a tuple of legs from a path or a frame. Its `shares` and `futures` are the hedge held.

    `multiplier` is for a source with no such column, and `underlying` picks one of several. The
    other options are those of `read_prices`.
    """
    reading: dict[str, Any] = {"sheet": sheet, "separator": separator, "encoding": encoding}
    table = read_table(source, is_book_column, section=_OPEN_POSITIONS, **reading)
    if len(table) > 100 * MAX_LEGS:
        raise InputError(f"{table.source} has {len(table):,} rows; a desk holds {MAX_LEGS:,} legs.")
    columns = find_columns(table, side_columns(table))
    holdings = list(filter(is_position, find_holdings(table, columns)))
    holdings, underlying = on_one_underlying(table, holdings, underlying)
    table = _rows_of(table, holdings)
    _require_options(table, holdings)

    # The sides are found again, since a total or a footnote can hide them.
    sides = side_columns(table)
    numbers = _numbers(table, columns, decimal)
    for row, number in enumerate(numbers["quantity"]):
        if number is None:
            raise _bad_cell(table, row, columns, "quantity")
    quantities = signed(table, sides, numbers["quantity"])
    values = (
        {"strike": [None] * len(table)}
        | numbers
        | {
            "quantity": quantities,
            "type": [option_type(each.cells["type"]) for each in holdings],
            "expiry": _expiries(table, columns, holdings, day_first, date_format),
            "exercise": [EXERCISE.get(x.cells.get("exercise", "").casefold()) for x in holdings],
            "name": [each.cells.get("name") for each in holdings],
        }
    )

    legs, shares, futures = [], None, {}
    for row in at_one_level(table, holdings, values):
        holding = holdings[row]
        if holding.kind == "shares":
            shares = (shares or 0) + quantities[row]
        elif holding.kind == "future":
            name = holding.label or holding.cells["expiry"] or "future"
            futures[name] = futures.get(name, 0) + quantities[row]
        else:
            read = {role: column[row] for role, column in values.items()}
            legs.append(_leg(table, row, columns, holding, read, multiplier, underlying))
    if len(legs) > MAX_LEGS:
        raise InputError(f"{table.source} has {len(legs):,} legs; a desk holds 1 to {MAX_LEGS:,}.")
    if not sides and min(quantities) >= 0:
        refuse_unread_sale(table.keep_rows(np.array([x.kind == "option" for x in holdings])))
    return Positions(legs, shares, futures)


def _rows_of(table: Table, holdings: list[Holding]) -> Table:
    return table.keep_rows(np.isin(np.arange(len(table)), [each.row for each in holdings]))


def _require_options(table: Table, holdings: list[Holding]) -> None:
    for row, each in enumerate(holdings):
        if each.kind == "unknown":
            raise _unread_symbol(table, row, each)
    if not any(each.kind == "option" for each in holdings):
        raise InputError(f"{table.source} has 0 legs; a desk holds 1 to {MAX_LEGS:,} options.")


def _numbers(table: Table, columns: Columns, decimal: str | None) -> dict[str, list[Any]]:
    read = {role: columns[role][0] for role in _NUMBERS if role in columns}
    values = {}
    for role, column in read.items():
        mark = decimal or _decimal_mark(table, column, list(read.values()))
        numbers = parse_numbers(table.columns[column], mark)
        if role == "volatility":
            points = _in_points(table.name(column), texts(table, column), numbers)
            numbers = np.where(points, (numbers / 100).round(12), numbers)
        values[role] = [None if np.isnan(number) else number for number in numbers.tolist()]
    return values


def _decimal_mark(table: Table, column: int, numeric: list[int]) -> str:
    try:
        return decimal_mark(table, column, numeric)
    except InputError:
        # A column of prices, which is not read, may still show the mark.
        return decimal_mark(table, column, list(range(len(table.columns))))


def _in_points(name: str, cells: list[str], numbers: np.ndarray) -> list[bool]:
    """Cells with a percent sign, or all under "IV (%)" unless they are fractions shown so."""
    every = "%" in name and np.nanmax(numbers, initial=0) > 2
    return [every or "%" in cell for cell in cells]


def _expiries(
    table: Table,
    columns: Columns,
    holdings: list[Holding],
    day_first: bool | None,
    date_format: str | None,
) -> list[datetime.date | None]:
    """Read the column of expiries. The symbols can settle the order of day and month."""
    cells = [each.cells["expiry"] if each.kind == "option" else "" for each in holdings]
    dated = np.array([bool(cell) and not _names_a_month(cell, date_format) for cell in cells])
    if not dated.any():
        return [None] * len(table)

    def read(day_first: bool | None) -> list[datetime.date | None]:
        days = np.full(len(table), "NaT", "M8[D]")
        days[dated] = parse_times(
            table.keep_rows(dated),
            columns["expiry"][0],
            day_first=day_first,
            date_format=date_format,
            future=True,
        )[0]
        return days.tolist()

    if day_first is None:
        stated = {row: x.symbol.expiry for row, x in enumerate(holdings) if x.symbol and dated[row]}
        fitting = []
        for order in (False, True) if stated else ():
            with contextlib.suppress(InputError):
                days = read(order)
                fitting += [days] * all(days[row] == day for row, day in stated.items())
        if fitting and fitting[0] == fitting[-1]:
            return fitting[0]
    return read(day_first)


def _names_a_month(cell: str, date_format: str | None) -> bool:
    return bool(_MONTH.fullmatch(cell)) and not (date_format and cell.isdigit())


def _leg(
    table: Table,
    row: int,
    columns: Columns,
    holding: Holding,
    read: dict[str, Any],
    multiplier: float | None,
    underlying: str | None,
) -> DatedOption:
    cells, symbol = holding.cells, holding.symbol
    if holding.label.startswith("./") and read.get("multiplier") == 1:
        # Tastytrade writes 1 for an option on a future, whatever its size.
        cells, read = cells | {"multiplier": ""}, read | {"multiplier": None}
    keys: dict[str, Any] = {"multiplier": multiplier, "underlying": underlying}
    for role in TERMS:
        if symbol is None and role not in columns:
            raise _unread_symbol(table, row, holding)
        if symbol is None and read[role] is None:
            raise _bad_cell(table, row, columns, role)
        keys[role] = getattr(symbol, role) if symbol else read[role]
        if read[role] is not None and not _agree(read[role], keys[role]):
            raise InputError(
                f"{table.where(row)}: {quote(holding.label)} has the {role} {keys[role]}, and "
                f"{quote(table.name(columns[role][0]))} says {quote(cells[role])}. Correct one."
            )
    for role, value in read.items():
        if value is None and cells.get(role) and role not in TERMS:
            raise _bad_cell(table, row, columns, role)
        if cells.get(role) and value is not None:
            keys[role] = table.require_certain(value) if role == "name" else value
    if keys["multiplier"] is None:
        where = table.where(row) if "multiplier" in columns else table.source
        raise InputError(
            f"{where} has no multiplier{' column' * ('multiplier' not in columns)}, and a wrong "
            "guess would be a wrong hedge. Add it, or give one for all rows: multiplier = 100 "
            "(--multiplier 100)."
        )
    try:
        return DatedOption(**keys)
    except SpecError as error:
        raise InputError(f"{table.where(row)}: {error}") from None


def _agree(cell: object, stated: object) -> bool:
    if isinstance(cell, datetime.date) and isinstance(stated, datetime.date):
        # Until 2015, symbols named the Saturday after the last day of trading.
        return stated == cell or (stated.weekday() == 5 and (stated - cell).days == 1)
    return (
        abs(cell - stated) < 1e-3
        if isinstance(cell, float) and isinstance(stated, float)
        else cell == stated
    )


def _unread_symbol(table: Table, row: int, holding: Holding) -> InputError:
    return InputError(
        f"{table.where(row)}: {quote(holding.label)} does not state an option's type, strike and "
        "expiry in a known way. Give them in columns, or remove the row if it is no option."
    )


def _bad_cell(table: Table, row: int, columns: Columns, role: str) -> InputError:
    column = columns[role][0]
    return InputError(
        f"{table.where(row)}: {table.cell(row, column)} in {quote(table.name(column))} should be "
        f"{_WANTED.get(role, 'a number')}."
    )
