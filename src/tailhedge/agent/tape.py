"""The market as the agent meets it: one row for each decision."""

import math
from typing import Any, NamedTuple

import jax

type Values = Any
"""An array of NumPy's outside compiled code, and of JAX's inside it."""


class Tape(NamedTuple):
    """No action changes the market. Spare rows end the tape, and an unused column is None."""

    move: Values
    """The log return that the position earns."""
    ends: Values
    """Whether the position is then closed for a break in trading: a true end."""
    years: Values
    """The calendar time that the move takes."""
    price: Values = None
    """The close at which a trade is made, if some cost depends on it."""
    features: Values = None
    """(rows, inputs): what is known when deciding."""
    large: Values = None
    """Whether the move reaches the movement threshold."""
    columns: dict[str, Values] | None = None
    """Those of the user's columns that reward terms read."""

    def at(self, row: Values) -> Tape:
        return jax.tree.map(lambda column: column[row], self)


def round_up(length: int) -> int:
    """Add at most an eighth, so that series of nearly the same length share compiled programs."""
    unit = 2 ** max(length.bit_length() - 4, 0)
    return math.ceil(length / unit) * unit


class Span(NamedTuple):
    """Rows of the tape, from `start` up to `stop`. They are arrays, and so set no shape."""

    start: Values
    stop: Values

    @property
    def rows(self) -> slice:
        return slice(int(self.start), int(self.stop))

    @property
    def size(self) -> int:
        return int(self.stop - self.start)
