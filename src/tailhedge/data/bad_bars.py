"""Finding the moves that are more likely a split or a bad tick than a return."""

from dataclasses import dataclass
from math import log
from typing import Literal

import numpy as np
import pandas as pd

from tailhedge.data.prices import Prices

_WINDOW = 20
"""A move is measured against this many moves on either side of it."""
_FEWEST = 5
_CENT = 0.01
_LONGEST_BREAK = np.timedelta64(21, "D")
_STANDS_OUT = 6.0
"""No move within this many standard deviations is suspect."""
_LONGEST_SPIKE = 5
_SPIKES = [(0.1, _STANDS_OUT), (0.01, 20.0)]
"""A spike is suspect if it passes both of a pair: a log return, and standard deviations."""
_ANY_RATIO = [(log(2), 8.0), (log(1.5), 15.0)]
"""A lasting jump that passes both of a pair is suspect even if it fits no usual split."""
_AT_AN_END = [(log(1.2), 12.0)]
"""A bad first or last bar has no way back to give it away, so less is asked of it."""
_NEVER_TRADED = [(log(1.5), 25.0)]
"""Bars that are built from one series of prices show a range around a bad tick or a split too."""
_WHOLE = [*range(2, 11), 12, 15, 20, 25, 30, 35, 40, 50, 60, 75, 80, 100, 150, 200, 250, 500, 1000]
_SPLITS = {
    **{(n, 1): _STANDS_OUT for n in _WHOLE},
    **{(1, n): 8.0 for n in _WHOLE},
    **{(3, 2): _STANDS_OUT, (5, 2): _STANDS_OUT, (4, 3): 10.0, (5, 4): 10.0, (2, 3): 12.0},
}
"""New shares for old, and the standard deviations that it takes to suspect each such split."""
_OWN_MOVE = 4.0
"""A bar's own return, beside a split or across a spike, is within this many deviations."""
_HEAVY_VOLUME = 5.0
_LARGEST_TRADED = log(4)


@dataclass(frozen=True)
class Suspect:
    """A move that has to be declared before returns are taken from the prices."""

    kind: Literal["split", "tick", "jump"]
    times: tuple[str, ...]
    """The first is the bar that moved. A tick lists every bar until the price came back."""
    before: float
    after: float
    ratio: str | None = None
    """A split's new shares for old, such as "3:2"."""

    def describe(self) -> str:
        cause = {
            "split": f"looks like a {self.ratio} split",
            "tick": "comes straight back, like a bad tick",
            "jump": "looks like a split, a change of units or a bad tick",
        }[self.kind]
        return (
            f"on {self.times[0]} the price goes from {self.before:,.8g} to {self.after:,.8g} "
            f"({self.after / self.before - 1:+,.0%}), which {cause}"
        )


def find_suspects(prices: Prices) -> list[Suspect]:
    """Return the likely splits and bad ticks, oldest first."""
    frame, price = prices.frame, prices.price.to_numpy()
    if not (price > 0).all():
        return []  # Such prices have no returns, and a refusal of their own.
    logs = np.log(price)
    moves = np.diff(logs)
    if len(moves) <= _FEWEST or abs(moves).max() < min(size for size, _ in _SPIKES):
        return []
    usual = _usual_moves(price, moves, frame.index)
    found: list[Suspect] = []
    settled = 0
    for start in np.flatnonzero(abs(moves) > _STANDS_OUT * usual).tolist():
        if start < settled:
            continue
        bar, move = start + 1, moves[start]
        ends = float(price[start]), float(price[bar])
        traded = not _passes(_NEVER_TRADED, move, usual[start]) and _traded(frame, bar)
        jumps = _ANY_RATIO + _AT_AN_END * (start in (0, len(moves) - 1))
        if back := _end_of_spike(logs, bar, usual[start]):
            settled = back
            if not (traded and _traded(frame, back)):
                found.append(Suspect("tick", tuple(map(prices.iso, frame.index[bar:back])), *ends))
        elif traded or _on_heavy_volume(frame, bar, move):
            continue
        elif ratio := _usual_split(move, usual[start]):
            found.append(Suspect("split", (prices.iso(frame.index[bar]),), *ends, ratio))
        elif _passes(jumps, move, usual[start]):
            found.append(Suspect("jump", (prices.iso(frame.index[bar]),), *ends))
    return found


