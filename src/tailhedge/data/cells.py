"""What a cell holds, before anything is known of its column."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Column = pa.ChunkedArray

_MISSING = [
    *["", ".", "..", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?"],
    *["null", "none", "nan", "nat", "na", "n/a", "n.a.", "nd", "<na>", "missing", "\\n"],
    *["#n/a", "#n/a n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"],
]
_SPELLINGS = pa.array(
    sorted({s for word in _MISSING for s in (word, word.upper(), word.title())} | {"NaN", "NaT"})
)
_PADDING = ' \t\r\n\0"\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'

CURRENCY = r"us\$|[acr]\$|[$€£¥₹₩₽₺]|usdt?|eur|gbp|jpy|chf|cad|aud|cny|hkd|inr|pln|sek|nok|zł|kr"
_WORDS_IN_VALUES = re.compile(
    rf"{CURRENCY}|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"[a-z]*|utc|gmt|[ap]m|(?<=\d)(?:st|nd|rd|th|[tezkmb])"
)


def trim(cell: str) -> str:
    return cell.strip(_PADDING)


def tidy(column: Column) -> Column:
    """Text without padding, and with every spelling of "missing" turned into null."""
    text = pc.utf8_trim(column, _PADDING)
    missing = pc.is_in(text, _SPELLINGS)
    if not pc.any(missing).as_py():
        return text
    cleared = pc.if_else(missing, None, text)
    rest = sample(cleared).to_pylist()
    if rest and not any(map(is_value, rest)):
        # Among labels, NA and NAT are tickers.
        return pc.if_else(pc.equal(text, ""), None, text)
    return cleared


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date rather than a label."""
    rest = _WORDS_IN_VALUES.sub("", cell.casefold())
    return any(c.isdigit() for c in rest) and not any(c.isalpha() for c in rest)


def filled(column: Column) -> NDArray[np.bool_]:
    return pc.invert(pc.is_null(column, nan_is_null=True)).to_numpy()


def sample(column: Column, size: int = 64) -> Column:
    """Filled cells from all along a column, so that a footer or an empty start cannot mislead."""
    cells = column.drop_null()
    if len(cells) <= size:
        return cells
    rows = np.linspace(0, len(cells) - 1, size).astype(int)
    # Indexing, unlike take, does not join the chunks first.
    return pa.chunked_array([pa.array([cells[row] for row in rows], cells.type)])


def blocks(column: Column, size: int = 32_768) -> Iterator[pa.Array]:
    """A column in pieces, which keeps the intermediate results of parsing small."""
    for chunk in column.chunks:
        for start in range(0, len(chunk), size):
            yield chunk.slice(start, size)


def try_cast(text: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """Arrow's own fast parse, or None if any cell defeats it."""
    try:
        text[:8].cast(kind)  # Failing on every cell of a block is slow.
        return text.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def words(name: str) -> list[str]:
    """A name's words without case, accents or punctuation: "AdjClose**" is adj, close."""
    text = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    text = "".join(c for c in text if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+|%", unicodedata.normalize("NFC", text).casefold())
