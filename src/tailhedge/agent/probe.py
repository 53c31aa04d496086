"""What the reward could pay on each bar, whatever the agent holds or does."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.agent.account import Balance
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.environment import Environment
from tailhedge.agent.tape import Span, round_up
from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError

_CHUNK = 2**16
"""Bars probed at a time, which bounds the memory taken."""


class Probed(NamedTuple):
    """By bar, over every allowed action from each position."""

    signal: Any
    """(terms, bars): the largest absolute signal."""
    square: Any
    """The mean square of the whole reward."""
    largest: Any


def probe(data: Dataset) -> Probed:
    count, positions = len(data.moves), data.spec.agent.positions
    size = min(round_up(count), _CHUNK)
    chunks = (np.arange(start, start + size).clip(max=count - 1) for start in range(0, count, size))
    parts = [
        jax.device_get(_probe_rows(data.environment, data.spans.training, rows, positions))
        for rows in chunks
    ]
    probed = jax.tree.map(lambda *each: np.concatenate(each, axis=-1)[..., :count], *parts)
    _check_finite(data, probed)
    return probed


@compiled
def _probe_rows(env: Environment, span: Span, rows: Any, positions: Any) -> Probed:
    mixed = jnp.full((len(env.sizing.actions), 1), env.memory / len(env.sizing.actions))

    def from_position(position: Any) -> Probed:
        held = jnp.full(len(rows), position)
        allowed = env.sizing.allowed(held)
        signals = jnp.where(
            allowed,
            env.outcomes(rows, held, Balance(held, *[0 * held] * 3), mixed, span).signals,
            0,
        )
        size = jnp.abs(env.rewards(signals).sum(axis=0))
        square = (size**2).sum(axis=0) / allowed.sum(axis=0)
        return Probed(jnp.abs(signals).max(axis=1), square, size.max(axis=0))

    signal, square, largest = jax.lax.map(from_position, positions)
    return Probed(signal.max(axis=0), square.mean(axis=0), largest.max(axis=0))


def _check_finite(data: Dataset, probed: Probed) -> None:
    for name, signal in zip(data.environment.names, probed.signal, strict=True):
        if not np.isfinite(signal).all():
            when = data.prices.iso(data.times[np.isfinite(signal).argmin()])
            raise InputError(f"the reward term '{name}' is NaN or infinite on {when}")
    if not np.isfinite(probed.square).all():
        raise InputError("the reward is too large to learn from; its unit is a log return")
