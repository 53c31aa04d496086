"""Which column of an option chain is which."""

from dataclasses import dataclass
from functools import lru_cache

from tailhedge.data.cells import words
from tailhedge.data.numbers import is_numeric
from tailhedge.data.table import Table
from tailhedge.data.vocabulary import CALL_OR_PUT
from tailhedge.data.wording import listing
from tailhedge.errors import InputError

# Compared without case, spaces or punctuation. Earlier names are preferred.
_NAMES = {
    "expiry": "expiration expirationdate expiry expirydate expiredate expdate exdate maturity exp",
    "strike": "strike strikeprice exerciseprice k",
    "kind": "optiontype type callput putcall cpflag cp right kind option",
    "bid": "bid bidprice bestbid bideod pxbid",
    "ask": "ask askprice bestask bestoffer offer askeod pxask",
    "date": "quotedate quotedatetime date tradedate datadate asofdate pricedate timestamp",
    "spot": """underlyinglast underlyingprice underlyingclose indexspot spot spotprice stockprice
        activeunderlyingprice underlying""",
    "symbol": "underlyingsymbol underlying ticker root",
}


@dataclass(frozen=True)
class ChainLayout:
    expiry: int
    strike: int
    sides: list[tuple[int, int, int]]
    """A sign, a bid and an ask. With a sign of 0, `kind` tells calls from puts."""
    kind: int
    date: int | None
    spot: int | None
    symbol: int | None

    @property
    def numeric(self) -> list[int]:
        quotes = [column for side in self.sides for column in side[1:]]
        return [self.strike, *quotes, *([] if self.spot is None else [self.spot])]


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


def find_chain_layout(table: Table) -> ChainLayout:
    def named(role: str) -> list[int]:
        """The columns that have the best of a role's names."""
        keys = [_split(name)[1] for name in table.header.names]
        best = next((name for name in _NAMES[role].split() if name in keys), None)
        return [column for column, key in enumerate(keys) if key == best]

    for role in ("strike", "expiry", "bid", "ask"):
        if not named(role):
            raise InputError(
                f"{table.source} is not an option chain: it has no column for the {role} among "
                f"{listing(table.names)}. A chain needs a strike, an expiry, a bid and an ask."
            )
    bids, asks, kinds = named("bid"), named("ask"), named("kind")
    if len(bids) == len(asks) == 1 and kinds:
        sides = [(0, bids[0], asks[0])]
    else:
        signs = [[_side(table, column) for column in columns] for columns in (bids, asks)]
        if signs[0] != signs[1] or 0 in signs[0] or len(set(signs[0])) < len(bids):
            raise InputError(
                f"{table.source} does not say which quotes are calls and which are puts. Add a "
                "column 'type', or name the columns 'call bid', 'call ask', 'put bid', 'put ask'."
            )
        sides = list(zip(signs[0], bids, asks, strict=True))
    spots = [column for column in named("spot") if is_numeric(table.columns[column])]
    symbols = [column for column in named("symbol") if column not in spots]
    optional = (next(iter(found), None) for found in (named("date"), spots, symbols))
    return ChainLayout(named("expiry")[0], named("strike")[0], sides, [*kinds, -1][0], *optional)


def _side(table: Table, column: int) -> int:
    """From a column's own name, or the nearest "Calls" or "Puts" over it or to its left."""
    header = table.header
    if own := _split(header.names[column])[0]:
        return own
    for row in (header.names, *header.above[-1:], *header.below):
        labels = [
            CALL_OR_PUT.get(cell.casefold(), 0) for cell in row[: column + 1] if len(cell) > 1
        ]
        if any(labels):
            return next(filter(None, reversed(labels)))
    return 0
