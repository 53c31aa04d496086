"""Parquet files and pandas or Polars frames as tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet

from tailhedge.data.cells import Column, is_text, tidy, trim
from tailhedge.data.header import Header, Vocabulary
from tailhedge.data.limits import check_size
from tailhedge.data.table import Table
from tailhedge.data.wording import quote
from tailhedge.errors import InputError


def read_parquet(source: str, data: bytes, known: Vocabulary) -> Table:
    try:
        with pyarrow.parquet.ParquetFile(pa.BufferReader(data)) as file:
            check_size(source, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
            # By way of pandas, which restores the index and the column levels that it saved.
            frame = file.read(use_threads=False).to_pandas(types_mapper=pd.ArrowDtype)
    except pa.ArrowException as error:
        raise InputError(f"{source} cannot be read as Parquet ({quote(error)}).") from error
    return read_frame(frame, known, source)


def read_frame(frame: Any, known: Vocabulary, source: str = "the frame") -> Table:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("" if frame.name is None else frame.name)
    if isinstance(frame, pd.DataFrame):
        header, columns = _from_pandas(frame, known)
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        arrow = pa.table(frame)
        header, columns = Header([trim(name) for name in arrow.column_names]), arrow.columns
    else:
        raise InputError(
            f"Expected a path, or a pandas or Polars DataFrame, not a {type(frame).__name__}."
        )
    return Table(source, header, [_plain(c) for c in columns], np.arange(len(frame)) + 1)


def _from_pandas(frame: pd.DataFrame, known: Vocabulary) -> tuple[Header, list[Column]]:
    index = frame.index
    levels = [
        level
        for level in map(index.get_level_values, range(index.nlevels))
        # Small whole numbers in an unnamed index only count rows.
        if level.name is not None or level.dtype.kind not in "iu" or (level > 10**7).any()
    ]
    rows = [
        [trim(str(name)) for name in frame.columns.get_level_values(n)]
        for n in range(frame.columns.nlevels)
    ]
    if isinstance(frame.columns, pd.RangeIndex):
        rows = [[""] * len(frame.columns)]
    names = max(rows, key=lambda row: sum(map(known, row)))
    groups = [[""] * len(levels) + row for row in rows if row is not names]
    index_names = ["" if level.name is None else str(level.name) for level in levels]
    columns = [*levels, *(column for _, column in frame.items())]
    return Header(index_names + names, below=groups), [_to_arrow(column) for column in columns]


def _to_arrow(values: pd.Series | pd.Index) -> Column:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if values.dtype in (object, complex):
        # Python objects may be of several types, which only text can hold together.
        values = values.astype("str")
    array = pa.array(values, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _plain(column: Column) -> Column:
    """Text of every Arrow kind as plain text."""
    if pa.types.is_dictionary(column.type):
        chunks = [pa.array(c.dictionary.to_pylist()).take(c.indices) for c in column.chunks]
        column = pa.chunked_array(chunks or [pa.array([], pa.string())])
    if pa.types.is_string_view(column.type) or pa.types.is_time(column.type):
        column = column.cast(pa.string())
    return tidy(column) if is_text(column) else column
