"""Which column of an option chain is which."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from tailhedge.data.cells import is_text, sample, words
from tailhedge.data.numbers import is_numeric
from tailhedge.data.option_symbols import parse_option_symbol
from tailhedge.data.table import Table
from tailhedge.data.vocabulary import CALL_OR_PUT
from tailhedge.data.wording import listing, option
from tailhedge.errors import InputError

# Compared without case, spaces or punctuation. Earlier names are preferred.
_NAMES = {
    "expiry": """expiration expirationdate expiry expirydate expiredate expdate exdate maturity exp
        optionexpiration expirationtimestamp expirydt maturitydate""",
    "strike": "strike strikeprice exerciseprice k strikepr",
    "type": "optiontype type callput putcall cpflag cp right kind option optiontyp",
    "bid": "bid bidprice bestbid bideod pxbid bestbidprice bidpx bidpx00 closebid",
    "ask": """ask askprice bestask bestoffer offer askeod pxask bestaskprice askpx askpx00
        closeask""",
    "time": """quotedate quotedatetime date tradedate datadate asofdate pricedate timestamp
        creationtimestamp tsrecv tsevent""",
    "spot": """indexprice underlyinglast underlyingprice underlyingclose indexspot spot spotprice
        stockprice activeunderlyingprice stockpriceclose underlyingvalue underlying""",
    "symbol": "underlyingsymbol underlying ticker root symbol secid",
    "contract": """contractsymbol optionsymbol instrumentname contractname localsymbol rawsymbol
        optionroot contract instrument symbol ticker description option""",
    "style": "exercisestyle style exercise exercisetype optionstyle",
    "traded": "lasttradedate lasttradetime",
}
_SIDES = {"call": 1, "put": -1}


@dataclass(frozen=True)
class ChainLayout:
    """Each field is a column's position, or None if the source has no such column."""

    sides: list[tuple[int, int, int]]
    """Each side is a sign, a bid and an ask. A sign of 0 leaves each row to give its own."""
    expiry: int | None
    strike: int | None
    type: int | None
    contract: int | None
    """An option's symbol gives whichever of its terms has no column."""
    time: int | None
    traded: int | None
    """This is the time of each option's last trade."""
    style: int | None
    spot: int | None
    symbol: int | None

    @property
    def numeric(self) -> list[int]:
        quotes = [column for side in self.sides for column in side[1:]]
        return [column for column in (self.strike, *quotes, self.spot) if column is not None]


@lru_cache(maxsize=4096)
def _split(name: str) -> tuple[int, str]:
    """The side that a name like "Call Bid" or "P_ASK" states, and the rest of it."""
    parts = words(name.partition("(")[0])
    sides = [CALL_OR_PUT[part] for part in parts if part in CALL_OR_PUT]
    if len(sides) == 1 and len(parts) > 1:
        return sides[0], "".join(part for part in parts if part not in CALL_OR_PUT)
    # pandas tells repeated names apart as "Bid.1".
    return 0, "".join(parts).removesuffix("1")


def is_chain_column(cell: str) -> bool:
    return any(_split(cell)[1] in names.split() for names in _NAMES.values())


def find_chain_layout(table: Table, names: Mapping[str, str], has_expiry: bool) -> ChainLayout:
    """`names` are the user's, by role. With `has_expiry`, the source need not state one."""
    given = {role: table.find(name) for role, name in names.items()}
    keys = [_split(name)[1] for name in table.header.names]

    def candidates(role: str) -> list[int]:
        if role in given:
            return [given[role]]
        free = [column for column in range(len(keys)) if column not in given.values()]
        return [column for name in _NAMES[role].split() for column in free if keys[column] == name]

    def best(role: str) -> list[int]:
        found = candidates(role)
        return [column for column in found if keys[column] == keys[found[0]]]

    contracts = [n for n in candidates("contract") if "contract" in given or _has_terms(table, n)]
    spots = [n for n in candidates("spot") if "spot" in given or is_numeric(table.columns[n])]
    symbols = [n for n in candidates("symbol") if n not in (*contracts, *spots)]
    types = [n for n in candidates("type") if n not in contracts]
    paired = _named_sides(given)
    present = {
        "strike": best("strike") or contracts,
        "bid": best("bid") or paired,
        "ask": best("ask") or paired,
        "expiry": best("expiry") or contracts or has_expiry,
    }
    for role in (role for role, found in present.items() if not found):
        date = f", or give the date as {option('expiry', 'YYYY-MM-DD')}" * (role == "expiry")
        raise InputError(
            f"{table.source} is not an option chain: it has no column for the {role} among "
            f"{listing(table.names)}. A chain needs a strike, an expiry, a bid and an ask. Name "
            f"the column with {option(f'{role}_column', 'NAME')}{date}."
        )
    sides = paired or _find_sides(table, best("bid"), best("ask"), bool(types or contracts))
    found = best("expiry"), best("strike"), types, contracts, best("time"), best("traded")
    found += best("style"), spots, symbols
    return ChainLayout(sides, *(next(iter(each), None) for each in found))


def _has_terms(table: Table, column: int) -> bool:
    """Tell whether most cells of a column are options' symbols."""
    cells = sample(table.columns[column])
    terms = map(parse_option_symbol, cells.to_pylist() if is_text(cells) else [])
    return 2 * sum(map(bool, terms)) > len(cells)


def _named_sides(given: Mapping[str, int]) -> list[tuple[int, int, int]]:
    sides = []
    for side, sign in _SIDES.items():
        bid, ask = given.get(f"{side}_bid"), given.get(f"{side}_ask")
        if bid is not None and ask is not None:
            sides.append((sign, bid, ask))
        elif bid is not None or ask is not None:
            raise InputError(f"{side}_bid_column and {side}_ask_column go together. Give both.")
    return sides


def _find_sides(
    table: Table, bids: list[int], asks: list[int], typed: bool
) -> list[tuple[int, int, int]]:
    if len(bids) == len(asks) == 1 and typed:
        return [(0, bids[0], asks[0])]
    signs = [_signs(table, columns) for columns in (bids, asks)]
    if signs[0] != signs[1] or 0 in signs[0] or len(set(signs[0])) < len(bids):
        raise InputError(
            f"{table.source} does not say which quotes are calls and which are puts. Name the "
            f"column that does with {option('type_column', 'NAME')}. If a row has both, set "
            f"{option('call_bid_column', 'NAME')}, and likewise call_ask_column, put_bid_column "
            "and put_ask_column."
        )
    return list(zip(signs[0], bids, asks, strict=True))


def _signs(table: Table, columns: list[int]) -> list[int]:
    """Read each column's side from its own name, or from the "Calls" and "Puts" in the header."""
    header = table.header
    own = [_split(header.names[column])[0] for column in columns]
    if any(own):
        return own
    for row in (header.names, *reversed(header.above), *header.below):
        labels = [(n, CALL_OR_PUT.get(cell.casefold(), 0)) for n, cell in enumerate(row)]
        labels = [(n, sign) for n, sign in labels if sign and len(row[n]) > 1]
        order = list(dict.fromkeys(sign for _, sign in labels))
        before = [[0, *(sign for n, sign in labels if n <= column)][-1] for column in columns]
        if labels:
            # The NSE writes the two labels side by side, and not over their columns.
            misplaced = len(order) == len(columns) == 2 and sorted(before) != [-1, 1]
            return order if misplaced else before
    return own
