"""What each row of a book file holds: an option, shares, a future or nothing."""

import re
from dataclasses import dataclass
from typing import Literal

from tailhedge.data.cells import is_value, words
from tailhedge.data.numbers import parse_number
from tailhedge.data.option_symbols import OptionSymbol, parse_option_symbol
from tailhedge.data.table import Table
from tailhedge.data.tickers import underlying_of
from tailhedge.data.wording import listing, quote
from tailhedge.desk.book_columns import TERMS, Columns, is_book_column, option_type, role_of, texts
from tailhedge.errors import InputError

type Kind = Literal["option", "shares", "future", "unknown"]

_TOTAL = re.compile(r"(?i)(grand |sub-?|account )?totals?\b|(sum|net)\b|.* total$")
_ONLY_TOTAL = re.compile(r"(?i)(sub-?)?total")
_ASSETS: dict[Kind | Literal["cash"], str] = {
    "unknown": "warrant warrants war cfd cfds convertible preferred",
    "option": "option options opt optn fop",
    "future": "future futures fut",
    "cash": "forex fx bond bonds bill bills fixed money",
    "shares": "stock stocks stk equity equities share shares etf etfs adr spot underlying",
}
_CURRENCY = "(USD|EUR|GBP|CAD|CHF|JPY|AUD|NZD|HKD|SGD|CNH|SEK|NOK|DKK|PLN|MXN|INR)"
# A currency, a money-market fund, or a bond's CUSIP.
_CASH = re.compile(
    rf"(?i)(\w+ )?cash\b.*|{_CURRENCY}([./]{_CURRENCY})?|[A-Z]{{3}}XX|\w+\*\*|\d{{3}}\w{{5}}\d"
)
_TICKER = re.compile(
    r"(?i)[$^.]?[A-Z][A-Z0-9&]{0,9}([./ -][A-Z]{1,2})?( EQUITY)?|\w+ INDEX|\d{4,6}(\.[A-Z]+)?"
)
_FUTURE = re.compile(
    r"/[A-Z0-9]+(:\w+)?|(?:M?ES|M?NQ|RTY|M2K|M?YM|VX)[FGHJKMNQUVXZ]\d\d?|[A-Z]+-(PERPETUAL|\d\d?[A-Z]{3}\d\d)"
)
_LEADING_TICKER = re.compile(r"\W*(?:(?:C|P|CALL|PUT) )?([A-Z]{1,10})(?=[ _-]|\d\d)")
_ONE_TABLE = "Keep only the table of positions in the file."
_NOT_DEALT = {"cancelled", "canceled", "rejected", "working", "pending"}


@dataclass(frozen=True)
class Holding:
    """One row that holds something."""

    row: int
    kind: Kind
    label: str
    """Its symbol or description is as the file writes it, and empty if it has none."""
    symbol: OptionSymbol | None
    underlying: str
    """The underlying is empty if the row does not say."""
    cells: dict[str, str]
    """Each role has the first of its cells that is filled."""


def find_holdings(table: Table, columns: Columns) -> list[Holding]:
    """Pass over empty rows, repeated headers, totals, cash and footnotes."""
    for cells in table.header.above:
        if any(map(parse_option_symbol, cells)) and any(map(is_value, cells)):
            raise InputError(f"{table.source} has options above its header. {_ONE_TABLE}")
    holdings = []
    every = (texts(table, column) for column in range(len(table.columns)))
    for row, cells in enumerate(zip(*every, strict=True)):
        if sum(map(is_book_column, cells)) > 1 and not any(map(is_value, cells)):
            _require_same_header(table, row, cells, columns)
        elif holding := _holding(row, cells, columns):
            holdings.append(holding)
    _require_one_snapshot(table, holdings, columns)
    return holdings


