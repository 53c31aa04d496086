"""Which legs of a book file were sold. To miss that would turn a short book long."""

from tailhedge.data.cells import is_text, words
from tailhedge.data.numbers import parse_numbers
from tailhedge.data.table import Table
from tailhedge.data.wording import listing, quote
from tailhedge.desk.book_columns import role_of, texts
from tailhedge.errors import InputError

_BOUGHT: str = "buy bought bot bto btc long b l kauf achat compra acquisto"
_SOLD: str = "sell sold sld sto stc short write written s verkauf vente venta venda vendita"
_SIGNS = dict.fromkeys(_BOUGHT.split(), 1) | dict.fromkeys(_SOLD.split(), -1)
_OPEN_OR_CLOSE = {"to", "open", "close", "cover"}


def side(cell: str) -> int | None:
    """1 for the likes of "Buy", "BOT" or "buy to close", and -1 for their opposites."""
    signs = {_SIGNS.get(word) for word in words(cell) if word not in _OPEN_OR_CLOSE}
    return signs.pop() if len(signs) == 1 else None


def side_columns(table: Table) -> list[int]:
    """Find the columns that say buy or sell, by their names or by their cells."""
    roles = [role_of(name) for name in table.header.names]
    sided = any(
        role == "side" or (role == "quantity" and (parse_numbers(cells) < 0).any())
        for role, cells in zip(roles, table.columns, strict=True)
    )
    return [
        column
        for column, role in enumerate(roles)
        # "S" and "BOT" are tickers too.
        if role == "side"
        or (role not in ("underlying", "symbol") and _says_sides(table, column, sided))
    ]


def signed(table: Table, columns: list[int], quantities: list[float]) -> list[float]:
    """Give each quantity the sign that its row's cells in `columns` say."""
    if not columns:
        return quantities
    names, result = listing(map(table.name, columns)), []
    rows = zip(quantities, *(texts(table, column) for column in columns), strict=True)
    for row, (quantity, *cells) in enumerate(rows):
        signs = {side(cell) for cell in cells if cell}
        if signs == {1, -1}:
            raise InputError(f"{table.where(row)}: {names} could each be the side. Keep one.")
        if signs not in ({1}, {-1}):
            raise InputError(
                f"{table.where(row)}: {listing(cells)} in {names} should be buy or sell."
            )
        if signs == {1} and quantity < 0:
            raise InputError(f"{table.where(row)}: it is bought, yet its quantity is negative.")
        result.append(abs(quantity) if signs == {1} else -abs(quantity))
    return result


def _says_sides(table: Table, column: int, sided: bool) -> bool:
    """Whatever its name. Single letters could mean anything, so they count only if they would
    sell something in a book that is not `sided` already, by its signs or a column so named."""
    said = set(_cells(table, column)) - {""}
    # Alone, BTC is a currency and not "buy to close".
    telling = (len(cell) > 1 or (side(cell) == -1 and not sided) for cell in said - {"BTC"})
    return all(map(side, said)) and any(telling)


def refuse_unread_sale(table: Table) -> None:
    """For a book that was read as all long, though a cell may say "Sell call" or the like."""
    for column in range(len(table.columns)):
        for row, cell in enumerate(_cells(table, column)):
            if any(len(word) > 1 and _SIGNS.get(word) == -1 for word in words(cell)):
                raise InputError(
                    f"{table.where(row)} says {quote(cell)}, yet no quantity is negative. Give "
                    "sold legs a minus sign, or add a column 'side' of buy and sell."
                )


def _cells(table: Table, column: int) -> list[str]:
    cells = table.columns[column]
    return cells.fill_null("").to_pylist() if is_text(cells) else []
