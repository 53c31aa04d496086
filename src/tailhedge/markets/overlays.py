"""Jumps and clustering laid over any market's paths, for stress tests. Neither adds a drift.

They are NumPy because every report uses them once, and compiling took far longer than running.
"""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from tailhedge.markets.garch import GARCH, LARGEST_MOVE
from tailhedge.markets.paths import Paths

Overlay = Callable[[Array, np.ndarray, float], np.ndarray]
"""New log returns from a key, the old ones (dates first, paths last) and the step in years."""

_JUMPS_A_YEAR = 4.0
_MOST_VARIANCE = 16.0
_CLUSTERS = GARCH(long_run_variance=1.0, alpha=0.05, gamma=0.20, beta=0.83)


def jumps(key: Array, returns: np.ndarray, dt: float) -> np.ndarray:
    """Four falls a year, each of about a quarter of a year's standard deviation, in all assets."""
    generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    size = float(returns.std(axis=(0, -1)).mean()) / dt**0.5 / 4
    counts = generator.poisson(_JUMPS_A_YEAR * dt, (len(returns), returns.shape[-1]))
    added = np.full(counts.shape, -_JUMPS_A_YEAR * dt * np.expm1(size**2 / 8 - size), returns.dtype)
    hits = counts[counts > 0]
    added[counts > 0] += generator.normal(-size * hits, size / 2 * hits**0.5)
    return returns + (added if returns.ndim == 2 else added[:, None])


def clustering(key: Array, returns: np.ndarray, dt: float) -> np.ndarray:
    """Each move is scaled by a GJR-GARCH volatility of those before it; mean squares are kept."""
    moves, law = np.expm1(returns), _CLUSTERS
    usual = moves.mean(axis=-1, keepdims=True)
    shocks = (moves - usual) / np.maximum(moves.std(axis=-1, keepdims=True), 1e-12)
    variance = np.ones_like(moves)
    for date, shock in enumerate(shocks[:-1]):
        kept = law.beta + (law.alpha + law.gamma * (shock < 0)) * shock**2
        variance[date + 1] = np.minimum(1 - law.persistence + kept * variance[date], _MOST_VARIANCE)
    # Where the market clusters already, its large moves are the ones scaled up.
    variance /= np.maximum((variance * shocks**2).mean(axis=-1, keepdims=True), 1e-12)
    return np.log1p(np.maximum(usual + (moves - usual) * np.sqrt(variance), -LARGEST_MOVE))


def overlaid(overlay: Overlay, key: Array, paths: Paths, dt: float) -> Paths:
    """A variance swap accrues what the overlay adds; no other series learns of it."""

    def so_far(terms: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.cumsum(np.insert(terms, 0, 0, axis=0), axis=0), -1, 0)

    spot = np.asarray(paths["spot"])
    before = np.ascontiguousarray(np.moveaxis(np.log(spot[:, 1:] / spot[:, :-1]), 0, -1))
    after = np.asarray(overlay(key, before, dt), spot.dtype)
    changed = {"spot": spot[:, :1] * np.exp(so_far(after))}
    if "variance_swap" in paths:
        changed["variance_swap"] = np.asarray(paths["variance_swap"]) + so_far(after**2 - before**2)
    return {**paths, **changed}
