"""What the reward could pay on each bar, from the states that training episodes can reach.

Scripted traders walk every bar in episodes as long as training's. Half of them act at random, as
an untrained agent does. The rest go to the extremes, so that a state which is hard to reach is
not taken for one that cannot be reached.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.actions import BUY, HOLD, SELL, best
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.environment import Environment, State
from tailhedge.agent.tape import Span, Values
from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError

WALKERS = 12
_UNIFORM = 4
"""The first walkers take every allowed action equally often."""
_LANES = 64
"""The bars are cut into this many stretches, which are walked side by side."""
_BLOCK = 64
"""Steps in one compiled call."""
_SEARCH = 4_000_000
"""The bars that may be walked again in search of a term that seems dead."""


class Probed(NamedTuple):
    """Each field is by bar, and over every walker's allowed actions."""

    walkers: Values
    """(terms, bars): how many walkers had an action that would set the term off."""
    signal: Values
    """(terms, bars): the mean over walkers of the largest absolute signal."""
    varies: Values
    """(terms, bars): whether the signal depends on the action taken, now or earlier."""
    square: Values
    """The mean square of the whole reward, under uniform actions."""
    largest: Values


def probe(data: Dataset) -> Probed:
    """Walk the bars once, and again while a term of the user's own seems never to fire.

    Such a term may need one bar and one state at once, so each walk shifts the episodes by a bar.
    """
    training, found = data.spans.training, _walk_bars(data, 0)
    _check_finite(data, found)
    own = np.isin(data.environment.names, [term.name for term in data.spec.reward.own])
    for shift in range(1, min(data.spec.agent.episode, 256, _SEARCH // len(data.moves))):
        silent = own & ~found.walkers[:, training.rows].any(axis=1)
        if not silent.any():
            break
        again = _walk_bars(data, shift)
        for mine, theirs in zip(found[:3], again[:3], strict=True):
            mine[silent] = theirs[silent]
    return found


def reached_states(data: Dataset, count: int, generator: np.random.Generator) -> State:
    """Draw states that the walkers reach, and put each on a random training bar."""
    training, env = data.spans.training, data.environment
    starts = generator.integers(*training, _LANES) - _BLOCK
    state = _warmed_up(data, starts.clip(min=training.start), 0, training.stop)
    state, _ = _walk_block(env, training, *_course(data, 0, training.stop), state)
    drawn = generator.integers(WALKERS * _LANES, size=count)
    state = jax.tree.map(lambda values: np.asarray(values)[..., drawn], state)
    return state._replace(row=generator.integers(*training, count, np.int32))


def _course(data: Dataset, shift: int, stop: int) -> tuple[Array, np.ndarray]:
    """Give the key of a walk, and its episodes' length, their shift and the row it stops at."""
    episode = min(data.spec.agent.episode, data.spans.training.size)
    return Stream.STUDY.key(0, shift), np.array([episode, shift, stop], np.int32)


def _warmed_up(data: Dataset, starts: np.ndarray, shift: int, stop: int) -> State:
    """Open the lanes with each walker's own habits in its memory of recent actions."""
    env = data.environment
    state = walked = env.start(np.tile(starts, WALKERS))
    for _ in range(math.ceil(env.memory / _BLOCK)):
        walked, _ = _walk_block(env, data.spans.training, *_course(data, shift, stop), walked)
    return state._replace(recent=walked.recent)


def _walk_bars(data: Dataset, shift: int) -> Probed:
    count = len(data.moves)
    key, course = _course(data, shift, count)
    episode = int(course[0])
    shift %= episode
    length = episode * math.ceil((count + shift) / _LANES / episode)
    state, blocks = _warmed_up(data, length * np.arange(_LANES) - shift, shift, count), []
    for _ in range(math.ceil(length / _BLOCK)):
        state, block = _walk_block(data.environment, data.spans.training, key, course, state)
        blocks.append(block)

    def by_bar(*parts: Array) -> np.ndarray:
        lanes = np.moveaxis(np.concatenate(parts)[:length], 0, -1)
        return lanes.reshape(*lanes.shape[:-2], -1)[..., shift : shift + count]

    return jax.tree.map(by_bar, *blocks)


def _preferences(targets: Array, move: Array, lots: Array) -> Array:
    """Rank the actions for each walker. The arrays are (actions, walkers, lanes)."""
    action = jnp.arange(len(targets))[:, None]
    holds, gains = action == HOLD, targets * jnp.sign(move)
    habits = [
        *[0.0] * _UNIFORM,
        0.55 * holds,  # This one holds nine times in ten.
        0.85 * holds,
        4.0 * (action == BUY) + 2 * holds,
        4.0 * (action == SELL) + 2 * holds,
        2.0 * holds,
        -2.0 * holds,
        200 * gains[:, -2],  # The last two know the next move, and are always right or wrong.
        -200 * gains[:, -1],
    ]
    return lots + jnp.stack(jnp.broadcast_arrays(*habits), axis=1)


@compiled
def _walk_block(
    env: Environment, span: Span, key: Array, course: Values, state: State
) -> tuple[State, Probed]:
    episode, shift, stop = course

    def by_walker(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], WALKERS, _LANES)

    def advance(state: State, lots: Array) -> tuple[State, Probed]:
        begins = ((state.row + shift) % episode == 0) | (state.row == 0) | state.balance.ruined
        here = state.restarted(begins, state.row)._replace(row=state.row.clip(0, stop - 1))
        allowed, targets = env.sizing.allowed(here.position), env.sizing.targets(here.position)
        ranks = _preferences(by_walker(targets), by_walker(env.tape.move[here.row]), lots)
        then, outcomes = env.step(here, best(ranks.reshape(allowed.shape), allowed), span)
        # HOLD is always allowed, so it stands in for the actions that are not.
        signals = by_walker(jnp.where(allowed, outcomes.signals, outcomes.signals[:, :1]))
        sizes, open_ = jnp.abs(signals).max(axis=1), by_walker(allowed)
        reward = jnp.abs(env.rewards(signals).sum(axis=0))
        square = jnp.where(open_, reward**2, 0).sum(axis=0) / open_.sum(axis=0)
        spread = signals.max(axis=(1, 2)) - signals.min(axis=(1, 2))
        return then._replace(row=state.row + 1), Probed(
            walkers=(sizes != 0).sum(axis=1, dtype=jnp.int8),
            signal=sizes.mean(axis=1),
            varies=spread > 1e-6 * sizes.max(axis=1),
            square=square[:_UNIFORM].mean(axis=0),
            largest=reward.max(axis=(0, 1)),
        )

    shape = _BLOCK, len(env.sizing.actions), WALKERS, _LANES
    lots = jax.random.uniform(jax.random.fold_in(key, state.row[-1]), shape)
    return jax.lax.scan(advance, state, lots)


def _check_finite(data: Dataset, probed: Probed) -> None:
    for name, signal in zip(data.environment.names, probed.signal, strict=True):
        if not np.isfinite(signal).all():
            when = data.prices.iso(data.decided[np.isfinite(signal).argmin()])
            raise InputError(f"the reward term '{name}' is NaN or infinite on {when}")
    if not np.isfinite(probed.square).all():
        raise InputError("the reward is too large to learn from; its unit is a log return")
