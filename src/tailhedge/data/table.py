"""A table of cells that remembers where in its source each row came from."""

from dataclasses import dataclass, field, replace

import chardet
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailhedge.data.cells import Column
from tailhedge.data.header import Header
from tailhedge.data.wording import listing, option, quote
from tailhedge.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are Arrow arrays: text where the source has no types, and null where missing."""

    source: str
    header: Header
    columns: list[Column]
    lines: NDArray[np.int64]
    unit: str = "row"  # What `lines` counts: "line" in a text file.
    separator: str | None = None
    short_lines: dict[int, int] = field(default_factory=dict)  # Line number to its cell count.
    guessed_encoding: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        return self.header.names[column] or f"column {column + 1}"

    @property
    def names(self) -> list[str]:
        return [self.name(column) for column in range(len(self.columns))]

    def find(self, name: str) -> int:
        """The column that a user named. "column 3" is the third, whatever its name."""
        for names, wanted in [
            (self.names, name),
            ([known.casefold() for known in self.names], name.strip().casefold()),
            ([f"column {n + 1}" for n in range(len(self.columns))], name.strip().casefold()),
        ]:
            if wanted in names:
                return names.index(wanted)
        raise InputError(
            f"{self.source} has no column {quote(name)}. Its columns are {listing(self.names)}."
        )

    def where(self, row: int | np.integer) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def cell(self, row: int | np.integer, column: int) -> str:
        """A cell as a message shows it."""
        value = self.columns[column][int(row)].as_py()
        return quote("" if value is None else self.require_certain(str(value)))

    def require_certain(self, text: str) -> str:
        """Refuse words that read better in another code page than the guessed one."""
        if self.guessed_encoding and not _reads_well(text, self.guessed_encoding):
            raise InputError(
                f"{self.source} is not UTF-8, so {quote(text)} may not be what was written. Save "
                f"it as UTF-8, or name its code page, such as {option('encoding', 'cp1252')} for "
                "Western Europe or cp1250 for Central Europe."
            )
        return text

    def keep_rows(self, keep: NDArray[np.bool_]) -> Table:
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[keep])

    def keep_columns(self, keep: list[int]) -> Table:
        header = replace(self.header, names=[self.header.names[column] for column in keep])
        return replace(self, header=header, columns=[self.columns[column] for column in keep])


def _reads_well(text: str, encoding: str) -> bool:
    words = " ".join(word for word in text.split() if any(map(str.isalpha, word)))
    written = words.encode(encoding, "replace")
    likeliest = chardet.detect(written, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    return written.decode(likeliest or "ascii", "replace") == words
