"""A sheet of an Excel or OpenDocument workbook as a table."""

import io
import zipfile

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tailhedge.data.cells import Column, tidy, trim
from tailhedge.data.header import HEAD_ROWS, Row, Vocabulary, find_header, is_data
from tailhedge.data.limits import check_size
from tailhedge.data.table import Table
from tailhedge.data.wording import listing, option, quote
from tailhedge.errors import InputError


def read_workbook(path: str, data: bytes, known: Vocabulary, sheet: str | None) -> Table:
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_size(path, size=sum(part.file_size for part in archive.infolist()))
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            chosen = _choose_sheet(path, book, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({quote(error)}). "
            "Save it again without a password, or as CSV."
        ) from error

    source = f"{path}, sheet {quote(chosen.name)}"
    check_size(source, rows=chosen.height, columns=chosen.width)
    header, start = find_header(_head(chosen), known)
    rows = chosen.to_python(skip_empty_area=False)[start:]
    columns = [_column([row[n] for row in rows]) for n in range(len(header.names))]
    return Table(source, header, columns, np.arange(len(rows)) + start + 1)


def _choose_sheet(path: str, book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
    if name is not None:
        for meta in sheets:
            if meta.name.casefold() == name.casefold():
                return book.get_sheet_by_name(meta.name, load_merged_cells=False)
        raise InputError(
            f"{path} has no sheet {quote(name)}. Its sheets are {listing(s.name for s in sheets)}."
        )
    visible = (
        book.get_sheet_by_name(meta.name, load_merged_cells=False)
        for meta in sheets
        if meta.visible == SheetVisibleEnum.Visible
    )
    sizes = {sheet: sum(map(is_data, _head(sheet))) for sheet in visible}
    # One row with values in it is more likely a note than a table.
    tables = [s for s in sizes if sizes[s] > 1] or [s for s in sizes if sizes[s]]
    if not tables:
        raise InputError(f"{path} has no sheet with rows of data.")
    if len(tables) > 1:
        raise InputError(
            f"{path} has data on sheets {listing(sheet.name for sheet in tables)}. "
            f"Choose one, such as {option('sheet', tables[0].name)}."
        )
    return tables[0]


def _head(sheet: CalamineSheet) -> list[Row]:
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
    return [[trim(str(cell)) for cell in row] for row in rows]


def _column(cells: list) -> Column:
    # Stored numbers stay numbers, so that no decimal mark applies to them.
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pa.chunked_array([[None if cell == "" else cell for cell in cells]], pa.float64())
    return tidy(pa.chunked_array([[_text(cell) for cell in cells]], pa.string()))


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # Among text, 1.125 is written 1125e-3, which is the same under either mark.
    whole, _, fraction = np.format_float_positional(cell, trim="-").partition(".")
    return f"{whole}{fraction}e-{len(fraction)}" if fraction else whole
