"""Parsing TOML within limits, past which Python itself can neither copy nor print a value."""

import tomllib
from typing import Any

from tailhedge.errors import InputError

MAX_DEPTH = 32
MAX_DIGITS = 100


def parse_toml(text: str, source: str) -> dict[str, Any]:
    """Bad syntax raises `TOMLDecodeError`, and a value past a limit an error naming `source`."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError:
        raise _too_long(source) from None
    check_size(table, source)
    return table


def check_size(value: object, source: str, depth: int = 0) -> None:
    """Refuse tables or lists that are nested too deep, and integers that are too long."""
    if depth > MAX_DEPTH:
        raise _too_deep(source)
    if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
        raise _too_long(source)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            check_size(item, source, depth + 1)


def _too_deep(source: str) -> InputError:
    return InputError(
        f"{source} has tables or lists nested over {MAX_DEPTH} deep; check its brackets and dots"
    )


def _too_long(source: str) -> InputError:
    return InputError(f"{source} has an integer of over {MAX_DIGITS} digits; no key takes one")
