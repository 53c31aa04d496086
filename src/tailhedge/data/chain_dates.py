"""A chain's quote dates and expiries, which settle the order of day and month for each other."""

import re
from dataclasses import dataclass

import numpy as np

from tailhedge.data.chain_layout import ChainLayout
from tailhedge.data.days import Times, parse_days
from tailhedge.data.table import Table
from tailhedge.data.times import parse_times
from tailhedge.data.wording import quote
from tailhedge.errors import InputError

_TITLE_DATE = re.compile(
    r"\bdate:?[\s,;]+([a-z]+ \d\d?[,;\s]+\d{4}|\d\d? [a-z]+ \d{4}|\d+[-/.]\d+[-/.]\d+)",
    re.IGNORECASE,
)


def title(table: Table) -> str:
    return "; ".join(cell for row in table.header.above for cell in row if cell)


@dataclass(frozen=True)
class ChainDates:
    table: Table
    layout: ChainLayout
    day_first: bool | None
    date_format: str | None

    def of(self, column: int) -> Times:
        try:
            return self._parse(column, self.day_first)
        except InputError:
            if self.day_first is not None or (order := self._order(column)) is None:
                raise
        return self._parse(column, order)

    def in_title(self) -> np.datetime64:
        """Give the date above the header, or NaT."""
        if not (found := _TITLE_DATE.search(title(self.table))):
            return np.datetime64("NaT", "D")
        where = f"{self.table.source}: {quote(found[1])} in the title"
        order = self._order(None) if self.day_first is None else self.day_first
        return parse_days([found[1].replace(";", ",")], order, False, lambda _: where)[0]

    def _order(self, doubtful: int | None) -> bool | None:
        """Tell whether the day comes first, if another column of dates can be read just one way."""
        for column in (self.layout.expiry, self.layout.time, self.layout.traded):
            if column is not None and column != doubtful:
                first, second = (np.isnat(self._parse(column, x)).sum() for x in (True, False))
                if first != second:
                    return bool(first < second)
        return None

    def _parse(self, column: int, day_first: bool | None) -> Times:
        return parse_times(
            self.table, column, day_first=day_first, date_format=self.date_format, future=True
        )[0]
