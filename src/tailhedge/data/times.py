"""A column of dates or times, however it is written or stored."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailhedge.data.cells import Column, blocks, is_text, is_value, sample, try_cast
from tailhedge.data.days import Times, parse_days
from tailhedge.data.numbers import is_numeric, parse_numbers
from tailhedge.data.table import Table
from tailhedge.data.wording import quote
from tailhedge.errors import InputError

_NAT = np.datetime64("NaT", "us")
_SECOND = 1e6
_HOUR = re.compile(r"(.*?)(?:[\s,T_]|\bat\b)+(\d\d?)")
_AFTER_HOUR = re.compile(
    r"([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d")
# Seconds since 1970 that fall in 1973 to 2128, a span narrow enough to tell the unit.
_EPOCH_LOW, _EPOCH_HIGH = 1e8, 5e9


def parse_times(
    table: Table,
    column: int,
    clock: int | None = None,
    *,
    day_first: bool | None = None,
    date_format: str | None = None,
    future: bool = False,
) -> tuple[Times, bool]:
    """Each row's time (NaT where it has none), and whether the times are known to be UTC.

    `clock` is a separate column with the time of day.
    """
    cells = table.columns[column]
    if clock is not None:
        days, utc = parse_times(
            table, column, day_first=day_first, date_format=date_format, future=future
        )
        if not _all_midnight(days):
            return days, utc
        text = pa.chunked_array([pa.array(days.astype("M8[D]"), from_pandas=True)])
        cells = pc.binary_join_element_wise(
            text.cast(pa.string()), _clock_text(table.columns[clock]), " "
        )
        return _from_text(table, column, cells, None, future)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        if getattr(cells.type, "tz", None):
            return _settle_zone(_naive(pc.local_timestamp(cells)), _naive(cells))
        return _naive(cells), False
    if date_format is not None:
        return _from_format(cells, date_format)
    if is_numeric(cells):
        return _from_numbers(cells)
    if not is_text(cells):
        return np.full(len(cells), _NAT), False
    return _from_text(table, column, cells, day_first, future)


def is_clock(column: Column, *, numbers: bool = False) -> bool:
    """Whether a column holds times of day. With `numbers`, 93000 counts as one."""
    cells = sample(column)
    if is_text(cells) and 2 * sum(bool(_CLOCK.match(c)) for c in cells.to_pylist()) > len(cells):
        return True
    return numbers and is_numeric(cells) and bool(np.nanmax(_numbers(cells)) <= 240000)


def looks_like_times(column: Column, *, numbers: bool = False) -> bool:
    """Whether a column holds dates. With `numbers`, 20240131 and Unix times count as dates."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return True
    cells = sample(column)
    if is_numeric(cells):
        large = float(np.nanmedian(_numbers(cells))) > 1e7
        return numbers and large and _mostly(_from_numbers(cells)[0])
    return (
        is_text(cells)
        and not is_clock(cells)
        and 2 * sum(map(is_value, cells.to_pylist())) > len(cells)
    )


def _mostly(times: Times) -> bool:
    return bool(np.isnat(times).mean() < 0.5)


def _naive(cells: Column) -> Times:
    return cells.cast(pa.timestamp("us"), safe=False).to_numpy()


def _settle_zone(local: Times, utc: Times) -> tuple[Times, bool]:
    """Local midnights are dates, which a move to UTC could put on the day before."""
    return (local, False) if _all_midnight(local) else (utc, True)


def _all_midnight(times: Times) -> bool:
    return not (times > times.astype("M8[D]")).any()


