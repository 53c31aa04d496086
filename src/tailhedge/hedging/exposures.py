"""What the book and the hedge instruments are exposed to: each asset's price and volatility."""

from collections.abc import Callable
from typing import NamedTuple, Self

from jax import Array


class BookGreeks(NamedTuple):
    """The book's greeks, each of shape (assets, paths). `Marks` describes the two shapes."""

    delta: Array
    gamma: Array
    vega: Array
    gamma_shape: Array
    vanna_shape: Array


class Convexity(NamedTuple):
    """The gamma and vega of one contract of each instrument, of shape (instruments, paths).

    A scale is about what the greek would be at the money. It tells a faint greek from a full one.
    """

    gamma: Array
    gamma_scale: Array
    vega: Array
    vega_scale: Array


class Moves(NamedTuple):
    """How much each asset moves in a year, of shape (assets, paths)."""

    price: Array
    volatility: Array


class Exposures(NamedTuple):
    """All that hedge ratios are worked out from, on one date."""

    book: BookGreeks
    delta: Array
    """(instruments, paths): of one contract, to the price of its own asset."""
    convexity: Convexity | None
    """This is None if every instrument is linear."""
    moves: Moves | None
    """This is None for a single asset."""


class Ratios(NamedTuple):
    """The fields of `Marks` with these names."""

    delta: Array
    gamma: Array
    gamma_shape: Array
    vanna_shape: Array
    vega_hedge: Array | None

    @classmethod
    def of(cls, book: BookGreeks, hedge: Callable[[Array], Array]) -> Self:
        """`hedge` gives the positions that cancel a delta in each asset."""
        shapes = hedge(book.gamma_shape), hedge(book.vanna_shape)
        return cls(hedge(book.delta), hedge(book.gamma), *shapes, None)
