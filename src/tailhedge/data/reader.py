"""From a file or a frame to price bars."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tailhedge.data import symbols
from tailhedge.data.cells import filled
from tailhedge.data.layout import ROLES, Layout, find_layout, find_time, refuse_option_chain
from tailhedge.data.numbers import decimal_mark, parse_numbers
from tailhedge.data.prices import Prices
from tailhedge.data.rows import Rows, Values
from tailhedge.data.sources import read_table
from tailhedge.data.table import Table
from tailhedge.data.times import parse_times
from tailhedge.data.vocabulary import candidates, is_column_name, rank
from tailhedge.data.wording import count, option, quote
from tailhedge.errors import InputError

_SMALLEST_FIXED_POINT = 1e6


def read_prices(
    source: Any,
    *,
    duplicates: Literal["first", "last"] | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    time_column: str | None = None,
    close_column: str | None = None,
    adjusted: bool = True,
    symbol: str | None = None,
    symbol_column: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Prices:
    """Read bars from delimited text, Parquet, a workbook, or a pandas or Polars frame.

    No option is needed unless the source is ambiguous, and then the `InputError` names it.

    Args:
        source: A path or a frame.
        duplicates: Which row to keep, in the source's order, when a time is given twice.
        day_first: Whether 01/02/2024 is in February.
        date_format: A `strptime` format, for dates that are not recognised.
        decimal: The decimal mark.
        time_column: The column of dates.
        close_column: The column to take as the close.
        adjusted: Whether returns come from the adjusted close where there is one.
        symbol: The instrument to read from several. "*" reads every row as one series.
        symbol_column: The column of symbols.
        sheet: The workbook's sheet.
        separator: The character between cells, or "tab".
        encoding: The text's encoding.
    """
    if duplicates not in (None, "first", "last"):
        raise InputError(f'duplicates must be "first" or "last", not {quote(duplicates)}.')
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {quote(decimal)}.')
    table = read_table(source, is_column_name, sheet=sheet, separator=separator, encoding=encoding)
    if len(table.columns) == 1:
        hint = (
            f" If it has more, set {option('separator', 'CHARACTER')}." if table.separator else ""
        )
        raise InputError(f"{table.source} has one column, and needs dates and prices.{hint}")
    refuse_option_chain(table)

    table, chosen = symbols.choose_columns(table, symbol)
    time, clock = find_time(table, time_column)
    taken = {time} if clock is None else {time, clock}
    named = [column for _, column in candidates(table.header.names, "symbol")]
    if tickers := named if symbol_column is None else [table.find(symbol_column)]:
        table, chosen = symbols.choose_rows(table, tickers[0], time, symbol)
        taken.add(tickers[0])
    elif chosen is None and symbol not in (None, symbols.EVERY_SYMBOL):
        # With no symbols in the rows, each symbol can only be a column of its own.
        chosen, close_column = symbol, close_column or symbol
    layout = find_layout(table, taken, close_column, decimal)
    if not adjusted and "adj_close" in layout.roles:
        layout.others.append(layout.roles.pop("adj_close"))

    times, utc = parse_times(table, time, clock, day_first=day_first, date_format=date_format)
    rows, close = Rows(table), layout.roles["close"]
    rows.drop_undated(times, time, clock, close)
    values, notes = _read_values(table, layout, rows.kept, decimal)
    notes += _scale_fixed_point(table, layout, values)
    rows.drop_short(layout, values)
    rows.drop(np.isnan(values[close]), "no close")
    if not rows.kept.any():
        raise InputError(
            f"{table.source} has no row with a date in {quote(table.name(time))} "
            f"and a close in {quote(table.name(close))}."
        )
    order = rows.in_time_order(times, values, duplicates)

    columns = {"time": " + ".join(table.name(n) for n in (time, clock) if n is not None)}
    columns |= {role: table.name(n) for role, n in layout.roles.items()}
    names = _frame_names(table, layout)
    lone_adjusted = rank(table.name(close), "adj_close") is not None
    name, dropped = table.source, tuple(rows.dropped)
    # The cells outweigh the bars, so they go before the bars are copied into order.
    del table, rows
    pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(
        {names[n]: values.pop(n)[order] for n in list(values)},
        pd.DatetimeIndex(times[order], name="time"),
        copy=False,
    )
    if layout.by_position:
        notes.append("There is no header, so the columns were taken as open, high, low, close.")
    steps = np.diff(order)
    if not (steps > 0).all():
        notes.append(
            "The rows run newest first." if (steps < 0).all() else "The rows were out of order."
        )
    notes += _check_ranges(frame)
    return Prices(frame, name, columns, chosen, utc, dropped, tuple(notes), lone_adjusted)


def _read_values(
    table: Table, layout: Layout, kept: NDArray[np.bool_], decimal: str | None
) -> tuple[Values, list[str]]:
    """Each numeric column. A faulty close is an error, and any other faulty cell is missing."""
    numeric = [*layout.roles.values(), *layout.others]
    closes = [n for role, n in layout.roles.items() if role.endswith("close")]
    values, notes = {}, []
    for n in numeric:
        name = quote(table.name(n))
        try:
            mark = decimal or decimal_mark(table, n, numeric)
        except InputError as error:
            if n not in layout.others:
                raise
            notes.append(f"{name} was left out. {error}")
            continue
        values[n] = parse_numbers(table.columns[n], mark)
        faulty = np.flatnonzero(np.isnan(values[n]) & filled(table.columns[n]) & kept)
        if not len(faulty):
            continue
        row = faulty[0]
        if n in closes:
            other = "," if mark == "." else "."
            fits_other = np.isfinite(parse_numbers(table.columns[n][row : row + 1], other)).all()
            raise InputError(
                f"{table.where(row)}: {table.cell(row, n)} in {name} is not a number"
                + (
                    f" with the decimal mark {mark!r}. Correct it, or set "
                    f"{option('decimal', other)} if that is the mark throughout."
                    if fits_other
                    else ". Correct it, or empty the cell to skip the row."
                )
            )
        notes.append(
            f"{name} has {count(len(faulty), 'unreadable cell')}, taken as missing: "
            f"{table.cell(row, n)} on {table.unit} {table.lines[row]} is the first."
        )
    return values, notes


def _scale_fixed_point(table: Table, layout: Layout, values: Values) -> list[str]:
    """Databento writes prices as whole billionths, unless it is asked for decimals."""
    names = [name.casefold() for name in table.names]
    close = values[layout.roles["close"]]
    close = close[~np.isnan(close)]
    if not {"ts_event", "ts_recv"} & set(names) or not len(close):
        return []
    if (close % 1).any() or np.median(abs(close)) < _SMALLEST_FIXED_POINT:
        return []
    priced = {n for role, n in layout.roles.items() if role != "volume"}
    priced |= {n for n in values if names[n] == "price" or "_px_" in names[n]}
    for n in priced:
        # The largest integer stands for no price.
        values[n] = np.where(values[n] < np.iinfo(np.int64).max, values[n] / 1e9, np.nan)
    return ["The prices are Databento's whole billionths, and were divided by 1e9."]


def _frame_names(table: Table, layout: Layout) -> dict[int, str]:
    names = {n: role for role, n in layout.roles.items()}
    for n in layout.others:
        name = table.name(n)
        clashes = name in (*ROLES, "time") or name in names.values()
        names[n] = f"{name} (column {n + 1})" if clashes else name
    return names


def _check_ranges(frame: pd.DataFrame) -> list[str]:
    """Blank the zeros that stand for an unknown range, and describe bars that look wrong."""
    found = {"a close of zero or below": frame["close"] <= 0}
    if "adj_close" in frame:
        found["no adjusted close"] = frame["adj_close"].isna()
    if {"high", "low"} <= set(frame.columns):
        ranges = [role for role in ("open", "high", "low") if role in frame]
        placeholder = (frame[ranges] == 0).all(axis=1) & (frame["close"] != 0)
        if placeholder.any():
            frame.loc[placeholder, ranges] = np.nan
        found["zeros for open, high and low, taken as missing"] = placeholder
        ends = frame[[role for role in ("open", "close") if role in frame]]
        outside = ends.gt(frame["high"], axis=0) | ends.lt(frame["low"], axis=0)
        found["an open or close outside the range from low to high"] = outside.any(axis=1)
    return [
        f"{count(int(bars.sum()), 'bar')} with {fault}, the first on "
        f"{bars.idxmax().isoformat().removesuffix('T00:00:00')}."
        for fault, bars in found.items()
        if bars.any()
    ]
