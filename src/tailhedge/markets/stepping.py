"""Building paths date by date. Inside a simulation, dates come first and paths last."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import dynamic_update_index_in_dim as put

from tailhedge.compute.arrays import namespace
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule


def history[S](step: Callable[[S, Any], S], start: S, inputs: Any) -> S:
    """Every state that `step` passes through, the start included."""
    steps = len(jax.tree.leaves(inputs)[0])

    # Filling one array in place is quicker than joining the start to a scan's results.
    def advance(date: Array, carry: tuple[S, S]) -> tuple[S, S]:
        state = step(carry[0], jax.tree.map(lambda xs: jnp.asarray(xs)[date], inputs))
        return state, jax.tree.map(lambda xs, x: put(xs, x, date + 1, 0), carry[1], state)

    room = jax.tree.map(lambda x: jnp.broadcast_to(x, (steps + 1, *x.shape)), start)
    return jax.lax.fori_loop(0, steps, advance, (start, room))[1]


def running_sum(terms: Array) -> Array:
    """From zero, so with one date more than `terms`. On CPU, ten times faster than cumsum."""
    return history(jnp.add, jnp.zeros_like(terms[0]), terms)


def evolve[S](
    step: Callable[[S, Array, Array], S], start: S, key: Array, steps: int, substeps: Any
) -> S:
    """The state on each date, with `substeps` calls of `step(state, key, index)` between dates."""

    def substep(index: Array, state: S) -> S:
        return step(state, jax.random.fold_in(key, index), index)

    def date(state: S, index: Array) -> S:
        return jax.lax.fori_loop(index * substeps, (index + 1) * substeps, substep, state)

    return history(date, start, jnp.arange(steps))


def substeps_for(given: Any, wanted: Any) -> Array:
    """A traced count, so that new parameters do not compile again."""
    needed = jnp.ceil(jnp.max(wanted) - 1e-3) if given is None else given
    return jnp.clip(needed, 1, 1000).astype(int)


def elapsed(schedule: Schedule, like: Array) -> Any:
    """Years since the start, shaped to broadcast against a series with dates first."""
    return np.arange(schedule.steps + 1).reshape(-1, *[1] * (like.ndim - 1)) * schedule.dt


def by_path(**series: Array) -> Paths:
    """Put paths first, as `Market.simulate` gives them."""
    return {name: jnp.moveaxis(values, -1, 0) for name, values in series.items()}


def compound(spot: Any, log_returns: Array) -> Array:
    """Prices, with dates first, from the log returns between them."""
    return spot * jnp.exp(running_sum(log_returns))


def realised_variance_swap(returns: Array, expected_square: Any, schedule: Schedule) -> Array:
    """The squared returns so far, plus `expected_square` for each step still to come."""
    steps_left = elapsed(schedule, returns)[::-1] * schedule.steps_per_year
    return running_sum(returns**2) + steps_left * expected_square


def mean_decay(speed: Any, years: Any) -> Any:
    """The mean of exp(-speed t) over `years`, which is 1 when either is zero."""
    xp = namespace(speed, years)
    decay = xp.maximum(speed * years, 1e-12)
    return -xp.expm1(-decay) / decay
