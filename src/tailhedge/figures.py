"""Writing numbers for people."""

import math
from collections.abc import Callable


def money_format(typical: float) -> Callable[[float], str]:
    """One format for a whole table, giving `typical` three significant digits."""
    decimals = 2 - math.floor(math.log10(typical)) if typical > 0 else 3
    return lambda amount: f"{amount:z,.{min(max(decimals, 0), 8)}f}"


def percent(share: float) -> str:
    """A share that is small but not zero never reads as 0%."""
    return f"{100 * share:z.2g}%" if abs(share) < 0.01 else f"{100 * share:z.1f}%"


def rounded(value: float, digits: int = 3) -> str:
    """To significant digits, without an exponent at everyday sizes: 510, not 5.1e+02."""
    return f"{float(f'{value:.{digits}g}'):z,.10g}"


def duration(seconds: float) -> str:
    units = [("day", 86400), ("hour", 3600), ("minute", 60)]
    unit, size = next((u for u in units if seconds >= u[1]), ("second", 1))
    return f"{seconds / size:.4g} {unit}{'' if seconds == size else 's'}"
