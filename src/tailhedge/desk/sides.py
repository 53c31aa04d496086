"""Which legs of a book file were sold. To miss that would turn a short book long."""

from tailhedge.data.cells import is_text, words
from tailhedge.data.table import Table
from tailhedge.data.wording import quote
from tailhedge.errors import InputError

_BOUGHT: str = "buy bought bot bto long b l kauf achat compra acquisto"
_SOLD: str = "sell sold sld sto short write written s verkauf vente venta venda vendita"
_SIGNS = dict.fromkeys(_BOUGHT.split(), 1) | dict.fromkeys(_SOLD.split(), -1)
_OPEN_OR_CLOSE = {"to", "open", "close", "cover"}


def side(cell: str) -> int | None:
    """1 for the likes of "Buy", "BOT" or "buy to close", and -1 for their opposites."""
    signs = {_SIGNS.get(word) for word in words(cell) if word not in _OPEN_OR_CLOSE}
    return signs.pop() if len(signs) == 1 else None


def says_sides(table: Table, column: int, sided: bool) -> bool:
    """Whatever its name. Single letters could mean anything, so they count only if they would
    sell something in a book that is not `sided` already, by its signs or a column so named."""
    said = set(_cells(table, column)) - {""}
    telling = (len(cell) > 1 or (side(cell) == -1 and not sided) for cell in said)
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
