"""Option chains: one quote a row, or a call and a put on each row, on one date or many."""

import datetime
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from tailhedge.data.cells import filled
from tailhedge.data.chain_layout import ChainLayout, find_chain_layout, is_chain_column
from tailhedge.data.days import Times, parse_days
from tailhedge.data.numbers import decimal_mark, parse_number, parse_numbers
from tailhedge.data.prices import Dropped
from tailhedge.data.rows import Rows
from tailhedge.data.sources import read_table
from tailhedge.data.table import Table
from tailhedge.data.times import parse_times
from tailhedge.data.vocabulary import CALL_OR_PUT
from tailhedge.data.wording import listing, quote
from tailhedge.errors import InputError

KEY = ["date", "expiry", "strike", "sign"]
_TITLE_DATE = re.compile(
    r"\bdate:?[\s,;]+([a-z]+ \d\d?[,;\s]+\d{4}|\d\d? [a-z]+ \d{4}|\d+[-/.]\d+[-/.]\d+)",
    re.IGNORECASE,
)
_TITLE_SPOT = re.compile(r"\blast: *(\d[\d.,]*\d)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Chain:
    """`frame` has a row for each quote: `date`, `expiry`, `strike`, `sign` (1 for a call, -1 for
    a put), `bid`, `ask`, and `spot`, which is NaN if the source does not give it."""

    frame: pd.DataFrame
    source: str
    rows: int
    """In the source, where a row may hold a call and a put."""
    dropped: tuple[Dropped, ...] = ()

    @property
    def dates(self) -> list[datetime.date]:
        return sorted(self.frame["date"].drop_duplicates().dt.date)

    def two_sided(self) -> pd.DataFrame:
        """Quotes with a bid, and an ask no lower, with their `mid`. Of repeats, the tightest."""
        quotes = self.frame.query("0 < bid <= ask").eval("mid = (bid + ask) / 2")
        tightest = quotes.iloc[np.lexsort([quotes["mid"], quotes["ask"] - quotes["bid"]])]
        return tightest.drop_duplicates(KEY).sort_values(KEY, ignore_index=True)


def read_chain(
    source: Any,
    *,
    date: datetime.date | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Chain:
    """Read quotes from a file or a frame. `date` is the quote date of a source that lacks one.

    The other options are those of `read_prices`.
    """
    table = read_table(source, is_chain_column, sheet=sheet, separator=separator, encoding=encoding)
    layout, rows = find_chain_layout(table), Rows(table)
    expiry = _times(table, layout.expiry, day_first, date_format).astype("M8[D]")
    # Totals and footnotes go, but a quote among the others under a faulty expiry is an error.
    footer = np.arange(len(table)) > np.flatnonzero(~np.isnat(expiry)).max(initial=-1)
    written = table.columns[layout.expiry].cast(pa.string()).to_pandas().str.contains(r"\d")
    no_strike = np.isnan(_numbers(table, layout, layout.strike, decimal))
    rows.drop(
        np.isnat(expiry) & (no_strike | (footer & ~written.to_numpy(bool) & ~footer[0])),
        "no option",
    )
    _refuse_short_lines(rows, max(layout.numeric))
    if layout.date is not None:
        times = _times(table, layout.date, day_first, date_format)
        rows.drop(_superseded(table, layout, times), "quoted again later that day")

    def checked(column: int, values: np.ndarray, kind: str, needed: bool = True) -> np.ndarray:
        faulty = pd.isna(values) & rows.kept & (needed | filled(table.columns[column]))
        if faulty.any():
            row = np.argmax(faulty)
            raise InputError(
                f"{table.where(row)}: {table.cell(row, column)} in {quote(table.name(column))} is "
                f"not {kind}. Correct it, or remove the row."
            )
        return values[rows.kept]

    def amounts(column: int, needed: bool = False) -> np.ndarray:
        values = _numbers(table, layout, column, decimal)
        return checked(column, np.where(values >= 0, values, np.nan), "a price", needed)

    shared: dict[str, Any] = {"expiry": checked(layout.expiry, expiry, "a date")}
    shared["strike"] = amounts(layout.strike, needed=True)
    shared["spot"] = _title_spot(table, decimal) if layout.spot is None else amounts(layout.spot)
    if layout.date is None:
        shared["date"] = _title_date(table, day_first, date)
    else:
        shared["date"] = checked(layout.date, times.astype("M8[D]"), "a date")
    sides = [
        {"sign": sign or checked(layout.kind, _signs(table, layout.kind), "'call' or 'put'")}
        | {"bid": amounts(bid), "ask": amounts(ask)}
        for sign, bid, ask in layout.sides
    ]
    frame = pd.concat([pd.DataFrame(shared | side) for side in sides])
    frame = frame.astype({"sign": int, "date": "M8[us]", "expiry": "M8[us]"})
    _check_quotes(table, layout, rows, frame)
    frame = frame[[*KEY, "bid", "ask", "spot"]].sort_values(KEY, ignore_index=True)
    return Chain(frame, table.source, int(rows.kept.sum()), tuple(rows.dropped))


def _numbers(table: Table, layout: ChainLayout, column: int, decimal: str | None) -> np.ndarray:
    mark = decimal or decimal_mark(table, column, layout.numeric)
    return parse_numbers(table.columns[column], mark)


def _times(table: Table, column: int, day_first: bool | None, date_format: str | None) -> Times:
    return parse_times(table, column, day_first=day_first, date_format=date_format, future=True)[0]


def _superseded(table: Table, layout: ChainLayout, times: Times) -> np.ndarray:
    """Of several snapshots in a day the last stands, or quotes of all hours would be mixed."""
    days = times.astype("M8[D]")
    if not (times > days).any():
        return np.zeros(len(table), bool)
    named = layout.expiry, layout.strike, layout.kind, layout.symbol
    terms = [n for n in named if n is not None and n >= 0]
    keys = [days, *(table.columns[n].to_pandas() for n in terms)]
    return times < pd.Series(times).groupby(keys, dropna=False).transform("max").to_numpy()


def _signs(table: Table, column: int) -> np.ndarray:
    names = table.columns[column].cast(pa.string()).to_pandas()
    return names.str.casefold().map(CALL_OR_PUT).to_numpy(float)


def _refuse_short_lines(rows: Rows, last: int) -> None:
    """A line with too few cells may have lost any one of them, moving the rest left."""
    table = rows.table
    for line in set(table.short_lines) & set(table.lines[rows.kept].tolist()):
        if table.short_lines[line] <= last:
            raise InputError(
                f"{table.source}, line {line} has {table.short_lines[line]} cells where "
                f"{len(table.columns)} are expected. Add a separator for each empty cell."
            )


def _title(table: Table) -> str:
    return "; ".join(cell for row in table.header.above for cell in row if cell)


def _title_spot(table: Table, decimal: str | None) -> float:
    found = _TITLE_SPOT.search(_title(table))
    return parse_number(found[1], decimal or ".") if found else np.nan


def _title_date(table: Table, day_first: bool | None, given: datetime.date | None) -> Any:
    if given is not None:
        return np.datetime64(given, "D")
    if found := _TITLE_DATE.search(_title(table)):
        where = f"{table.source}: {quote(found[1])} in the title"
        day = parse_days([found[1].replace(";", ",")], day_first, False, lambda _: where)[0]
        if not np.isnat(day):
            return day
    raise InputError(
        f"{table.source} does not say on which day it was quoted. "
        "Add a column 'date', or give calibrate --date YYYY-MM-DD."
    )


def _check_quotes(table: Table, layout: ChainLayout, rows: Rows, frame: pd.DataFrame) -> None:
    if not (frame["expiry"] >= frame["date"]).any():
        raise InputError(f"{table.source} has no option that expires after its quote date.")
    quoted = frame.query("bid > 0").sort_values(KEY)
    if (quoted["bid"] > quoted["ask"]).mean() > 0.5:
        raise InputError(f"{table.source} has bids above asks; check those columns' names.")
    slopes = quoted.groupby(["date", "expiry", "sign"])["bid"].diff() * quoted["sign"]
    if (slopes > 0).sum() > max(2, 3 * (slopes < 0).sum()):
        raise InputError(
            f"{table.source} has calls that gain with the strike, or puts that lose. Check which "
            "columns or rows are the calls."
        )
    if layout.symbol is not None:
        symbols = set(table.keep_rows(rows.kept).columns[layout.symbol].drop_null().to_pylist())
        spots = frame.groupby("date")["spot"].agg(["min", "max"])
        if len(symbols) > 1 and not (spots["max"] < 1.02 * spots["min"]).all():
            raise InputError(
                f"{table.source} has options on several underlyings, {listing(sorted(symbols))}. "
                "Keep the rows of one."
            )
