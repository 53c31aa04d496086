"""Numbers as vendors and spreadsheets write them."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailhedge.data.cells import CURRENCY, Column, blocks, is_text, sample, try_cast
from tailhedge.data.table import Table
from tailhedge.data.wording import option
from tailhedge.errors import InputError

_LARGEST = 1e100
"""Beyond this is infinity, or the largest float that some feeds write for "no value"."""
_OTHER = {".": ",", ",": "."}
_POWERS = {"": 0, "%": 0, "k": 3, "m": 6, "b": 9}
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)


def _grammar(mark: str) -> str:
    """An unsigned number. Groups are strict, so that 1,5 can never pass for 15."""
    group = f"[{_OTHER[mark]} ']"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


_DECORATED = {mark: re.compile(rf"([-+]?) ?({_grammar(mark)}) ?([%kmb]?)(-?)") for mark in _OTHER}


def parse_numbers(column: Column, mark: str = ".") -> NDArray[np.float64]:
    """A column as floats, with NaN where a cell is missing or is not a finite number."""
    kind = column.type
    if is_text(column):
        values = np.concatenate([np.empty(0), *(_parse_text(c, mark) for c in blocks(column))])
    elif pa.types.is_decimal(kind):
        # Arrow's direct cast can be one bit off.
        values = column.cast(pa.string()).cast(pa.float64()).to_numpy()
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = column.cast(pa.float64(), safe=False).to_numpy()
    else:
        return np.full(len(column), np.nan)
    endless = abs(values) > _LARGEST
    return np.where(endless, np.nan, values) if endless.any() else values


def _parse_text(text: pa.Array, mark: str) -> NDArray[np.float64]:
    if mark == "." and (values := try_cast(text, pa.float64())) is not None:
        return values
    text = pc.utf8_trim(text, "$€£¥ \N{NO-BREAK SPACE}")
    plain = pc.match_substring_regex(text, f"^[-+]?{_grammar(mark)}$")
    digits = pc.if_else(plain, text, None)
    for old, new in [(_OTHER[mark], ""), (" ", ""), ("'", ""), (mark, ".")]:
        if old != new:
            digits = pc.replace_substring(digits, old, new)
    values = digits.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    rest = pc.fill_null(pc.invert(plain), False)
    if rest.true_count:
        distinct = text.filter(rest).dictionary_encode()
        parsed = np.array([parse_number(cell, mark) for cell in distinct.dictionary.to_pylist()])
        values[rest.to_numpy(zero_copy_only=False)] = parsed[distinct.indices.to_numpy()]
    return values


def parse_number(cell: str, mark: str = ".") -> float:
    """One cell, which may have a currency, K, M, B or %, or an accountant's minus. Else NaN."""
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).lower()
    text = re.sub(rf"(?<![\d.,])(?:{CURRENCY})|(?:{CURRENCY})\)?$", _keep_bracket, text).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    match = _DECORATED[mark].fullmatch(text)
    if not match or (match[1] and match[4]) or (match[3] and "e" in match[2]):
        return np.nan
    digits = re.sub(f"[{_OTHER[mark]} ']", "", match[2]).replace(mark, ".")
    return float(match[1] + match[4] + digits + (f"e{_POWERS[match[3]]}" if match[3] else ""))


def _keep_bracket(currency: re.Match[str]) -> str:
    return ")" if currency[0].endswith(")") else ""


def is_numeric(column: Column) -> bool:
    """Whether most filled cells are numbers, with either decimal mark."""
    cells = sample(column)
    readable = np.isfinite(parse_numbers(cells, ".")) | np.isfinite(parse_numbers(cells, ","))
    return bool(2 * readable.sum() > len(cells))


def decimal_mark(table: Table, column: int, others: list[int]) -> str:
    """The mark that a column's cells show, or else the one that the `others` show.

    A column of nothing but values like 1,234 shows neither.
    """
    cells = table.columns[column]
    if not is_text(cells):
        return "."
    if mark := _shown_mark(sample(cells)):
        return mark
    marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    if not pc.any(marked).as_py():
        return "."
    if mark := _shown_mark(cells):
        return mark
    if not is_numeric(cells.filter(marked)):
        return "."
    shown = {_shown_mark(sample(table.columns[n])) for n in others} - {None}
    if len(shown) == 1:
        return str(shown.pop())
    # Three decimals are usual, and thousands points are not, unless something else hints at them.
    commas = pc.any(pc.match_substring(cells, ",")).as_py()
    hinted = table.separator != "," and (table.separator == ";" or not pc.all(marked).as_py())
    if not commas and not hinted:
        return "."
    row = pc.index(marked, True).as_py()
    raise InputError(
        f"{table.where(row)}: the mark in {table.cell(row, column)} could separate decimals or "
        f"thousands. Set {option('decimal', '.')} or {option('decimal', ',')}."
    )


def _shown_mark(cells: Column) -> str | None:
    """The mark under which more cells are numbers."""
    if not is_text(cells):
        return None
    point, comma = (np.isfinite(parse_numbers(cells, mark)).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","