def _holding(row: int, cells: tuple[str, ...], columns: Columns) -> Holding | None:
    def filled(*roles: str) -> list[str]:
        return [cells[n] for role in roles for n in columns.get(role, ()) if cells[n]]

    own = {role: next(iter(filled(role)), "") for role in columns}
    own |= {role: cells[columns[role][0]] if role in columns else "" for role in TERMS}
    labels, ticker = filled("symbol", "description"), own.get("symbol", "")
    label = next(filter(parse_option_symbol, labels), next(iter(labels), ""))
    symbol, asset = parse_option_symbol(label), _asset(filled("asset", "type"))
    # NET, SUM and Total are companies too.
    names = filled("underlying", "symbol", "name") if symbol or asset or own["type"] else []
    remarks = [cell for cell in cells if cell not in names]
    terms = [own[role] for role in TERMS if own[role] and parse_number(own[role]) != 0]
    # A faulty quantity, such as "100 sh", must be refused and not taken for none.
    held = any(map(str.isdigit, own["quantity"])) and parse_number(own["quantity"]) != 0

    kind: Kind
    if any(map(_ONLY_TOTAL.fullmatch, remarks)):
        return None
    if symbol or option_type(own["type"]):
        kind = "option"
    elif _is_total(remarks, own, ticker):
        return None
    elif own["strike"] in terms and (held or len(terms) > 1):
        kind = "option"
    elif (
        not held or asset == "cash" or (asset != "shares" and _CASH.fullmatch(label or own["type"]))
    ):
        return None
    elif asset is not None:
        kind = asset
    elif _FUTURE.fullmatch(ticker.upper()):
        kind = "future"
    elif terms:
        kind = "option"
    elif _TICKER.fullmatch(ticker):
        kind = "shares"
    elif label:
        kind = "unknown"
    else:
        return None
    return Holding(row, kind, label, symbol, _underlying(own, symbol, kind), own)


def _asset(cells: list[str]) -> Kind | Literal["cash"] | None:
    said = {word for cell in cells for word in words(cell)}
    if said & {"etf", "etfs"} and not said & {"option", "options"}:
        return "shares"
    return next((kind for kind, names in _ASSETS.items() if said & set(names.split())), None)


def _is_total(remarks: list[str], own: dict[str, str], ticker: str) -> bool:
    # A fund's description may begin with such a word.
    security = _TICKER.fullmatch(ticker) and (ticker in ("NET", "SUM") or not _TOTAL.match(ticker))
    return not security and not is_value(own["expiry"]) and any(map(_TOTAL.match, remarks))


def _underlying(own: dict[str, str], symbol: OptionSymbol | None, kind: Kind) -> str:
    ticker = own.get("symbol", "").upper()
    if stated := own.get("underlying"):
        return underlying_of(stated)
    if symbol:
        return symbol.underlying
    if _TICKER.fullmatch(ticker) or (kind in ("shares", "future") and not {*" -"} & {*ticker}):
        return underlying_of(ticker)
    leading = _LEADING_TICKER.match(ticker)
    return underlying_of(leading[1]) if leading else ""


def _require_same_header(table: Table, row: int, cells: tuple[str, ...], columns: Columns) -> None:
    read = (columns[role][0] for role in (*TERMS, "quantity", "multiplier") if role in columns)
    if any(role_of(cells[n]) != role_of(table.name(n)) for n in read):
        raise InputError(
            f"{table.where(row)} starts a second table with other columns. {_ONE_TABLE}"
        )


def _require_one_snapshot(table: Table, holdings: list[Holding], columns: Columns) -> None:
    """Refuse rows that would be added to the book though they are not part of it."""
    for each in holdings:
        if _NOT_DEALT.intersection(words(status := each.cells.get("status", ""))):
            raise InputError(
                f"{table.where(each.row)} is an order whose status is {quote(status)}. "
                "Keep only what was dealt."
            )
    days = sorted({each.cells.get("as_of", "") for each in holdings} - {""})
    if len(days) > 1 and not {"traded", "price"} & columns.keys():
        raise InputError(
            f"{table.source} has the positions of several days ({listing(days)}), which would be "
            "added together. Keep one day's rows."
        )
