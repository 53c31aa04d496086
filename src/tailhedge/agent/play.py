"""The greedy policy over a span of bars."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.actions import HOLD, best, chosen
from tailhedge.agent.environment import Environment, State, remember
from tailhedge.agent.network import QNetwork
from tailhedge.agent.tape import Span, Values, round_up
from tailhedge.compute.jit import compiled

LANES = 64


class Play(NamedTuple):
    """One entry for each bar. Values are over the allowed actions, in the learner's units.

    The agent does not see its equity, so a play goes on whatever becomes of the account.
    """

    action: Values
    position: Values
    """Held over the bar."""
    counts: Values
    """(bars, actions): the tally of the recent actions."""
    spread: Values
    """The highest value less the lowest."""
    mean_size: Values
    largest: Values


def action_shares(taken: np.ndarray, actions: tuple[str, ...]) -> dict[str, float]:
    return {name: float(np.mean(taken == index)) for index, name in enumerate(actions)}


def play(network: QNetwork, env: Environment, span: Span, after: Play | None = None) -> Play:
    """Act greedily on every bar in order, from flat or from where an earlier play stopped.

    One bar at a time is slow. So the span is cut into lanes that are played side by side, each
    from a guess at its opening state, until each opens as the one before it closed. That is the
    same as playing in order, and usually takes two or three passes.
    """
    length = _lane_length(span)
    opening = env.start(span.start + length * np.arange(LANES))
    if after is not None:
        opening.position[0] = after.position[-1] * ~env.tape.ends[span.start - 1]
        recent = np.r_[opening.recent[:, 0], after.action]
        opening.recent[:, 0] = recent[len(recent) - env.memory :]
    while True:
        closing, record = jax.device_get(_play_lanes(network, env, span, opening, length))
        handed = jax.tree.map(
            lambda first, last: np.concatenate([first[..., :1], last[..., :-1]], axis=-1),
            opening,
            closing,
        )
        # A lane that only held, or only went to and fro, will most likely close as it opens.
        held = record.action == HOLD
        steady = (held == held[0]).all(axis=0) & (closing.position == opening.position)
        for lane in np.flatnonzero(steady[:-1]):
            handed.position[lane + 1] = handed.position[lane]
        if jax.tree.all(jax.tree.map(np.array_equal, handed, opening)):
            return Play(*(np.concatenate(x.swapaxes(0, 1))[: span.size] for x in record))
        opening = handed


def total_reward(env: Environment, span: Span, greedy: Play) -> float:
    """Add up what a play from flat is paid, with any shaping, on one account."""
    padded = np.arange(LANES * _lane_length(span)).clip(max=span.size - 1)
    paid = _rewards(env, span, jax.tree.map(lambda values: values[padded], greedy))
    return float(np.asarray(paid)[: span.size].sum(dtype=float))


def _lane_length(span: Span) -> int:
    return round_up(4 * math.ceil(span.size / LANES / 4))


@compiled
def _play_lanes(
    network: QNetwork, env: Environment, span: Span, opening: State, length: int
) -> tuple[State, Play]:
    def advance(state: State, _: None) -> tuple[State, Play]:
        # Lanes that overhang the span must not read the bars after it.
        row = jnp.minimum(state.row, span.stop - 1)
        values = network(env.observe(state._replace(row=row)))
        allowed = env.sizing.allowed(state.position)
        action = best(values, allowed)
        target = chosen(env.sizing.targets(state.position), action)
        sizes, offered = jnp.where(allowed, abs(values), 0), jnp.where(allowed, values, values[0])
        left = jnp.where(env.tape.ends[row] | (row == span.stop - 1), 0, target)
        return State(state.row + 1, left, remember(state.recent, action), state.balance), Play(
            action=action,
            position=target,
            counts=env.sizing.tally(state.recent).T,
            spread=offered.max(axis=0) - offered.min(axis=0),
            mean_size=sizes.sum(axis=0) / allowed.sum(axis=0),
            largest=sizes.max(axis=0),
        )

    return jax.lax.scan(advance, opening, length=length)


@compiled
def _rewards(env: Environment, span: Span, greedy: Play) -> Array:
    rows = jnp.minimum(span.start + jnp.arange(len(greedy.action)), span.stop - 1)
    kept = env.broker.keep(env.tape.at(rows), greedy.position[:, None], rows == span.stop - 1)
    balance, before = jax.tree.map(jnp.ravel, kept[:2])
    outcomes = env.outcomes(rows, before, balance, greedy.counts.T, span)
    return jnp.where(balance.ruined, 0, env.rewards(outcomes.of(greedy.action).signals).sum(axis=0))
