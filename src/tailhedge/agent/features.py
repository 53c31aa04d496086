"""What the agent sees of the market. A bar's features use that bar and earlier ones only."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tailhedge.agent.spec import Agent
from tailhedge.data import Prices
from tailhedge.errors import SpecError
from tailhedge.spec.part import suggest

KEY = "agent.features"
ROLLING = 20
"""The bars over which volatility and usual volume are measured."""
_RANGE = "open", "high", "low"
CLIP = 5.0
"""Scaled features stop at this many standard deviations, so one crash cannot swamp the rest."""


class Feature(NamedTuple):
    series: Callable[[Prices], Sequence[pd.Series]]
    parts: tuple[str, ...] = ("",)
    """A name for each series."""
    earlier: int = 0
    """The bars before its own that one value needs."""
    windowed: bool = False
    """Whether the agent sees the last `window` values, and not just the latest."""
    columns: tuple[str, ...] = ()
    """Those of the bars that it reads, besides the close."""


@dataclass(frozen=True)
class Input:
    """One series of a feature."""

    name: str
    feature: str
    columns: tuple[str, ...]
    series: pd.Series
    index: int
    """Of its latest value among the network's inputs. Earlier values follow."""
    depth: int


def _returns(prices: Prices) -> list[pd.Series]:
    return [pd.Series(np.r_[np.nan, prices.log_returns()], prices.frame.index)]


def _ohlc(prices: Prices) -> list[pd.Series]:
    """From the previous close, by way of this bar's, so that a split moves none of them."""
    (move,), close = _returns(prices), prices.frame["close"]
    ratios = (_column(prices, name, "ohlc") / close for name in _RANGE)
    return [*(np.log(ratio.where(ratio > 0)) + move for ratio in ratios), move]


def _volume(prices: Prices) -> list[pd.Series]:
    size = np.log1p(_column(prices, "volume", "volume").clip(lower=0).ffill())
    return [size - size.rolling(ROLLING).mean()]


def _volatility(prices: Prices) -> list[pd.Series]:
    return [np.sqrt((_returns(prices)[0] ** 2).rolling(ROLLING).mean())]


def _time_of_day(prices: Prices) -> list[pd.Series]:
    if not prices.intraday:
        raise SpecError(KEY, f"time_of_day needs intraday bars, and {prices.source} has dates only")
    times = prices.frame.index
    angle = pd.Series(2 * np.pi * ((times - times.normalize()) / pd.Timedelta(days=1)), times)
    return [np.sin(angle), np.cos(angle)]


FEATURES = {
    "returns": Feature(_returns, earlier=1, windowed=True),
    "ohlc": Feature(_ohlc, (*_RANGE, "close"), earlier=1, windowed=True, columns=_RANGE),
    "volume": Feature(_volume, earlier=ROLLING - 1, columns=("volume",)),
    "volatility": Feature(_volatility, earlier=ROLLING),
    "time_of_day": Feature(_time_of_day, ("sin", "cos")),
}


def _feature(name: str) -> Feature:
    """Any other name is a column of the user's, whose last known value is seen."""
    own = Feature(lambda prices: [user_column(prices, name).ffill()], columns=(name,))
    return FEATURES.get(name, own)


def _column(prices: Prices, column: str, feature: str) -> pd.Series:
    if column not in prices.frame:
        raise SpecError(KEY, f"{feature} needs a column for {column}; {prices.source} has none")
    return prices.frame[column]


def user_column(prices: Prices, name: str, key: str = KEY) -> pd.Series:
    """Give the column that the spec's `key` asks for, or say what it might have meant."""
    if name in prices.frame:
        return prices.frame[name]
    known = [*FEATURES, *prices.other_columns] if key == KEY else prices.frame.columns
    kind = "neither a feature nor" if key == KEY else "not"
    problem = f"'{name}' is {kind} a numeric column of {prices.source}"
    raise SpecError(key, f"{problem}; {suggest(name, known)}")


def bars_needed(names: Sequence[str], window: int) -> int:
    """How many bars it takes for every feature of the last one to be known."""
    return max(f.earlier + (window if f.windowed else 1) for f in map(_feature, names))


def count_features(names: Sequence[str], window: int) -> int:
    return sum(len(f.parts) * (window if f.windowed else 1) for f in map(_feature, names))


def source_columns(names: Sequence[str]) -> list[str]:
    return [column for name in names for column in _feature(name).columns]


def inputs_of(prices: Prices, names: Sequence[str], window: int) -> Iterator[Input]:
    index = 0
    for name in names:
        feature = _feature(name)
        depth = window if feature.windowed else 1
        for part, series in zip(feature.parts, feature.series(prices), strict=True):
            yield Input(
                f"{name}.{part}" if part else name, name, feature.columns, series, index, depth
            )
            index += depth


def raw_features(
    prices: Prices, names: Sequence[str], window: int, lag: int = 0
) -> Iterator[tuple[str, np.ndarray]]:
    """Each input with its feature's name, as known `lag` bars before each bar; NaN if unknown."""
    for each in inputs_of(prices, names, window):
        for back in range(each.depth):
            yield each.feature, each.series.shift(lag + back).to_numpy(np.float64)


class Scaling(NamedTuple):
    """The mean and standard deviation of an input, or of each, over the training span."""

    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def fit(cls, name: str, training: np.ndarray) -> Self:
        known = training[np.isfinite(training)]
        if not len(known):
            raise SpecError(KEY, f"'{name}' has no value anywhere in the training span")
        # Nothing is learned about an input that never varies, so it must stay silent later.
        varies = known.std() > 1e-12 * np.abs(known).max()
        return cls(known.mean(), known.std() if varies else np.array(np.inf))

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """An unknown value counts as the training mean."""
        known = np.where(np.isfinite(raw), raw, self.mean)
        return ((known - self.mean) / self.std).clip(-CLIP, CLIP).astype(np.float32)


def scaled_features(
    prices: Prices, agent: Agent, bars: np.ndarray, training: slice
) -> tuple[np.ndarray, Scaling]:
    """A row of inputs for each of `bars`, and their scaling, fitted on the `training` rows."""
    table = _aligned(len(bars), count_features(agent.features, agent.window))
    fits = []
    inputs = raw_features(prices, agent.features, agent.window, agent.lag)
    for column, (name, raw) in zip(table.T, inputs, strict=True):
        seen = raw[bars]
        fits.append(Scaling.fit(name, seen[training]))
        column[:] = fits[-1](seen)
    return table, Scaling(*np.transpose(fits))


def _aligned(rows: int, columns: int) -> np.ndarray:
    """JAX uses an array that starts on a 64-byte boundary as it is, and copies any other."""
    memory = np.empty(rows * columns + 16, np.float32)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)
