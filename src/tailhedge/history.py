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

import equinox as eqx
from pydantic import BeforeValidator

from tailhedge.errors import InputError, SpecError
from tailhedge.spec.fields import Positive
from tailhedge.spec.part import Part
lazy from tailhedge.data import Prices, read_prices
lazy from tailhedge.data.corrections import corrected, refusal, undeclared
lazy from tailhedge.data.declarations import parse_bad_ticks, parse_real_moves, parse_splits

_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def _dated(value: Any) -> Any:
    # Pydantic would take a year or a step number for seconds since 1970.
    if isinstance(value, int | float) or (isinstance(value, str) and not _ISO.match(value)):
        raise ValueError("should be a valid date, such as 2025-03-21")
    return value


Day = Annotated[datetime.date, BeforeValidator(_dated)]
# These aliases are evaluated when first used, which keeps the readers' imports lazy.
type Splits = Annotated[tuple[str, ...], BeforeValidator(parse_splits)]
type RealMoves = Annotated[tuple[str, ...], BeforeValidator(parse_real_moves)]
type BadTicks = Annotated[tuple[str, ...], BeforeValidator(parse_bad_ticks)]


class History(Part):
    """A price file and the span to use. From `duplicates` to `encoding`, the keys are options of
    `read_prices`."""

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
    # These are keywords only, so that a subclass's own keys keep their positions.
    splits: Splits | None = eqx.field(default=None, kw_only=True)
    """New shares to old, by the first day at the new price: `{ 2024-04-09 = "2:1" }`."""
    real_moves: RealMoves | None = eqx.field(default=None, kw_only=True)
    """The days or times of real moves that look like a split or a bad tick, or `"all"`."""
    bad_ticks: BadTicks | None = eqx.field(default=None, kw_only=True)
    """The days or times of bars to leave out."""

    def check(self) -> None:
        if self.prices and self.sample:
            raise SpecError("sample", "remove this key to read the file in `prices`")
        if self.start and self.end and self.start > self.end:
            raise SpecError("start", f"{self.start} is after the end, {self.end}")

    def read(self, source: Any = None, last: int | None = None) -> Prices:
        """Read the bars from `start` to `end`, and refuse a likely split or bad tick among them.

        A path, a frame or `Prices` stands in for the file. A caller that will use only the `last`
        so many bars says so, and a suspect move before those is then let through.
        """
        if source is None:
            source = self._own_source()
        if not isinstance(source, Prices):
            source = read_prices(source, **self.options_of(read_prices))
        declared = self.splits or (), self.bad_ticks or (), self.real_moves or ()
        bars = corrected(self._within(source), *declared)
        first = bars.iso(bars.frame.index[-last:][0]) if last else ""
        if suspects := [each for each in undeclared(bars) if each.times[-1] >= first]:
            raise refusal(bars.source, suspects)
        return bars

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
