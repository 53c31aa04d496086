"""Finding the column names among titles, export details, units and group names."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from tailhedge.data.cells import is_value

HEAD_ROWS = 200

Row = list[str]
# Says whether a cell is a column name in the kind of file being read.
Vocabulary = Callable[[str], bool]


@dataclass(frozen=True)
class Header:
    names: Row  # "" where a column has no name.
    above: list[Row] = field(default_factory=list)  # Titles and group names.
    below: list[Row] = field(default_factory=list)  # Units and tickers.


def is_data(row: Row) -> bool:
    return sum(map(is_value, row)) >= 2


def first_data_row(rows: list[Row]) -> int | None:
    """Where data begins. Two rows running are wanted, since a title can hold values too."""
    found = [n for n, row in enumerate(rows) if is_data(row)]
    for n, following in pairwise(found):
        if all(not any(row) or any(map(is_value, row)) for row in rows[n + 1 : following]):
            return n
    return found[-1] if found else None


def find_header(rows: list[Row], known: Vocabulary) -> tuple[Header, int]:
    """The header among a source's first rows, and the index of the first row of data."""
    data = first_data_row(rows)
    end = len(rows) if data is None else data + 1

    def merit(n: int) -> tuple[int, int, int]:
        row = rows[n]
        # Of equal headers the last is taken, unless an earlier one has values right under it.
        heads_values = sum(map(known, row)) > 1 and any(
            any(map(is_value, x)) for x in rows[n + 1 : n + 2]
        )
        place = 2 * len(rows) - n if heads_values else n
        return sum(map(known, row)) - sum(map(is_value, row)), sum(map(bool, row)), place

    def could_name(row: Row) -> bool:
        names, values = sum(map(known, row)), sum(map(is_value, row))
        # A lone first cell is a title, but a lone later one names the column beside an index.
        return names >= values and (any(row[1:]) or names > 0)

    at = max((n for n in range(end) if could_name(rows[n])), key=merit, default=None)
    if at is None or (data is not None and not any(rows[at][1:])):
        start = data or 0
        while start and rows[start - 1] and is_value(rows[start - 1][0]):
            start -= 1
        widths = Counter(len(row) for row in rows[start:] if any(row))
        width = max(widths, key=lambda w: (widths[w], w), default=0)
        return Header([""] * width, [row for row in rows[:start] if any(row)]), start

    start = at + 1
    while start < len(rows) and not any(map(is_value, rows[start])):
        start += 1
    names = list(rows[at])
    below = [row for row in rows[at + 1 : start] if any(row)]
    for column in range(1, min(len(names), len(below[0])) if below else 0):
        # A merged cell names every column under it.
        if below[0][column] and not names[column]:
            names[column] = names[column - 1]
    for row in below:
        # Under a header of several rows, pandas names the index on a row of its own.
        named = [(column, cell) for column, cell in enumerate(row[: len(names)]) if cell]
        if len(named) == 1 and known(named[0][1]):
            names[named[0][0]] = named[0][1]
    return Header(names, [row for row in rows[:at] if any(row)], below), start
