"""The greedy policy over a span of bars."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.agent.actions import ACTIONS, HOLD, best
from tailhedge.agent.environment import Environment, Span, State, round_up
from tailhedge.agent.network import QNetwork
from tailhedge.compute.jit import compiled

LANES = 64


class Play(NamedTuple):
    """One entry for each bar. Values are over the allowed actions, in the learner's units."""

    action: Any
    position: Any
    """Held over the bar."""
    reward: Any
    """With any shaping."""
    spread: Any
    """The highest value less the lowest."""
    mean_size: Any
    largest: Any

    @property
    def shares(self) -> dict[str, float]:
        return {name: float(np.mean(self.action == index)) for index, name in enumerate(ACTIONS)}


def play(network: QNetwork, env: Environment, span: Span, after: Play | None = None) -> Play:
    """Act greedily on every bar in order, from flat or from where an earlier play stopped.

    One bar at a time is slow. So the span is cut into lanes that are played side by side, each
    from a guess at its opening state, until each opens as the one before it closed. That is the
    same as playing in order, and usually takes two or three passes.
    """
    length = round_up(4 * math.ceil(span.size / LANES / 4))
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
        if all(map(np.array_equal, handed, opening, strict=True)):
            return Play(*(lanes.T.ravel()[: span.size] for lanes in record))
        opening = handed


@compiled
def _play_lanes(
    network: QNetwork, env: Environment, span: Span, opening: State, length: int
) -> tuple[State, Play]:
    def advance(state: State, _: None) -> tuple[State, Play]:
        # Lanes that overhang the span must not read the bars after it.
        within = state._replace(row=jnp.minimum(state.row, span.stop - 1))
        values, allowed = network(env.observe(within)), env.sizing.allowed(state.position)
        action = best(values, allowed)
        then, outcomes = env.step(within, action, span)
        outcome, sizes = outcomes.of(action), jnp.where(allowed, jnp.abs(values), 0)
        offered = jnp.where(allowed, values, values[0])
        return then._replace(row=state.row + 1), Play(
            action=action,
            position=outcome.target,
            reward=env.rewards(outcome.signals).sum(axis=0),
            spread=offered.max(axis=0) - offered.min(axis=0),
            mean_size=sizes.sum(axis=0) / allowed.sum(axis=0),
            largest=sizes.max(axis=0),
        )

    return jax.lax.scan(advance, opening, length=length)
