"""Any file or frame as a table."""

import os
import re
from pathlib import Path, PurePath
from typing import Any

from tailhedge.data.archives import COMPRESSED, unpack
from tailhedge.data.delimited import read_delimited
from tailhedge.data.frames import read_frame, read_parquet
from tailhedge.data.header import Vocabulary
from tailhedge.data.limits import check_size
from tailhedge.data.table import Table
from tailhedge.data.wording import quote
from tailhedge.data.workbook import read_workbook
from tailhedge.errors import InputError

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".parq", ".pq"}
_ARCHIVES = {".tar", ".tgz", ".7z", ".rar", *COMPRESSED}
_LAYERS = 2
"""A vendor's zip file may hold a compressed file."""
_UNREAD = {".pkl", ".pickle", ".json", ".jsonl", ".npy", ".npz", ".h5", ".feather", ".html", ".pdf"}


def read_table(
    source: Any,
    known: Vocabulary,
    *,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    section: re.Pattern[str] | None = None,
) -> Table:
    """Read a path or a frame. `known` recognises column names, which helps to find the header.

    If a line of a text file matches `section` with its group `header`, then only the lines that
    match are read.
    """
    if separator in ("tab", "\\t"):
        separator = "\t"
    if separator is not None and (
        len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
    ):
        raise InputError(f'separator must be one character or "tab", not {quote(separator)}.')
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            table = _read_file(path, known, sheet, separator, encoding, section)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    else:
        table = read_frame(source, known)
    if not len(table) or not table.columns:
        raise InputError(f"{table.source} has no rows of data.")
    return table


def _read_file(
    path: Path,
    known: Vocabulary,
    sheet: str | None,
    separator: str | None,
    encoding: str | None,
    section: re.Pattern[str] | None,
) -> Table:
    source, size = str(path), path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    check_size(source, size=size)
    name, data = PurePath(path), path.read_bytes()
    for _ in range(_LAYERS):
        if data and name.suffix.lower() in COMPRESSED:
            name, data = unpack(source, name, data)
    suffix = name.suffix.lower()
    if not data:
        raise InputError(f"{path} is empty.")
    if suffix in _ARCHIVES:
        raise InputError(f"{path} is an archive of a kind that is not read. Unpack it first.")
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV, Parquet or xlsx.")
    if suffix in _WORKBOOKS:
        return read_workbook(source, data, known, sheet)
    if suffix in _PARQUET:
        return read_parquet(source, data, known)
    return read_delimited(source, data, known, separator, encoding, section)
