"""The largest inputs that are read."""

import io

from tailhedge.errors import InputError

MAX_BYTES = 512_000_000
MAX_CELLS = 64_000_000
MAX_COLUMNS = 2_000
_CUT = "Keep only the span and the columns that you need."


def check_size(source: str, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for found, limit, unit in [
        (size, MAX_BYTES, "bytes of data"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if found > limit:
            raise InputError(f"{source} has {found:,} {unit}, over the limit of {limit:,}. {_CUT}")


def read_within_limit(source: str, file: io.Reader[bytes]) -> bytes:
    """Read a stream whose unpacked size is not known beforehand, and stop at the limit."""
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{source} unpacks to over the limit of {MAX_BYTES:,} bytes. {_CUT}")
    return data
