"""CSV, TSV and other delimited text as a table."""

import csv
import io
import re
from dataclasses import replace
from itertools import islice

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray
lazy from clevercsv import Detector

from tailhedge.data.cells import Column, tidy, trim
from tailhedge.data.header import HEAD_ROWS, Row, Vocabulary, find_header, is_data
from tailhedge.data.limits import check_size
from tailhedge.data.table import Table
from tailhedge.data.wording import option, quote
from tailhedge.errors import InputError

_SEPARATORS = [",", ";", "\t", "|"]
_MAX_LINE = 100_000
_READ_UNASKED = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "ascii",
    "cp1252",
    "latin-1",
]
"""Among rows of digits, a few accented letters pass for Thai or Chinese as well as for French."""


def read_delimited(
    path: str,
    data: bytes,
    known: Vocabulary,
    separator: str | None,
    encoding: str | None,
    section: re.Pattern[str] | None,
) -> Table:
    given, encoding = encoding, encoding or _encoding(path, data)
    try:
        data, skipped = _section(data, encoding, section) if section else (data, 0)
        with io.TextIOWrapper(io.BytesIO(data), encoding) as file:
            head = list(islice(iter(lambda: file.readline(_MAX_LINE), ""), HEAD_ROWS))
        if any(len(line) == _MAX_LINE for line in head):
            raise InputError(f"{path} is not a table: it has a line of {_MAX_LINE:,} characters.")
        head = [line.lstrip("\N{ZERO WIDTH NO-BREAK SPACE}") for line in head]
        table = _read(path, data, head, known, separator or _separator(head), encoding, skipped)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {encoding} text. Set {option('encoding', 'NAME')}."
        ) from error
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path} cannot be split into cells ({quote(error)}). "
            "Look for a quote that is never closed."
        ) from error
    if given or encoding.lower().startswith("utf"):
        return table
    table = replace(table, guessed_encoding=encoding)
    for name in table.header.names:
        # Without its accents, a garbled name may pass for one as short as "o".
        if not (known(name) and 2 * sum(map(str.isascii, name)) > len(name)):
            table.require_certain(name)
    return table


def _encoding(path: str, data: bytes) -> str:
    found = chardet.detect(data, include_encodings=_READ_UNASKED, max_bytes=len(data))
    if found["encoding"] is None:
        raise InputError(
            f"{path} is not text in a known encoding. Save it as CSV, Parquet or xlsx, "
            f"or set {option('encoding', 'NAME')}."
        )
    return found["encoding"]


def _section(data: bytes, encoding: str, section: re.Pattern[str]) -> tuple[bytes, int]:
    """Return the section's lines, in their places from its header on, and how many precede it."""
    matches = list(map(section.match, io.TextIOWrapper(io.BytesIO(data), encoding)))
    first = next((n for n, match in enumerate(matches) if match and match["header"]), None)
    if first is None:
        return data, 0
    kept = (match.string if match else "\n" for match in matches[first:])
    return "".join(kept).encode(encoding), first


def _separator(head: list[str]) -> str:
    lines = [line[:500].rstrip("\n").replace("\0", "") for line in head if line.strip()]
    # The header has no decimal commas to mislead, and the later lines are past any titles.
    sample = "\n".join(lines[:10] + lines[10:][-10:])
    if set(sample).intersection(_SEPARATORS) <= {","}:
        return ","

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _read(
    path: str,
    data: bytes,
    head: list[str],
    known: Vocabulary,
    separator: str,
    encoding: str,
    skipped: int,
) -> Table:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append([trim(cell) for cell in row])
        ends.append(reader.line_num)
    header, start = find_header(rows, known)
    width = len(header.names)
    check_size(path, columns=width)
    if not width or start == len(rows):
        return Table(path, header, [], np.empty(0, np.int64))

    columns, ragged = _split(data, encoding, separator, width, skip=ends[start])
    columns = _merge(columns, ragged)
    lines = _line_numbers(path, columns, separator, first=skipped + ends[start] + 1)
    for n, row in ragged.items():
        if any(map(trim, row[width:])) and is_data(row):
            raise InputError(
                f"{path}, line {lines[n]} has {len(row)} cells where {width} are expected. "
                f"Put quotes around any value that contains {separator!r}, name every column, "
                f"or set {option('separator', 'CHARACTER')}."
            )
    for n in range(width):
        columns[n] = tidy(columns[n])
    pa.default_memory_pool().release_unused()
    short = {int(lines[n]): len(row) for n, row in ragged.items() if len(row) < width}
    return Table(path, header, columns, lines, "line", separator, short)


def _split(
    data: bytes, encoding: str, separator: str, width: int, skip: int
) -> tuple[list[Column], dict[int, Row]]:
    """The rows of the header's width as columns, and the other rows by their position."""
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - skip - 1] = row.text
        return "skip"

    names = [str(n) for n in range(width)]
    with pa.BufferReader(data) as file:
        table = pyarrow.csv.read_csv(
            file,
            # Threads would cost the row numbers.
            pyarrow.csv.ReadOptions(
                use_threads=False, skip_rows=skip, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    return table.columns, {
        n: next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        for n, text in ragged.items()
    }


def _merge(columns: list[Column], ragged: dict[int, Row]) -> list[Column]:
    """Put ragged rows back in their places, padded or cut to the table's width."""
    if not ragged:
        return columns
    is_ragged = np.zeros(len(columns[0]) + len(ragged), bool)
    is_ragged[list(ragged)] = True
    # Footers, the usual ragged rows, are in place already.
    at_end = min(ragged) == len(columns[0])
    order = None if at_end else np.argsort(np.argsort(is_ragged, kind="stable"))
    for n, column in enumerate(columns):
        cells = pa.array([row[n] if n < len(row) else "" for row in ragged.values()], pa.string())
        joined = pa.chunked_array([*column.chunks, cells])
        columns[n] = joined if at_end else joined.take(order)
    return columns


def _line_numbers(
    path: str, columns: list[Column], separator: str, first: int
) -> NDArray[np.int64]:
    """Each row's first line, allowing for line breaks inside quotes."""
    breaks = np.zeros(len(columns[0]), np.int64)
    swallowing = []
    for column in columns:
        # Searching the raw bytes is ten times faster than searching cell by cell.
        buffers = (chunk.buffers()[2] for chunk in column.chunks)
        if any(buffer and b"\n" in buffer.to_pybytes() for buffer in buffers):
            breaks += pc.count_substring(column, "\n").to_numpy()
            for n in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()):
                if any(is_data(line.split(separator)) for line in str(column[n]).split("\n")[1:]):
                    swallowing.append(n)
    lines = first + np.arange(len(breaks)) + np.cumsum(breaks) - breaks
    if swallowing:
        raise InputError(
            f"{path}, line {lines[min(swallowing)]} opens a quote that runs over the rows below. "
            "Close or remove it."
        )
    return lines
