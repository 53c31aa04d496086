"""Reading market data: a table of cells from any source, and price bars from such a table."""

from tailhedge.data.moves import Moves, describe_moves
from tailhedge.data.prices import Dropped, Prices
from tailhedge.data.reader import read_prices

__all__ = ["Dropped", "Moves", "Prices", "describe_moves", "read_prices"]
