"""Changes laid over any market's paths, to make a market that its model does not know of.

None adds a drift. They are NumPy because compiling took far longer than running.
"""

import dataclasses
from typing import Protocol

import numpy as np

from tailhedge.markets.garch import LARGEST_MOVE
from tailhedge.markets.paths import Paths

_MOST_VARIANCE = 16.0


class Overlay(Protocol):
    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        """New simple returns from the old ones, with dates first and paths last.

        Each date's mean has been taken out, and is put back afterwards.
        """


@dataclasses.dataclass(frozen=True)
class Scaled:
    """Every move is this many times as large."""

    factor: float

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        return self.factor * moves


@dataclasses.dataclass(frozen=True)
class Jumps:
    """Poisson jumps in all assets at once. Sizes are shares of a year's standard deviation."""

    a_year: float = 4.0
    mean: float = -0.25
    deviation: float = 0.125

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        year = float(moves.std(axis=(0, -1)).mean()) / dt**0.5
        mean, deviation = self.mean * year, self.deviation * year
        counts = generator.poisson(self.a_year * dt, (len(moves), moves.shape[-1]))
        fair = -self.a_year * dt * np.expm1(mean + deviation**2 / 2)
        added, hits = np.full(counts.shape, fair, moves.dtype), counts[counts > 0]
        added[counts > 0] += generator.normal(mean * hits, deviation * hits**0.5)
        return (1 + moves) * np.exp(_for_each_asset(added, moves)) - 1


@dataclasses.dataclass(frozen=True)
class Clustering:
    """Each move is scaled by a GJR-GARCH volatility of those before it. Mean squares are kept."""

    after_fall: float = 0.25
    """The weight of a fall's square in the next variance, as `after_rise` is of a rise's."""
    after_rise: float = 0.05
    persistence: float = 0.98

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        return moves * self.volatility(moves)

    def volatility(self, moves: np.ndarray) -> np.ndarray:
        """The factor on each move."""
        squares = moves**2 / np.maximum((moves**2).mean(axis=-1, keepdims=True), 1e-24)
        usual = self.persistence - (self.after_fall + self.after_rise) / 2
        kept = (
            usual + (self.after_rise + (self.after_fall - self.after_rise) * (moves < 0)) * squares
        )
        variance = np.ones_like(moves)
        for date, share in enumerate(kept[:-1]):
            variance[date + 1] = np.minimum(
                1 - self.persistence + share * variance[date], _MOST_VARIANCE
            )
        # Where the market clusters already, its large moves are the ones scaled up.
        variance /= np.maximum((variance * squares).mean(axis=-1, keepdims=True), 1e-12)
        return np.sqrt(variance)


@dataclasses.dataclass(frozen=True)
class FatTails:
    """Normal moves become Student's t ones of the same variance."""

    degrees_of_freedom: float = 4.0

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        degrees = self.degrees_of_freedom
        spread = generator.chisquare(degrees, (len(moves), moves.shape[-1])) / (degrees - 2)
        return moves / _for_each_asset(np.sqrt(spread), moves)


@dataclasses.dataclass(frozen=True)
class StochasticVolatility:
    """Each move is scaled by a lognormal random walk of mean square 1, linked to earlier moves."""

    vol_of_vol: float = 2.0
    correlation: float = -0.7

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        shocks = moves / np.maximum(moves.std(axis=-1, keepdims=True), 1e-12)
        own = generator.standard_normal(moves.shape, np.float32)
        # A jump would otherwise move volatility without bound.
        changes = self.correlation * shocks.clip(-4, 4) + (1 - self.correlation**2) ** 0.5 * own
        # Over years a random walk would wander further than any volatility has.
        size = self.vol_of_vol * min(dt, 0.25 / len(moves)) ** 0.5
        factor = np.exp(size * (np.cumsum(changes, axis=0) - changes))
        return moves * factor / np.sqrt((factor**2).mean(axis=-1, keepdims=True))


@dataclasses.dataclass(frozen=True)
class RegimeChange:
    """On a share of the paths, volatility is `factor` times as high from a random date on."""

    factor: float = 2.0
    share: float = 0.25

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        first = generator.uniform(0, len(moves) / self.share, moves.shape[-1])
        changed = np.arange(len(moves))[:, None] >= first
        return moves * _for_each_asset(np.where(changed, self.factor, 1), moves)


@dataclasses.dataclass(frozen=True)
class Chained:
    """One overlay after another."""

    overlays: tuple[Overlay, ...]

    def __call__(self, generator: np.random.Generator, moves: np.ndarray, dt: float) -> np.ndarray:
        for overlay in self.overlays:
            moves = overlay(generator, moves, dt)
        return moves


def overlaid(overlay: Overlay, generator: np.random.Generator, paths: Paths, dt: float) -> Paths:
    """A variance swap accrues what the overlay adds. No other series learns of it."""
    spot = np.ascontiguousarray(np.moveaxis(np.asarray(paths["spot"]), 0, -1))
    before = spot[1:] / spot[:-1]
    usual = before.mean(axis=-1, keepdims=True)
    after = np.maximum(usual + overlay(generator, before - usual, dt), 1 - LARGEST_MOVE)
    after = after.astype(spot.dtype)
    changed = {"spot": np.moveaxis(np.concatenate([spot[:1], after]).cumprod(axis=0), -1, 0)}
    if "variance_swap" in paths:
        added = np.cumulative_sum(
            np.log(after) ** 2 - np.log(before) ** 2, axis=0, include_initial=True
        )
        changed["variance_swap"] = np.asarray(paths["variance_swap"]) + np.moveaxis(added, -1, 0)
    return {**paths, **changed}


def foreseen(overlay: Overlay, spot: np.ndarray) -> np.ndarray:
    """On each date of one asset's paths, the factor that clustering puts on the next move.

    It is known by then, so a quoted volatility would show it.
    """
    parts = overlay.overlays if isinstance(overlay, Chained) else (overlay,)
    growth = np.asarray(spot[:, 1:] / spot[:, :-1]).T
    # The last date has no next move, and any will do.
    moves = np.vstack([growth, growth[-1:]]) - 1
    factors = [part.volatility(moves) for part in parts if isinstance(part, Clustering)]
    return np.prod([np.ones_like(moves), *factors], axis=0).T


def _for_each_asset(values: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return values if moves.ndim == 2 else values[:, None]
