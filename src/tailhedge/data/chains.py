"""Reading option chains: one quote a row, or a call and a put on each row."""

import datetime
import os
import re
from typing import Literal

import numpy as np
import pandas as pd

from tailhedge.data.cells import filled
from tailhedge.data.chain import KEY, Chain
from tailhedge.data.chain_dates import ChainDates, title
from tailhedge.data.chain_layout import ChainLayout, find_chain_layout, is_chain_column
from tailhedge.data.chain_terms import signs, symbol_terms, texts, underlyings
from tailhedge.data.chain_units import in_money
from tailhedge.data.days import Times
from tailhedge.data.numbers import decimal_mark, parse_number, parse_numbers
from tailhedge.data.rows import Rows
from tailhedge.data.sources import read_table
from tailhedge.data.table import Table
from tailhedge.data.tickers import underlying_of
from tailhedge.data.wording import listing, option, quote
from tailhedge.errors import InputError

_TITLE_SPOT = re.compile(r"\blast: *(\d[\d.,]*\d)", re.IGNORECASE)
_MEANINGS = {"expiry": "a date", "strike": "a price", "sign": "'call' or 'put'"}
_LATEST_STAMP = np.timedelta64(4, "D")

type Day = datetime.date | str


def read_chain(
    source: str | os.PathLike[str] | object,
    *,
    date: Day | None = None,
    expiry: Day | None = None,
    symbol: str | None = None,
    time_column: str | None = None,
    expiry_column: str | None = None,
    strike_column: str | None = None,
    type_column: str | None = None,
    contract_column: str | None = None,
    bid_column: str | None = None,
    ask_column: str | None = None,
    call_bid_column: str | None = None,
    call_ask_column: str | None = None,
    put_bid_column: str | None = None,
    put_ask_column: str | None = None,
    spot_column: str | None = None,
    symbol_column: str | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Chain:
    """Read quotes from a file or a frame.

    `date` is the quote date of a source that lacks one, or that is stamped up to four days late.
    `expiry` is the expiry of a source that lacks one, or the one to keep of several, and `symbol`
    is the underlying to keep. Each `*_column` names a column that is not recognised. The rest are
    the options of `read_prices`.
    """
    names = {
        key.removesuffix("_column"): name
        for key, name in locals().items()
        if key.endswith("_column") and name is not None
    }
    own = {name.strip().casefold() for name in names.values()}

    def known(cell: str) -> bool:
        return is_chain_column(cell) or cell.casefold() in own

    table = read_table(source, known, sheet=sheet, separator=separator, encoding=encoding)
    layout, rows = find_chain_layout(table, names, expiry is not None), Rows(table)
    dates = ChainDates(table, layout, day_first, date_format)
    terms = _terms(rows, layout, dates, decimal, expiry)
    underlying = _choose(rows, terms, symbol, expiry)
    _refuse_short_lines(rows, max(layout.numeric))

    if layout.time is None:
        quoted, notes = _quote_date(dates, date)
    else:
        times = dates.of(layout.time)
        rows.drop(_superseded(rows, layout, terms, times), "quoted again later that day")
        stamped = _checked(rows, layout.time, times.astype("M8[D]"), "a date")
        quoted, notes = _redated(stamped, date)

    def term(key: str, column: int | None) -> np.ndarray:
        if column is not None:
            return _checked(rows, column, terms[key].to_numpy(), _MEANINGS[key])
        # The one term that may have neither a column nor a symbol is an expiry that was given.
        return _checked(rows, layout.contract or 0, terms[key].to_numpy(), "an option's symbol")

    def amounts(column: int) -> np.ndarray:
        values = _amounts(table, layout, column, decimal)
        return _checked(rows, column, values, "a price", needed=False)

    spot = _title_spot(table, decimal) if layout.spot is None else amounts(layout.spot)
    shared = {"expiry": term("expiry", layout.expiry), "strike": term("strike", layout.strike)}
    shared |= {"date": quoted, "spot": spot}
    sides = [
        shared | {"sign": sign or term("sign", layout.type), "bid": amounts(b), "ask": amounts(a)}
        for sign, b, a in layout.sides
    ]
    frame = pd.concat(map(pd.DataFrame, sides))[[*KEY, "bid", "ask", "spot"]]
    frame = frame.astype({"sign": int, "date": "M8[us]", "expiry": "M8[us]"})
    frame = frame.assign(spot=frame["spot"].replace(0, np.nan)).sort_values(KEY, ignore_index=True)
    _check_quotes(table.source, frame, underlying)
    styles = [] if layout.style is None else texts(table, layout.style)[rows.kept].dropna().unique()
    american = any(style.casefold() in ("a", "american") for style in styles)
    chain = Chain(frame, table.source, int(rows.kept.sum()), tuple(rows.dropped), notes, american)
    return in_money(chain, table.names, next(iter(underlying), None))


def _terms(
    rows: Rows, layout: ChainLayout, dates: ChainDates, decimal: str | None, expiry: Day | None
) -> pd.DataFrame:
    """Give each row's expiry, strike, sign and underlying, and drop the rows of no option."""
    table = rows.table
    stated = layout.expiry, layout.strike, layout.type, layout.symbol
    terms = symbol_terms(table, layout.contract if None in stated else None)
    if layout.expiry is not None:
        terms["expiry"] = dates.of(layout.expiry).astype("M8[D]")
    elif layout.contract is None:
        terms["expiry"] = _day("expiry", expiry)
    if layout.strike is not None:
        terms["strike"] = _amounts(table, layout, layout.strike, decimal)
    if layout.type is not None and not layout.sides[0][0]:
        terms["sign"] = signs(table, layout.type)
    terms["underlying"] = underlyings(table, layout, terms)

    # Totals and footnotes go, but a quote among the others under faulty terms is an error.
    key = next(n for n in (layout.expiry, layout.contract, layout.strike) if n is not None)
    unread = terms["strike" if key == layout.strike else "expiry"].isna().to_numpy()
    footer = np.arange(len(table)) > np.flatnonzero(~unread).max(initial=-1)
    written = texts(table, key).str.contains(r"\d", na=False).to_numpy(bool)
    evidence = (
        layout.sides[0][1] if layout.strike is None or layout.strike == key else layout.strike
    )
    empty = np.isnan(_amounts(table, layout, evidence, decimal))
    rows.drop(unread & (empty | (footer & ~written & ~footer[0])), "no option")
    return terms


def _choose(rows: Rows, terms: pd.DataFrame, symbol: str | None, expiry: Day | None) -> list[str]:
    """Keep the rows of the underlying and the expiry asked for, and give the underlyings left."""
    source, names = rows.table.source, terms["underlying"]
    if symbol not in (None, "*"):
        found = sorted(names[rows.kept].dropna().unique())
        if (wanted := underlying_of(str(symbol))) not in found:
            held = f"It holds {listing(found)}" if found else "It names no underlying"
            raise InputError(f"{source} has no options on {quote(symbol)}. {held}.")
        rows.drop((names != wanted).to_numpy(), "another underlying")
    if expiry is not None:
        listed = terms["expiry"][rows.kept].dropna().drop_duplicates().sort_values()
        if len(listed) and not (listed == _day("expiry", expiry)).any():
            raise InputError(
                f"{source} has no option that expires on {expiry}. Its expiries are "
                f"{listing(listed.dt.date)}."
            )
        other = terms["expiry"].notna() & (terms["expiry"] != _day("expiry", expiry))
        rows.drop(other.to_numpy(), "another expiry")
    return [] if symbol == "*" else sorted(names[rows.kept].dropna().unique())


def _day(name: str, day: Day | None) -> np.datetime64:
    try:
        return np.datetime64(datetime.date.fromisoformat(str(day)[:10]))
    except ValueError:
        raise InputError(f"{name} should be a date such as 2025-03-21, not {quote(day)}.") from None


def _amounts(table: Table, layout: ChainLayout, column: int, decimal: str | None) -> np.ndarray:
    mark = decimal or decimal_mark(table, column, layout.numeric)
    values = parse_numbers(table.columns[column], mark)
    return np.where(values >= 0, values, np.nan)


def _checked(
    rows: Rows, column: int, values: np.ndarray, meaning: str, needed: bool = True
) -> np.ndarray:
    """Give the values of the kept rows, and refuse a cell that could not be read."""
    table = rows.table
    faulty = pd.isna(values) & rows.kept & (needed | filled(table.columns[column]))
    if faulty.any():
        row = np.argmax(faulty)
        raise InputError(
            f"{table.where(row)}: {table.cell(row, column)} in {quote(table.name(column))} is "
            f"not {meaning}. Correct it, or remove the row."
        )
    return values[rows.kept]


def _superseded(rows: Rows, layout: ChainLayout, terms: pd.DataFrame, times: Times) -> np.ndarray:
    """Of several snapshots in a day the last stands, or quotes of all hours would be mixed."""
    days = times.astype("M8[D]")
    if not (times > days).any():
        return np.zeros(len(times), bool)
    series = [texts(rows.table, n) for n in (layout.symbol, layout.contract) if n is not None]
    keys = [days, terms["expiry"], terms["strike"], terms["sign"], *series]
    return times < pd.Series(times).groupby(keys, dropna=False).transform("max").to_numpy()


def _refuse_short_lines(rows: Rows, last: int) -> None:
    """A line with too few cells may have lost any one of them, moving the rest left."""
    table = rows.table
    for line in set(table.short_lines) & set(table.lines[rows.kept].tolist()):
        if table.short_lines[line] <= last:
            raise InputError(
                f"{table.source}, line {line} has {table.short_lines[line]} cells where "
                f"{len(table.columns)} are expected. Add a separator for each empty cell."
            )


def _title_spot(table: Table, decimal: str | None) -> float:
    found = _TITLE_SPOT.search(title(table))
    return parse_number(found[1], decimal or ".") if found else np.nan


def _quote_date(dates: ChainDates, given: Day | None) -> tuple[np.datetime64, tuple[str, ...]]:
    """Give the date of a source that has no column of them, and a note if it is inferred."""
    day = dates.in_title() if given is None else _day("date", given)
    if not np.isnat(day):
        return day, ()
    if dates.layout.traded is not None:
        trades = dates.of(dates.layout.traded).astype("M8[D]")
        if not np.isnat(trades).all():
            day = np.nanmax(trades)
            return day, (f"The quotes are dated {day}, by the latest trade; --date sets another.",)
    raise InputError(
        f"{dates.table.source} does not say on which day it was quoted. Give calibrate --date "
        f"YYYY-MM-DD, or name a column of dates with {option('time_column', 'NAME')}."
    )


def _redated(stamped: Times, given: Day | None) -> tuple[Times, tuple[str, ...]]:
    """One day's quotes may bear the time of their download, after midnight or a long weekend."""
    if given is None or len(days := np.unique(stamped)) != 1:
        return stamped, ()
    day = _day("date", given)
    if not day < days[0] <= day + _LATEST_STAMP:
        return stamped, ()
    note = f"The quotes are dated {day}, as --date says, though the file has {days[0]}."
    return np.full_like(stamped, day), (note,)


def _check_quotes(source: str, frame: pd.DataFrame, underlyings: list[str]) -> None:
    if not (frame["expiry"] >= frame["date"]).any():
        raise InputError(f"{source} has no option that expires after its quote date.")
    spots = frame.groupby(["date", "expiry"])["spot"].agg(["min", "max"])
    daily = spots.groupby("date").agg({"min": "min", "max": "max"})
    if len(underlyings) > 1 and not (daily["max"] < 1.02 * daily["min"]).all():
        raise InputError(
            f"{source} has options on several underlyings, {listing(underlyings)}. Choose one, "
            f"such as {option('symbol', underlyings[0])}."
        )
    if (apart := spots["max"] > 1.25 * spots["min"]).any():
        low, high = spots[apart].iloc[0]
        raise InputError(
            f"{source} has the underlying at both {low:g} and {high:g} on "
            f"{apart.idxmax()[0].date()}. Correct it, or keep the rows of one underlying."
        )
    quoted = frame[frame["bid"] > 0]
    if (quoted["bid"] > quoted["ask"]).mean() > 0.5:
        raise InputError(f"{source} has bids above asks; check those columns' names.")
    slopes = quoted.groupby(["date", "expiry", "sign"])["bid"].diff() * quoted["sign"]
    if (slopes > 0).sum() > max(2, 3 * (slopes < 0).sum()):
        raise InputError(
            f"{source} has calls that gain with the strike, or puts that lose. Check which "
            "columns or rows are the calls."
        )
