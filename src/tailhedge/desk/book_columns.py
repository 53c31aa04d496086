"""Which column of a book file is which."""

import re
import unicodedata

import numpy as np

from tailhedge.data.cells import is_text, sample, words
from tailhedge.data.numbers import parse_numbers
from tailhedge.data.option_symbols import parse_option_symbol
from tailhedge.data.table import Table
from tailhedge.data.vocabulary import CALL_OR_PUT
from tailhedge.data.wording import listing
from tailhedge.errors import InputError

TERMS = "type", "strike", "expiry"
EXERCISE = {
    **dict.fromkeys(["american", "amer", "a", "am"], "american"),
    **dict.fromkeys(["european", "euro", "eur", "e", "eu"], "european"),
}
_KINDS = {"option", "options", "call", "put", "stock", "stocks", "equity", "future", "futures"}
_MAY_HOLD_TICKERS = re.compile(
    r"undl?|underlying(name|asset|security|instrument|code)|stock|asset|security"
)
_PLAIN_TICKER = re.compile(r"[$^]?[A-Z]{1,6}([./][A-Z])?")
_OTHER_STYLES = {"bermudan", "bermuda", "asian", "barrier", "binary", "digital"}
# Compared without case, spaces, punctuation or a unit in brackets. Earlier ones are preferred.
_NAMES = {
    "type": "callput putcall callorput putorcall cp pc cpflag right optiontype type option kind",
    "strike": "strike strikeprice exerciseprice k",
    "expiry": "expiry expirydate expiration expirationdate maturity maturitydate expdate exp",
    "quantity": "quantity qty position netposition pos contracts lots size",
    "multiplier": "multiplier mult contractmultiplier contractsize pointvalue",
    "volatility": "volatility impliedvolatility impliedvol iv vol",
    "name": "name leg tradeid id",
    "price": "tradeprice dealprice",
    "side": "side buysell longshort direction bs",
    "exercise": "exercisestyle exercisetype exercise optionstyle style",
    "underlying": """underlying underlyingsymbol underlyingticker underlier rootsymbol root
        undsymbol underlyer""",
    "symbol": """optionsymbol occsymbol localsymbol optioncode contractsymbol ticker symbol
        tradingsymbol financialinstrument instrument instrumentname""",
    "description": "description securitydescription symboldescription contract security",
    "asset": "assetclass assetcategory assettype securitytype sectype instrumenttype producttype",
    "level": "levelofdetail datadiscriminator",
    "account": "account accountid clientaccountid accountnumber",
    "as_of": "reportdate asofdate asof positiondate",
    "traded": "tradedate",
    "status": "status orderstatus",
}
_RANKS = {name: (role, n) for role, names in _NAMES.items() for n, name in enumerate(names.split())}
_SINGLE = {*TERMS, "quantity", "multiplier", "volatility", "name", "price", "underlying"}

type Columns = dict[str, list[int]]
"""Each role has its columns, the best first."""


def is_book_column(cell: str) -> bool:
    return _key(cell) in _RANKS


def role_of(name: str) -> str:
    return _RANKS.get(_key(name), ("", 0))[0]


def option_type(cell: str) -> str | None:
    sign = CALL_OR_PUT.get(" ".join(words(cell.upper())))
    return None if sign is None else "call" if sign > 0 else "put"


def texts(table: Table, column: int) -> list[str]:
    """Write a column's cells as text, which is empty where they are missing."""
    cells = table.columns[column].to_pylist()
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells)
    return ["" if cell is None or cell != cell else " ".join(str(cell).split()) for cell in whole]


def find_columns(table: Table, sides: list[int]) -> Columns:
    """Give each column a role by its name and its cells. `sides` are known to say buy or sell."""
    ranked: dict[str, list[tuple[int, int]]] = {}
    for column, name in enumerate(table.header.names):
        role, rank = ("side", 0) if column in sides else _role(name, {*texts(table, column)} - {""})
        if role in ("", "name", "asset", "underlying") and _holds_symbols(table, column):
            ranked.setdefault("description", []).append((99, column))
            role = "name" if role == "name" else ""
        ranked.setdefault(role, []).append((rank, column))
    ranked.pop("", None)
    for role, found in ranked.items():
        found.sort()
        tied = len(found) > 1 and (role == "quantity" or found[0][0] == found[1][0])
        if tied and role in _SINGLE:
            names = listing(table.name(column) for _, column in found)
            raise InputError(f"{table.source}: {names} could each be the {role}. Keep one.")
    columns = {role: [column for _, column in found] for role, found in ranked.items()}
    if "underlying" in columns and _holds_spots(table, columns):
        del columns["underlying"]
    _require_terms(table, columns)
    return columns


def _key(name: str) -> str:
    return "".join(words(re.sub(r"\(.*?\)|\[.*?\]|%", "", unicodedata.normalize("NFKC", name))))


def _role(name: str, cells: set[str]) -> tuple[str, int]:
    """Give a column's role and its rank. The cells decide where the name could mean two things."""
    key, said = _key(name), set(map(_key, cells))
    role, rank = _RANKS.get(key, ("", 0))
    if said & {"lot", "lots", "taxlot"} and said & {"summary", "position"}:
        return "level", rank
    # Brokers head a column of "Option", "Equity" or "Trade" with Type or Instrument as well.
    if (role == "type" and not any(map(option_type, cells))) or (
        role == "symbol" and said & _KINDS
    ):
        return "asset", 99
    if key == "style" and not said & {*EXERCISE, *_OTHER_STYLES}:
        return "", 0
    tickers = cells and all(map(_PLAIN_TICKER.fullmatch, cells)) and not said & _KINDS
    if tickers and _MAY_HOLD_TICKERS.fullmatch(key):
        return "symbol", 99
    return role, rank


def _holds_symbols(table: Table, column: int) -> bool:
    cells = table.columns[column]
    return is_text(cells) and any(map(parse_option_symbol, sample(cells).to_pylist()))


def _holds_spots(table: Table, columns: Columns) -> bool:
    """Whether the column called the underlying has its price, and not a ticker of digits."""
    if "strike" not in columns:
        return False
    spots, strikes = (parse_numbers(table.columns[columns[x][0]]) for x in ("underlying", "strike"))
    both = (spots > 0) & (strikes > 0)
    return bool(both.any() and abs(np.median(np.log(spots[both] / strikes[both]))) < 0.3)


def _require_terms(table: Table, columns: Columns) -> None:
    named = (*columns.get("symbol", ()), *columns.get("description", ()))
    in_symbols = any(parse_option_symbol(cell) for n in named for cell in texts(table, n))
    if "type" not in columns and not in_symbols:
        # A column of types with no call or put in it is refused by its line.
        typed = [n for n in columns.get("asset", ()) if role_of(table.name(n)) == "type"]
        columns |= {"type": typed} if typed else {}
    needed = ["quantity"] if in_symbols else [*TERMS, "quantity"]
    if missing := [role for role in needed if role not in columns]:
        raise InputError(
            f"{table.source} has no column for {', '.join(missing)}. Its columns are "
            f"{listing(table.names)}; a book needs a quantity, and either type, strike and expiry "
            "or a symbol that states them, such as SPY260515C00510000."
        )
