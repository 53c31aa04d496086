"""The `[history]` table of a spec: which real prices to read, and how."""

import contextlib
import dataclasses
import datetime
import importlib
import inspect
import os
import re
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from tailhedge.errors import InputError, SpecError
from tailhedge.spec.fields import Positive
from tailhedge.spec.part import Part
lazy from tailhedge.data import Prices, read_prices

_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def _dated(value: Any) -> Any:
    # Pydantic would take a year or a step number for seconds since 1970.
    if isinstance(value, int | float) or (isinstance(value, str) and not _ISO.match(value)):
        raise ValueError("should be a valid date, such as 2025-03-21")
    return value


Day = Annotated[datetime.date, BeforeValidator(_dated)]


class History(Part):
    """A price file and the span to use. The keys after `end` are options of `read_prices`."""

    prices: Path | None = None
    sample: Literal["sp500", "nasdaq", "vix"] | None = None
    """In place of `prices`: daily bars that `arch` ships, from 1999 (VIX: 2014) to 2018."""
    start: Day | None = None
    end: Day | None = None
    """The last day used, in full."""
    duplicates: Literal["first", "last"] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    time_column: str | None = None
    close_column: str | None = None
    adjusted: bool = True
    symbol: str | None = None
    symbol_column: str | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def check(self) -> None:
        if self.prices and self.sample:
            raise SpecError("sample", "remove this key to read the file in `prices`")
        if self.start and self.end and self.start > self.end:
            raise SpecError("start", f"{self.start} is after the end, {self.end}")

    def read(self, source: Any = None) -> Prices:
        """The bars from `start` to `end`. A path, a frame or `Prices` stands in for the file."""

        if source is None:
            source = self._own_source()
        if not isinstance(source, Prices):
            source = read_prices(source, **self.options_of(read_prices))
        return self._within(source)

    def options_of(self, reader: Callable[..., Any]) -> dict[str, Any]:
        """Those of this table's keys that a reader takes."""
        names = inspect.signature(reader).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def _own_source(self) -> Any:
        if self.sample:
            return importlib.import_module(f"arch.data.{self.sample}").load()
        if not self.prices:
            raise SpecError("history.prices", "this key is required; name a file of prices")
        return self.prices

    def _within(self, prices: Prices) -> Prices:
        first, last = (day and day.isoformat() for day in (self.start, self.end))
        frame = prices.frame.loc[first:last]
        if frame.empty:
            span = " to ".join(prices.iso(prices.frame.index[i]) for i in (0, -1))
            raise SpecError(
                "history.start" if self.start else "history.end",
                f"this leaves no bars; {prices.source} runs from {span}",
            )
        return dataclasses.replace(prices, frame=frame)


def _as_table(value: Any) -> Any:
    """A file's name is short for a table with that one key, and an empty name for none."""
    if isinstance(value, str | os.PathLike):
        return {"prices": value} if value else None
    if not isinstance(value, Mapping | History | None):
        raise ValueError("should be a file's name, or a table with the key `prices`")
    return value


SecondFile = Annotated[History | None, BeforeValidator(_as_table)]


@contextlib.contextmanager
def reading_second(key: str) -> Generator[None]:
    """Blame a second file's faults on its key, and say where its own options go."""
    try:
        yield
    except SpecError as error:
        raise SpecError(key, error.problem) from None
    except InputError as error:
        where = ' This file\'s options go in a table: { prices = "FILE", KEY = VALUE }.'
        raise SpecError(key, f"{error}{where * ('(--' in str(error))}") from None


class MarkedHistory(History):
    """Prices, and the volatility at which options on them are marked."""

    implied_volatility: SecondFile = None
    """A second file, joined by date, or a table of its own. Default: a forecast from returns."""
    implied_volatility_scale: Positive = 1.0
    """What turns the file's numbers into fractions: 0.01 for points."""