def _from_format(cells: Column, date_format: str) -> tuple[Times, bool]:
    text = cells.cast(pa.string()).to_pandas()
    zoned = "%z" in date_format.lower()
    try:
        times = pd.to_datetime(text, format=date_format, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format {quote(date_format)} cannot be used: {error}.") from error
    utc = times.dt.tz_localize(None).to_numpy("M8[us]")
    if not zoned:
        return utc, False
    local = pd.to_datetime(
        text, format=re.sub("%[zZ]", "", date_format).strip(), errors="coerce", exact=False
    )
    return _settle_zone(np.where(np.isnat(utc), _NAT, local.to_numpy("M8[us]")), utc)


def _numbers(cells: Column) -> NDArray[np.float64]:
    values = parse_numbers(cells, ".")
    unread = np.isnan(values)
    return np.where(unread, parse_numbers(cells, ","), values) if unread.any() else values


def _from_numbers(cells: Column) -> tuple[Times, bool]:
    """Spreadsheet serials, digits like 20240131, or Unix time in any unit."""
    values = _numbers(cells)
    typical = abs(np.nanmedian(values))
    if typical < 1e5:
        # Smaller numbers are years or row counts, not days since 1900.
        if np.nanmin(values) < 3000:
            return np.full(len(values), _NAT), False
        return _from_microseconds(np.round((values - 25569) * 86400) * _SECOND), False
    for digits, form in [(8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")]:
        if 1700 <= typical / 10 ** (digits - 4) < 2200:
            whole = np.where((values // 10 ** (digits - 1) >= 1) & (values < 10**digits), values, 0)
            text = pa.array(whole.astype(np.int64)).cast(pa.string())
            times = _naive(pa.chunked_array([pc.strptime(text, form, "s", error_is_null=True)]))
            if digits == 8 or _mostly(times):
                return times, False
    if typical < _EPOCH_LOW:
        return np.full(len(values), _NAT), False
    # Vendors change the unit partway through a file, so each value has its own.
    micro = np.full(len(values), np.nan)
    for unit in (1, 1e3, 1e6, 1e9):
        fits = (values >= _EPOCH_LOW * unit) & (values < _EPOCH_HIGH * unit)
        if fits.any() and values[fits].min() < 1.1 * _EPOCH_LOW * unit:
            # The series runs back through 1973, so smaller values share its unit.
            fits = values < _EPOCH_HIGH * unit
        micro[fits] = values[fits] * (_SECOND / unit)
    return _from_microseconds(micro), True


def _from_microseconds(micro: NDArray[np.float64]) -> Times:
    valid = np.abs(micro) < 1e16
    times = np.full(len(micro), _NAT)
    np.copyto(times.view(np.int64), np.rint(micro), "unsafe", valid)
    return times


def _clock_text(cells: Column) -> Column:
    """Times of day as text, from 930, 93000 or a spreadsheet's fraction of a day."""
    if is_clock(cells):
        return cells.cast(pa.string())
    values = _numbers(cells)
    if np.nanmax(values) < 1:
        seconds = np.round(values * 86400)
        values = seconds // 3600 * 10000 + seconds // 60 % 60 * 100 + seconds % 60
    elif np.nanmax(values) <= 24:
        values = values * 10000
    elif np.nanmax(values) <= 2400 and not (
        is_text(cells) and pc.max(pc.utf8_length(cells)).as_py() == 6
    ):
        values = values * 100
    distinct = pa.array(values, from_pandas=True).dictionary_encode()
    clocks = [
        f"{v // 10000:.0f}:{v // 100 % 100:02.0f}:{v % 100:02.0f}"
        for v in distinct.dictionary.to_pylist()
    ]
    return pa.chunked_array([pa.array(clocks, pa.string()).take(distinct.indices)])


def _from_text(
    table: Table, column: int, cells: Column, day_first: bool | None, future: bool
) -> tuple[Times, bool]:
    iso = [try_cast(block, pa.timestamp("us")) for block in blocks(cells)]
    if all(block is not None for block in iso):
        return np.concatenate([block for block in iso if block is not None]), False
    (starts, start_of), (ends, end_of) = _halves(cells)
    timed = (np.array(ends) != "")[end_of]
    with_clock = np.zeros(len(starts), bool)
    with_clock[start_of[timed]] = True

    day_numbers: dict[str, int] = {}
    day_of, hours = np.empty(len(starts), np.int32), np.full(len(starts), np.nan)
    for n, start in enumerate(starts):
        if with_clock[n] and (match := _HOUR.fullmatch(start)):
            start, hours[n] = match[1], int(match[2])
        day_of[n] = day_numbers.setdefault(start, len(day_numbers))

    def locate(day: int) -> str:
        row = np.argmax(day_of[start_of] == day)
        return f"{table.where(row)}: {table.cell(row, column)}"

    local = parse_days(list(day_numbers), day_first, future, locate)[day_of][start_of]
    seconds, afternoon, offsets = np.array([_after_hour(end[:-1]) for end in ends]).T
    elapsed = hours[start_of]
    twelve = ~np.isnan(afternoon)[end_of]
    hour = elapsed[twelve]
    elapsed[twelve] = np.where(hour <= 12, hour % 12 + 12 * afternoon[end_of[twelve]], np.nan)
    elapsed *= 3600
    elapsed += seconds[end_of]
    elapsed[~timed] = 0
    elapsed[elapsed > 86400] = np.nan
    local += _duration(elapsed)

    bare = np.isnan(offsets)[end_of] & ~np.isnat(local)
    if (bare | np.isnat(local)).all():
        return local, False
    times, utc = _settle_zone(local, local - _duration(np.nan_to_num(offsets))[end_of])
    if utc and bare.any():
        row = np.argmax(bare)
        raise InputError(
            f"{table.where(row)}: {table.cell(row, column)} has no UTC offset, but other rows do. "
            "Give every time an offset, or none."
        )
    return times, utc


def _halves(cells: Column) -> list[tuple[list[str], NDArray[np.int32]]]:
    """The distinct texts before and after each cell's first colon, and which each row has.

    A million times have few distinct halves, so these can be parsed one by one.
    """
    compact = pc.any(pc.match_substring_regex(sample(cells), r"^\d{8}[ T]\d{6}")).as_py()
    halves: list[list[pa.Array]] = [[], []]
    for block in blocks(cells):
        text = pc.fill_null(block.cast(pa.string()), "")
        if compact:
            text = pc.replace_substring_regex(text, r"^(\d{8}[ T]\d\d)(\d\d)", r"\1:\2:")
        # The added colon gives a bare date an empty second half.
        parts = pc.split_pattern(pc.binary_join_element_wise(text, ":", ""), ":", max_splits=1)
        for n, half in enumerate(halves):
            half.append(pc.list_element(parts, n).dictionary_encode())
    joined = (pa.chunked_array(half).unify_dictionaries().combine_chunks() for half in halves)
    return [(half.dictionary.to_pylist(), half.indices.to_numpy()) for half in joined]


def _duration(seconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    return _from_microseconds(seconds * _SECOND).view("m8[us]")


def _after_hour(text: str) -> tuple[float, float, float]:
    """Seconds past the hour, 1 for PM or 0 for AM, and the UTC offset. NaN for what is absent."""
    match = _AFTER_HOUR.fullmatch(unicodedata.normalize("NFKC", text))
    if not match:
        return np.nan, np.nan, np.nan
    minute, second, half, utc, sign, hours, minutes = match.groups("")
    offset = 0 if utc else np.nan
    if sign:
        offset = (int(hours) * 3600 + int(minutes or 0) * 60) * (-1 if sign == "-" else 1)
    seconds = int(minute) * 60 + float(second.replace(",", ".") or 0)
    return seconds, float(half in "pP") if half else np.nan, offset
