"""Jumps and clustering laid over any market's paths, for stress tests. Neither adds a drift."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.markets.garch import GARCH, LARGEST_MOVE
from tailhedge.markets.jumps import Merton, add_jumps
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, compound, running_sum

Overlay = Callable[[Array, Array, float], Array]
"""New log returns from a key, the old ones (dates first, paths last) and the step in years."""

_CLUSTERS = GARCH(long_run_variance=1.0, alpha=0.05, gamma=0.20, beta=0.83)


def jumps(key: Array, returns: Array, dt: float) -> Array:
    """Four falls a year, each of about a quarter of a year's standard deviation, in all assets."""
    size = returns.std(axis=(0, -1)).mean() / dt**0.5 / 4
    law = Merton(volatility=size, jump_intensity=4.0, jump_mean=-size, jump_std=size / 2)
    fair = jnp.full(
        (len(returns), returns.shape[-1]), -law.jump_intensity * dt * law.jump_growth(1.0)
    )
    added = add_jumps(fair, key, law.jump_intensity * dt, law.jump_size)
    return returns + (added if returns.ndim == 2 else added[:, None])


def clustering(key: Array, returns: Array, dt: float) -> Array:
    """Each move is scaled by a GJR-GARCH volatility of those before it, with mean square 1."""
    moves = jnp.expm1(returns)
    usual = moves.mean(axis=-1, keepdims=True)
    shocks = (moves - usual) / jnp.maximum(moves.std(axis=-1, keepdims=True), 1e-12)
    scaled = usual + (moves - usual) * jnp.sqrt(_CLUSTERS.filter(shocks)[:-1])
    return jnp.log1p(jnp.maximum(scaled, -LARGEST_MOVE))


@compiled
def overlaid(overlay: Overlay, key: Array, paths: Paths, dt: float) -> Paths:
    """A variance swap accrues what the overlay adds; no other series learns of it."""
    spot = jnp.moveaxis(paths["spot"], 0, -1)
    before = jnp.log(spot[1:] / spot[:-1])
    after = overlay(jax.random.fold_in(key, 2**31 - 1), before, dt)
    changed = by_path(spot=compound(spot[0], after), added=running_sum(after**2 - before**2))
    swap = {name: x + changed["added"] for name, x in paths.items() if name == "variance_swap"}
    return {**paths, **swap, "spot": changed["spot"]}