def _usual_moves(price: np.ndarray, moves: np.ndarray, times: pd.Index) -> np.ndarray:
    """Estimate each move's standard deviation from its neighbours, ignoring a few wild ones."""

    def from_earlier(sizes: np.ndarray) -> np.ndarray:
        # Three quarters of normal moves are within 1.15 standard deviations.
        earlier = pd.Series(sizes).shift().rolling(_WINDOW, _FEWEST)
        return earlier.quantile(0.75, "lower").to_numpy() / 1.15

    # A real crash leaves the market wilder than it was, and a split leaves it as it was.
    usual = np.fmax(from_earlier(abs(moves)), from_earlier(abs(moves)[::-1])[::-1])
    # A price of a few cents stands still, and then moves by a large share of itself.
    steps = abs(np.diff(price))[moves != 0]
    tick = steps.min() if len(steps) > _FEWEST else min(steps.min(), _CENT)
    usual = np.maximum(usual, np.maximum(tick / price[:-1], 1e-5))
    # A night holds more than one bar's move, a weekend little more, and a missing month anything.
    lengths = np.diff(times.to_numpy())
    bars = lengths / np.median(lengths)
    missing = (lengths > _LONGEST_BREAK) & (bars > 4)
    return np.where(missing, np.inf, usual * np.sqrt(np.maximum(bars / 5, 1)))


def _passes(pairs: list[tuple[float, float]], move: float, usual: float) -> bool:
    return any(abs(move) > max(size, deviations * usual) for size, deviations in pairs)


def _end_of_spike(logs: np.ndarray, bar: int, usual: float) -> int | None:
    """Return the bar on which the price jumps back to where it was, if it soon does."""
    move = logs[bar] - logs[bar - 1]
    if not _passes(_SPIKES, move, usual):
        return None
    for back in range(bar + 1, min(bar + _LONGEST_SPIKE + 1, len(logs))):
        left = abs(logs[back] - logs[bar - 1])
        at_once = (logs[back - 1] - logs[back]) / move > 2 / 3
        if at_once and left < max(_OWN_MOVE * usual * (back - bar + 1) ** 0.5, abs(move) / 10):
            return back
    return None


def _usual_split(move: float, usual: float) -> str | None:
    misfits = {
        (new, old): abs(move + np.log(new / old))
        for (new, old), deviations in _SPLITS.items()
        if abs(move) > deviations * usual
    }
    new, old = min(misfits, key=misfits.__getitem__)
    fits = misfits[new, old] < min(max(_OWN_MOVE * usual, 0.01), abs(move) / 3)
    return f"{new}:{old}" if fits else None


def _on_heavy_volume(frame: pd.DataFrame, bar: int, move: float) -> bool:
    """Whether a day's volume shows that the market did make its move."""
    # Within a day, the opening bar is always heavy.
    if (
        "volume" not in frame
        or abs(move) > _LARGEST_TRADED
        or frame.index.normalize().has_duplicates
    ):
        return False
    # News brings one bar of heavy trading, where a split changes the volume for good.
    volume = frame["volume"]
    around = volume.iloc[max(bar - _WINDOW, 0) : bar], volume.iloc[bar + 1 : bar + 1 + _WINDOW]
    return all(0 < _HEAVY_VOLUME * side.median() < volume.iloc[bar] for side in around)


def _traded(frame: pd.DataFrame, bar: int) -> bool:
    """Whether a bar opened near the last close and made most of its move within its own range."""
    if not {"open", "high", "low"} <= set(frame.columns):
        return False
    last, row = frame["close"].iloc[bar - 1], frame.iloc[bar]
    if not (min(last, row["open"], row["close"]) > 0 and row["low"] <= row["close"] <= row["high"]):
        return False
    gap, move = abs(np.log(row["open"] / last)), abs(np.log(row["close"] / last))
    return bool(2 * gap < move < _LARGEST_TRADED)
