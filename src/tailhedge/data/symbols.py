"""Narrowing a file of several instruments to one."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailhedge.data.cells import filled
from tailhedge.data.table import Table
from tailhedge.data.vocabulary import candidates
from tailhedge.data.wording import listing, option, quote
from tailhedge.errors import InputError

EVERY_SYMBOL = "*"


def choose_columns(table: Table, symbol: str | None) -> tuple[Table, str | None]:
    """One symbol's columns, where a second header row gives each column a ticker."""
    names = table.header.names
    closes = candidates(names, "close")
    closes = [(rank, column) for rank, column in closes if rank == closes[0][0]]
    shared = {column for _, column in candidates(names, "time")}
    for row in [*table.header.below, *table.header.above[-1:]]:
        row = (row + [""] * len(names))[: len(names)]
        tickers = [row[column] for _, column in closes]
        labelled = bool(candidates(row, "symbol")) and len(set(row)) == 2
        if tickers and all(tickers) and (labelled or len(set(tickers)) == len(tickers) > 1):
            chosen = _choose(table, tickers, symbol)
            # A group's name may be written once, above its first column.
            owner, keep = "", []
            for column, cell in enumerate(row):
                owner = cell or (owner if row in table.header.above else "")
                if column in shared or owner == chosen or owner not in tickers:
                    keep.append(column)
            return table.keep_columns(keep), chosen
    return table, None


def choose_rows(
    table: Table, column: int, dated: int, symbol: str | None
) -> tuple[Table, str | None]:
    """One symbol's rows. Rows with nothing in the `dated` column are not asked for a symbol."""
    if symbol == EVERY_SYMBOL:
        return table, None
    cells = table.columns[column].cast(pa.string())
    spellings = pc.unique(cells.filter(pa.array(filled(table.columns[dated])))).drop_null()
    # A header repeated further down is not a symbol.
    found = [name for name in spellings.to_pylist() if name != table.name(column)]
    if not found:
        return table, None
    symbols = sorted({_key(name): name for name in reversed(found)}.values())
    chosen = _choose(table, symbols, symbol)
    if len(symbols) == 1:
        return table, chosen
    wanted = pa.array([name for name in found if _key(name) == _key(chosen)])
    return table.keep_rows(np.asarray(pc.is_in(cells, wanted))), chosen


def _key(symbol: str) -> str:
    return unicodedata.normalize("NFKC", symbol).casefold().strip()


def _choose(table: Table, symbols: list[str], wanted: str | None) -> str:
    for symbol in symbols:
        table.require_certain(symbol)
    if wanted is None:
        if len(symbols) == 1:
            return symbols[0]
        raise InputError(
            f"{table.source} holds several symbols: {listing(symbols)}. "
            f"Choose one, such as {option('symbol', symbols[0])}."
        )
    for symbol in symbols:
        if _key(symbol) == _key(wanted):
            return symbol
    raise InputError(f"{table.source} has no symbol {quote(wanted)}. It holds {listing(symbols)}.")
