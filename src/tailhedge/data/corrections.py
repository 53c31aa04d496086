"""Applying the splits, bad ticks and real moves that a user declares, and refusing the rest."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailhedge.data.bad_bars import Suspect, find_suspects
from tailhedge.data.declarations import EVERY_MOVE
from tailhedge.data.prices import Prices
from tailhedge.data.wording import count
from tailhedge.errors import InputError

_PRICES = ["open", "high", "low", "close", "adj_close"]
_LISTED = 5
_EVIDENT = np.log(1.2)
"""A smaller split, such as a stock dividend, can hide in its bar's own move."""


def corrected(
    prices: Prices,
    splits: Collection[str],
    bad_ticks: Collection[str],
    real_moves: Collection[str],
) -> Prices:
    """Drop the bad ticks, and restate the bars before each split in the shares after it.

    The result remembers what was declared, so that it can be read again without the keys.
    """
    frame, notes = prices.frame, list(prices.notes)
    if (bad := _within(frame.index, bad_ticks)).any():
        if bad.all():
            raise InputError(f"bad_ticks leaves no bars of {prices.source}.")
        frame = frame[~bad]
        notes.append(f"Bad ticks are left out: {count(int(bad.sum()), 'bar')}.")
    applied = set(prices.splits)
    for day, ratio in (split.split("=") for split in splits):
        new, old = map(float, ratio.split(":"))
        price = frame[prices.price.name]
        if day in applied or (bar := _split_bar(price, day, new / old)) is None:
            continue
        before, after = price.iloc[bar - 1 : bar + 1]
        if abs(size := np.log(new / old)) > _EVIDENT and not np.log(before / after) / size > 0.5:
            raise InputError(
                f"{prices.source} shows no {ratio} split on {day}: the price goes from "
                f"{before:,.8g} to {after:,.8g}. In splits, give the first day at the new price "
                "and new shares to old, and leave out a split that the file has adjusted for."
            )
        factor = np.where(np.arange(len(frame)) < bar, new / old, 1)
        restated = {name: frame[name] / factor for name in _PRICES if name in frame}
        volume = {"volume": frame["volume"] * factor} if "volume" in frame else {}
        frame = frame.assign(**restated, **volume)
        applied.add(day)
        notes.append(f"Prices before {day} are adjusted for a {ratio} split.")
    return dataclasses.replace(
        prices,
        frame=frame,
        notes=tuple(notes),
        splits=frozenset(applied),
        real_moves=prices.real_moves.union(real_moves),
    )


def undeclared(prices: Prices) -> list[Suspect]:
    """Return the suspect moves that are not declared to be real."""
    if EVERY_MOVE in prices.real_moves:
        return []
    return [
        suspect
        for suspect in find_suspects(prices)
        if not _within(pd.DatetimeIndex(suspect.times[:1]), prices.real_moves).any()
    ]


def refusal(source: str, suspects: list[Suspect]) -> InputError:
    """Name the first suspect move, and spell out each way to declare it."""
    first, *others = suspects
    when = first.times[0]
    day, ratio = when[:10], first.ratio or "NEW:OLD"
    split = f'For a split, set splits = {{ {day} = "{ratio}" }} (--splits {day}={ratio}).'
    ticks = ", ".join(first.times), ",".join(first.times)
    tick = f"To drop a bad tick, set bad_ticks = [{ticks[0]}] (--bad-ticks {ticks[1]})."
    real = f"For a real move, set real_moves = [{when}] (--real-moves {when})."
    advice = {"split": [split, real], "tick": [tick, real], "jump": [split, real, tick]}[first.kind]
    advice.append("In a spec, the key goes beside `prices`, as in [history].")
    if others:
        named = [f"{each.times[0]} ({each.ratio or each.kind})" for each in others[:_LISTED]]
        more = f" and {len(others) - _LISTED:,} more" if len(others) > _LISTED else ""
        advice.append(f"Also suspect: {', '.join(named)}{more}.")
    return InputError(f"{source}: {first.describe()}. {' '.join(advice)}")


def _within(times: pd.DatetimeIndex, declared: Collection[str]) -> NDArray[np.bool_]:
    """Mark the bars at the declared times. A day alone stands for all of its bars."""
    days = pd.DatetimeIndex([when for when in declared if "T" not in when])
    moments = pd.DatetimeIndex([when for when in declared if "T" in when])
    return times.normalize().isin(days) | times.isin(moments)


def _split_bar(price: pd.Series, day: str, ratio: float) -> int | None:
    """Find the first bar at the new price, or None if the split is outside these bars."""
    start = pd.Timestamp(day)
    first, end = price.index.searchsorted([start, start + pd.Timedelta(days=1)])
    if first == len(price) or end <= 1:
        return None
    # In UTC, a day's first bars can belong to the session of the day before.
    bars = np.arange(max(first, 1), max(end, first + 1))
    misfit = abs(price.to_numpy()[bars - 1] / price.to_numpy()[bars] / ratio - 1)
    if first == 0 and misfit.min() > abs(1 / ratio - 1) / 2:
        return None
    return int(bars[misfit.argmin()])
