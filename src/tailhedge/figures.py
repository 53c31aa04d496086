"""Writing numbers for people."""

import math
from collections.abc import Callable


def money_format(typical: float) -> Callable[[float], str]:
    """One format for a whole table, giving `typical` three significant digits."""
    decimals = 2 - math.floor(math.log10(typical)) if typical > 0 else 3
    return lambda amount: f"{amount:z,.{min(max(decimals, 0), 8)}f}"
