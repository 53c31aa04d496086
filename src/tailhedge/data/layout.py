"""Which column of a price file is which."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tailhedge.data.cells import sample
from tailhedge.data.numbers import decimal_mark, is_numeric, parse_numbers
from tailhedge.data.table import Table
from tailhedge.data.times import is_clock, looks_like_times
from tailhedge.data.vocabulary import candidates, is_column_name, is_move
from tailhedge.data.wording import listing, option
from tailhedge.errors import InputError

ROLES = ("open", "high", "low", "close", "adj_close", "volume")


@dataclass(frozen=True)
class Layout:
    roles: dict[str, int]  # In the order of ROLES.
    others: list[int]  # The remaining columns of numbers.
    by_position: bool = False


def refuse_option_chain(table: Table) -> None:
    for _, column in candidates(table.header.names, "strike"):
        if len(pc.unique(table.columns[column].drop_null())) > 1:
            raise InputError(
                f"{table.source} has several strikes, so it is an option chain and not a series "
                "of prices. Give a file with one row for each bar."
            )


def find_time(table: Table, name: str | None) -> tuple[int, int | None]:
    """The column of dates, and the column with the time of day if that is separate."""
    names, columns = table.header.names, table.columns
    clocks = [n for _, n in candidates(names, "clock") if is_clock(columns[n], numbers=True)]
    if name is not None:
        time = table.find(name)
    else:
        named = [n for _, n in candidates(names, "time") if len(sample(columns[n]))]
        unnamed = (
            n
            for n in range(len(names))
            if looks_like_times(columns[n], numbers=n == 0 and not is_column_name(names[n]))
        )
        dated = [n for n in named if looks_like_times(columns[n], numbers=True)]
        # Serial numbers pass for dates only under a name that says so.
        serials = [n for n in named if not is_clock(columns[n])]
        found = _finest(table, dated) if dated else next(unnamed, serials[0] if serials else None)
        if found is None:
            raise InputError(
                f"{table.source} has no column of dates among {listing(table.names)}. "
                f"Name it with {option('time_column', 'NAME')}."
            )
        time = found
    head = columns[time][:1000]
    if len(pc.unique(head)) == len(head):
        # Beside dates that never repeat, numbers under "time" or "hour" are the user's own.
        clocks = [n for n in clocks if is_clock(columns[n])]
    if time + 1 < len(names) and not names[time + 1] and is_clock(columns[time + 1]):
        clocks.append(time + 1)
    return time, next((n for n in clocks if n != time), None)


def _finest(table: Table, columns: list[int]) -> int:
    """The best-named column, unless it holds only the day and another holds the full time."""
    distinct = [len(pc.unique(table.columns[n][:1000])) for n in columns]
    return next(
        n for n, found in zip(columns, distinct, strict=True) if 1.5 * found > max(distinct)
    )


def find_layout(table: Table, taken: set[int], close: str | None, decimal: str | None) -> Layout:
    """The price columns among those not `taken` for the time or the symbol."""
    names = [name if n not in taken else "" for n, name in enumerate(table.header.names)]
    times = {n for _, n in candidates(names, "time")}
    numeric = [
        n
        for n, column in enumerate(table.columns)
        if n not in taken
        and is_numeric(column)
        and not (n in times and looks_like_times(column, numbers=True))
        and not (not names[n] and _counts_rows(table, n))
    ]
    roles = _by_name(table, names, numeric, close)
    by_position = False
    if "close" not in roles:
        rest = [n for n in numeric if n not in roles.values()]
        if "adj_close" in roles:
            roles["close"] = roles.pop("adj_close")
        elif len(rest) == 1 and set(roles) <= {"volume"} and not is_move(names[rest[0]]):
            roles["close"] = rest[0]
        elif not any(names) and _is_ohlc(table, rest, decimal):
            roles, by_position = dict(zip(ROLES[:4], rest, strict=False)), True
            # With more columns the fifth could be an adjusted close, except in Binance's klines.
            if len(rest) == 5 or (
                len(rest) > 8 and looks_like_times(table.columns[rest[5]], numbers=True)
            ):
                roles["volume"] = rest[4]
        else:
            raise _unclear_close(table, numeric)
    ordered = {role: roles[role] for role in ROLES if role in roles}
    return Layout(ordered, [n for n in numeric if n not in roles.values()], by_position)


def _by_name(
    table: Table, names: list[str], numeric: list[int], close: str | None
) -> dict[str, int]:
    roles = {}
    for role in ROLES:
        found = candidates(names, role)
        if role == "volume":
            # MetaTrader leaves the volume at zero and counts ticks instead.
            usable = [n for _, n in found if n in numeric]
            active = [n for n in usable if np.nansum(parse_numbers(sample(table.columns[n])))]
            best = (active or usable)[:1]
        else:
            # A close that is not numeric stays, to be refused by its line and not passed over.
            found = [(rank, n) for rank, n in found if n in numeric or role.endswith("close")]
            if role == "adj_close":
                found = [(rank, n) for rank, n in found if len(sample(table.columns[n]))]
            best = [n for rank, n in found if rank == found[0][0]]
        if len(best) == 1:
            roles[role] = best[0]
        elif best and role.endswith("close") and close is None:
            raise _unclear_close(table, best)
    if close is not None and (chosen := table.find(close)) != roles.get("close"):
        # The adjusted close belongs to the column that was passed over.
        roles = {role: n for role, n in roles.items() if n != chosen and role != "adj_close"}
        roles["close"] = chosen
    return roles


def _counts_rows(table: Table, column: int) -> bool:
    """Whether a column is the 0, 1, 2, ... that a saved frame starts with."""
    values = parse_numbers(table.columns[column][:1000])
    return column == 0 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_ohlc(table: Table, columns: list[int], decimal: str | None) -> bool:
    """Whether the second and third columns bound the first and fourth, as highs and lows do."""
    if len(columns) < 4:
        return False
    opens, highs, lows, closes = (
        parse_numbers(table.columns[n][:5000], decimal or decimal_mark(table, n, columns))
        for n in columns[:4]
    )
    outside = (np.maximum(opens, closes) > highs) | (np.minimum(opens, closes) < lows)
    return bool(outside.mean() < 0.05)


def _unclear_close(table: Table, columns: list[int]) -> InputError:
    if not columns:
        return InputError(f"{table.source} has no column of prices among {listing(table.names)}.")
    names = [table.name(n) for n in columns]
    if len(set(names)) < len(names):
        names = [f"column {n + 1}" for n in columns]
    return InputError(
        f"{table.source}: it is not clear which of {listing(names)} is the close. "
        f"Name it with {option('close_column', 'NAME')}."
    )
