"""Real prices with a marking volatility for every bar, each known at that bar's close."""

import dataclasses
import datetime
import functools
import hashlib
from typing import Any, Literal, Self

import numpy as np

from tailhedge.errors import InputError, SpecError
from tailhedge.history import History, MarkedHistory, reading_second
from tailhedge.markets.bars import DAY, by_date, check_bars, read_bars, spacing_notes
from tailhedge.markets.garch import LARGEST_MOVE
lazy from tailhedge.data import Prices

Basis = Literal["implied", "forecast"]

HALF_LIVES = 5, 21, 252
"""In bars, of the three averages of squared returns whose mean is the forecast variance."""
WARM_UP = 20
"""Returns that the first forecast rests on. No episode starts before it."""
_LOWEST_FORECAST = 0.001
_LARGEST_SHOCK = 20.0
"""In standard deviations. More comes of a price that had stood still, and would not scale."""
_UNIT_BARS = 500
"""The units of an implied volatility are judged on this many first bars."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    times: np.ndarray
    price: np.ndarray
    """What returns are taken from: the adjusted close, where there is one."""
    volatility: np.ndarray
    """Annualised."""
    basis: Basis
    adjusted: bool = False
    """Whether the price is an adjusted close, and so may hold the dividends."""
    notes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls, history: MarkedHistory, steps_per_year: float, prices: Any = None, implied: Any = None
    ) -> Self:
        """Frames or paths in `prices` and `implied` stand in for the files that `history` names."""
        bars = by_date(read_bars(history, prices))
        check_bars(bars, bars.source)
        notes = spacing_notes(bars)
        if implied is None and history.implied_volatility is None:
            line = cls._of(bars, forecast(bars.log_returns(), steps_per_year), "forecast")[WARM_UP:]
        else:
            with reading_second("implied_volatility"):
                quoted = by_date((history.implied_volatility or History()).read(implied))
            both, scale = _joined(bars, quoted), history.implied_volatility_scale
            line = cls._of(both, scale * quoted.frame["close"][both.frame.index], "implied")
            _check_implied(line, quoted.source, scale)
            if left := len(bars) - len(both):
                notes.append(
                    f"Bars with no implied volatility are left out: {left:,}. The rest run from "
                    f"{line.iso(0)} to {line.iso(-1)}."
                )
        return dataclasses.replace(line, notes=(*notes, *_frequency_notes(line, steps_per_year)))

    @classmethod
    def _of(cls, bars: Prices, volatility: Any, basis: Basis) -> Self:
        times = bars.frame.index.to_numpy("M8[us]")
        return cls(times, bars.price.to_numpy(), np.asarray(volatility), basis, bars.adjusted)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, bars: slice) -> Self:
        cut = {name: getattr(self, name)[bars] for name in ("times", "price", "volatility")}
        return dataclasses.replace(self, **cut)

    def first_from(self, day: datetime.date) -> int:
        """The first bar on or after a day."""
        return int(np.searchsorted(self.times, np.datetime64(day)))

    @functools.cached_property
    def daily(self) -> bool:
        return bool((self.times == self.times.astype("M8[D]")).all())

    def iso(self, bars: Any) -> Any:
        """The times of some bars as text, with the time of day only if any bar has one."""
        return np.datetime_as_string(self.times[bars], "D" if self.daily else "s").tolist()

    def day(self, bar: int) -> datetime.date:
        return self.times[bar].astype("M8[D]").item()

    def episodes(self, starts: np.ndarray, steps: int, spot: float) -> dict[str, np.ndarray]:
        """One path from each of the bars `starts`, rescaled to begin at `spot`."""
        bars = starts[:, None] + np.arange(steps + 1)
        price = self.price[bars]
        return {"spot": spot * price / price[:, :1], "volatility": self.volatility[bars]}

    def moves(self, dt: float) -> np.ndarray:
        """Each return in units of the volatility known before it, less their mean."""
        moves = np.diff(self.price) / self.price[:-1] / (self.volatility[:-1] * dt**0.5)
        moves = np.clip(moves, -_LARGEST_SHOCK, _LARGEST_SHOCK)
        return moves - moves.mean()

    def with_drift(self, drift: float, dt: float) -> Self:
        """The same moves in the same order, with the history's own drift replaced."""
        returns = np.maximum(self.moves(dt) * self.volatility[:-1] * dt**0.5, -LARGEST_MOVE)
        logs = np.r_[0, np.cumsum(np.log1p(returns) + drift * dt)]
        return dataclasses.replace(self, price=np.exp(logs))

    @property
    def digest(self) -> str:
        quoted = self.volatility.tobytes() if self.basis == "implied" else b""
        return hashlib.sha256(self.price.tobytes() + quoted).hexdigest()[:16]


def forecast(returns: Any, steps_per_year: float) -> np.ndarray:
    """For each bar, from a series of the returns into it and earlier bars. Nothing is fitted."""
    variance = np.mean([(returns**2).ewm(halflife=life).mean() for life in HALF_LIVES], axis=0)
    return np.maximum(np.sqrt(np.r_[np.nan, variance] * steps_per_year), _LOWEST_FORECAST)


def bars_per_year(times: np.ndarray) -> float:
    return float((len(times) - 1) * 365.25 / ((times[-1] - times[0]) / DAY))


def _joined(bars: Prices, quoted: Prices) -> Prices:
    """The bars whose times are in both files. Nothing is carried forward."""
    shared = bars.frame.index.isin(quoted.frame.index)
    if not shared.any():
        own, other = (
            f"{each.source} runs from {each.iso(each.frame.index[0])} to "
            f"{each.iso(each.frame.index[-1])}"
            for each in (bars, quoted)
        )
        raise SpecError("implied_volatility", f"the files share no dates: {own}, and {other}")
    both = dataclasses.replace(bars, frame=bars.frame[shared])
    check_bars(both, f"the dates that {bars.source} shares with {quoted.source}")
    return both


def _check_implied(line: Timeline, source: str, scale: float) -> None:
    first = line[:_UNIT_BARS]
    typical = float(np.median(first.volatility))
    realised = float(np.diff(np.log(first.price)).std() * bars_per_year(first.times) ** 0.5)
    if typical > 0 and not realised / 8 < typical < min(20 * realised, 5):
        cause = "The scale, or the file, cannot be right"
        if realised / 8 < typical / scale / 100 < min(20 * realised, 5):
            cause = "The volatility is in points: set this key to 0.01"
        raise SpecError(
            "implied_volatility_scale",
            f"at {scale:g}, {source} starts with a volatility of about {typical:,.1%}, when the "
            f"prices have {realised:.1%}. {cause}",
        )
    if (odd := (line.volatility <= 0) | (line.volatility >= 8)).any():
        bar = int(np.argmax(odd))
        raise SpecError(
            "implied_volatility",
            f"{source} is {line.volatility[bar] / scale:g} on {line.iso(bar)}, a volatility of "
            f"{line.volatility[bar]:,.0%}; correct or remove that row",
        )


def _frequency_notes(line: Timeline, steps_per_year: float) -> list[str]:
    """A forecast is annualised as it is used, so there the count only labels and discounts."""
    per_year = bars_per_year(line.times)
    mismatch = max(per_year / steps_per_year, steps_per_year / per_year)
    text = (
        f"schedule.steps_per_year is {steps_per_year:g}, and the bars come {per_year:,.0f} a year"
    )
    if line.basis == "implied" and mismatch > 1.5:
        raise InputError(f"{text}, so implied volatility would misprice options; set it to that")
    return [f"{text}; a step is always one bar."] if mismatch > 1.2 else []
