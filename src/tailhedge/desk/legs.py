"""What a desk owes and trades, with dates in place of steps."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from tailhedge.costs import Costs
from tailhedge.errors import InputError, SpecError
from tailhedge.history import Day
from tailhedge.spec.fields import Amount, NonNegative, Positive, Volatility
from tailhedge.spec.part import Part
lazy from tailhedge.data.tickers import underlying_of
lazy from tailhedge.desk.book_reader import read_book


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _normalised(ticker: str) -> str:
    return underlying_of(ticker)


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Underlying = Annotated[Name, AfterValidator(_normalised)]


class DatedOption(Part):
    """A European call or put that settles in cash at the close of its expiry."""

    type: Annotated[Literal["call", "put"], BeforeValidator(_lower)]
    strike: Positive
    expiry: Day
    quantity: Amount
    """Negative is short."""
    multiplier: Positive = 1.0
    volatility: Annotated[Volatility, Field(ge=1e-4)] | None = None
    """Its own implied volatility, which then keeps its ratio to the market's."""
    name: Name | None = None
    """Default: its number in the book, counting from 0."""
    price: NonNegative | None = None
    """For a trade added to an open desk: what it was dealt at, before the multiplier."""
    underlying: Underlying | None = None
    """The ticker that it is written on. Spellings are normalised, so SPXW and ^SPX are SPX."""
    exercise: Annotated[Literal["european", "american"], BeforeValidator(_lower)] | None = None
    """The exercise style, where it is stated."""


class Positions(tuple[DatedOption, ...]):
    """The legs of a book file, with the hedge that the file says is held."""

    shares: float | None
    """The units of the underlying that are held, or None if the file has no such row."""
    futures: dict[str, float]
    """The contracts that are held in each future on the underlying, by its symbol."""

    def __new__(
        cls,
        legs: Iterable[DatedOption] = (),
        shares: float | None = None,
        futures: dict[str, float] | None = None,
    ) -> Self:
        self = super().__new__(cls, legs)
        self.shares, self.futures = shares, futures or {}
        return self


class Instrument(Part):
    """What a desk hedges with."""

    type: Annotated[Literal["future", "spot"], BeforeValidator(_lower)]
    expiry: Day | None = None
    multiplier: Positive = 1.0
    lot: Annotated[Positive, Field(ge=1e-8)] = 1.0
    costs: Costs | None = None
    """In place of the spec's."""

    def check(self) -> None:
        if self.type == "future" and self.expiry is None:
            raise SpecError("expiry", "a future needs this key: a date, such as 2025-03-21")
        if self.type == "spot" and self.expiry is not None:
            raise SpecError("expiry", "the underlying does not expire; remove this key")


class BookFile(Part):
    """A file with a row for each leg. The other keys are options of `read_book`."""

    file: Path
    multiplier: Positive | None = None
    underlying: Underlying | None = None
    """The underlying whose rows are read, from a file that holds several."""
    day_first: bool | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def read(self) -> Positions:
        options = dict(vars(self))
        try:
            return read_book(options.pop("file"), **options)
        except InputError as error:
            # The reader suggests the flags of `inspect` too, which a desk does not have.
            message, options_named = re.subn(r" \(--[^)]*\)", "", str(error))
            where = " It is a key of the book's table, so --set takes it too."
            raise InputError(message + where * bool(options_named)) from None
