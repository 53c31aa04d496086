"""Which rows of a price file are bars."""

import numpy as np
from numpy.typing import NDArray

from tailhedge.data.cells import filled, is_value
from tailhedge.data.days import Times
from tailhedge.data.layout import Layout
from tailhedge.data.prices import Dropped
from tailhedge.data.table import Table
from tailhedge.data.vocabulary import is_column_name
from tailhedge.data.wording import count, option, quote
from tailhedge.errors import InputError

Mask = NDArray[np.bool_]
Values = dict[int, NDArray[np.float64]]  # By the column's position in the table.


class Rows:
    """The rows still kept, and why each of the others was dropped."""

    def __init__(self, table: Table) -> None:
        self.table = table
        # A blank row is not worth a mention.
        self.kept: Mask = np.logical_or.reduce([filled(column) for column in table.columns])
        self.dropped: list[Dropped] = []

    def drop(self, rows: Mask, reason: str) -> None:
        rows = rows & self.kept
        if rows.any():
            self.dropped.append(Dropped(reason, tuple(self.table.lines[rows].tolist())))
            self.kept &= ~rows

    def drop_undated(self, times: Times, time: int, clock: int | None, close: int) -> None:
        """Footers, totals and repeated headers go, but a price under a faulty date is an error."""
        table, undated = self.table, np.isnat(times)
        dated = np.flatnonzero(~undated)
        written = filled(table.columns[time])
        for row in np.flatnonzero(undated & written & filled(table.columns[close])):
            inside = not len(dated) or dated[0] < row < dated[-1]
            if inside and len(dated) and self._is_other_header(row, time):
                raise InputError(
                    f"{table.where(row)} starts a second table with other columns. "
                    "Keep one table in the file."
                )
            numbered = any(c.isdigit() for c in str(table.columns[time][row]))
            if is_value(str(table.columns[close][row])) and (inside or numbered):
                shown = " at ".join(table.cell(row, n) for n in (time, clock) if n is not None)
                fixes = [option("date_format", "FORMAT"), option("time_column", "NAME")]
                if table.separator and not len(dated):
                    fixes.append(option("separator", "CHARACTER"))
                raise InputError(
                    f"{table.where(row)}: {shown} in {quote(table.name(time))} is not a date. "
                    f"Correct it, or set {' or '.join(fixes)}."
                )
        self.drop(undated, "no date")

    def _is_other_header(self, row: np.integer, time: int) -> bool:
        """Whether a row names columns, but not as any row of the table's own header does."""
        header = self.table.header
        cells = [str(column[int(row)].as_py() or "") for column in self.table.columns]
        own = {
            (n, cell.casefold())
            for names in (header.names, *header.below)
            for n, cell in enumerate(names)
        }
        return is_column_name(cells[time]) and any(
            cell and (n, cell.casefold()) not in own for n, cell in enumerate(cells) if n != time
        )

    def drop_short(self, layout: Layout, values: Values) -> None:
        """A line with too few cells may have lost any one of them, moving the rest left."""
        table, roles = self.table, layout.roles
        if not table.short_lines:
            return
        short = np.isin(table.lines, list(table.short_lines)) & self.kept
        if short.sum() == 1 and self.kept.sum() > 1 and short[self.kept][-1]:
            self.drop(short, "last line cut short")
            return
        close = values[roles["close"]]
        doubtful = short & ~np.isnan(close)
        if "high" in roles and "low" in roles:
            doubtful &= close.clip(values[roles["low"]], values[roles["high"]]) != close
        for row in np.flatnonzero(doubtful):
            cells = table.short_lines[int(table.lines[row])]
            if cells <= max(roles.values()):
                raise InputError(
                    f"{table.where(row)} has {cells} cells where {len(table.columns)} are "
                    "expected. Add a separator for each empty cell."
                )

    def in_time_order(self, times: Times, values: Values, keep: str | None) -> NDArray[np.intp]:
        """The kept rows, oldest first, with one row for each time."""
        order = np.flatnonzero(self.kept)
        order = order[np.argsort(times[order], kind="stable")]
        repeats = np.flatnonzero(times[order[1:]] == times[order[:-1]])
        if not len(repeats):
            return order
        earlier, later = order[repeats], order[repeats + 1]
        differ = np.zeros(len(repeats), bool)
        for column in values.values():
            a, b = column[earlier], column[later]
            differ |= (a != b) & ~(np.isnan(a) & np.isnan(b))
        if keep is None and differ.any():
            raise self._conflict(times, earlier[differ], later[differ])
        losers = earlier if keep == "last" else later
        for rows, reason in [
            (losers[~differ], "exact repeat of another row"),
            (losers[differ], f"time given again, {keep} kept"),
        ]:
            mask = np.zeros(len(times), bool)
            mask[rows] = True
            self.drop(mask, reason)
        return order[self.kept[order]]

    def _conflict(
        self, times: Times, earlier: NDArray[np.intp], later: NDArray[np.intp]
    ) -> InputError:
        table, others = self.table, len(np.unique(times[earlier])) - 1
        when = np.datetime_as_string(times[earlier[0]], "s").removesuffix("T00:00:00")
        more = f" The same goes for {count(others, 'other time')}." if others else ""
        return InputError(
            f"{table.source} gives {when} twice with different values, on {table.unit}s "
            f"{table.lines[earlier[0]]} and {table.lines[later[0]]}.{more} Set "
            f"{option('duplicates', 'first')} or {option('duplicates', 'last')} to keep one."
        )
