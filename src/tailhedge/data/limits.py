"""The largest inputs that are read."""

from tailhedge.errors import InputError

MAX_BYTES = 512_000_000
MAX_CELLS = 64_000_000
MAX_COLUMNS = 2_000


def check_size(source: str, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for found, limit, unit in [
        (size, MAX_BYTES, "bytes of data"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if found > limit:
            raise InputError(
                f"{source} has {found:,} {unit}, over the limit of {limit:,}. "
                "Keep only the span and the columns that you need."
            )
