"""Q-learning on one batch: the Bellman target, the loss and the optimiser."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import optax
from jax import Array

from tailhedge.agent.actions import Sizing, best, chosen
from tailhedge.agent.environment import Environment, State, count_own_inputs, observe, own_inputs
from tailhedge.agent.network import QNetwork
from tailhedge.agent.spec import Agent

CLIP_NORM = 10.0


class Transition(NamedTuple):
    """Steps taken, along the last axis."""

    row: Array
    """Of the tape, which keeps the features so that the replay need not."""
    action: Array
    reward: Array
    ended: Array
    """A true end. A time-out is not one: the market goes on, so its value still counts."""
    next_position: Array
    own: Array
    """The agent's own inputs before the step."""
    next_own: Array

    @classmethod
    def of(cls, env: Environment, state: State, action: Array, reward: Array, then: State) -> Self:
        own = (own_inputs(each.position, each.recent, env.sizing) for each in (state, then))
        ended = env.tape.ends[state.row] | then.balance.ruined
        return cls(state.row, action, reward, ended, then.position, *own)

    def pack(self) -> Array:
        """One row for each step, so that sampling reads memory in one place."""
        return jnp.vstack(self, dtype=jnp.float32).T

    @staticmethod
    def width(env: Environment) -> int:
        return 5 + 2 * count_own_inputs(env.sizing, env.memory)

    @classmethod
    def unpack(cls, rows: Array) -> Self:
        (row, action, reward, ended, position), own = rows.T[:5], jnp.split(rows.T[5:], 2)
        return cls(row.astype(int), action.astype(int), reward, ended > 0, position, *own)


class Batch(NamedTuple):
    """One row for each step."""

    features: Any
    own: Any
    action: Any
    target: Any

    @classmethod
    def of(cls, env: Environment, steps: Transition, targets: Array) -> Self:
        return cls(env.tape.features[steps.row], steps.own.T, steps.action, targets)

    @property
    def observation(self) -> Array:
        return observe(self.features, self.own.T)


def td_target(reward: Any, discount: Any, next_value: Any, ended: Any) -> Array:
    return reward + discount * jnp.where(ended, 0, next_value)


class Bellman(eqx.Module):
    """Rewards are divided by `scale`, so that the network's values are of order one."""

    discount: float
    scale: float
    double: bool
    huber_delta: float | None
    """None stands for the squared loss."""

    @classmethod
    def of(cls, agent: Agent, scale: float) -> Self:
        delta = agent.huber_delta if agent.loss == "huber" else None
        return cls(agent.discount, scale, agent.double, delta)

    def targets(
        self, sizing: Sizing, online: QNetwork, target: QNetwork, steps: Transition, features: Any
    ) -> Array:
        """`features` are those of the bars that the steps lead to."""
        seen_next = observe(features, steps.next_own)
        values = target(seen_next)
        ranking = online(seen_next) if self.double else values
        next_value = chosen(values, best(ranking, sizing.allowed(steps.next_position)))
        return td_target(steps.reward / self.scale, self.discount, next_value, steps.ended)

    def losses(self, network: QNetwork, batch: Batch) -> Array:
        values = network(batch.observation)
        values = jnp.where(batch.action == jnp.arange(len(values))[:, None], values, 0).sum(axis=0)
        if self.huber_delta is None:
            return optax.l2_loss(values, batch.target)
        return optax.huber_loss(values, batch.target, delta=self.huber_delta)

    def loss(self, network: QNetwork, batch: Batch) -> Array:
        return self.losses(network, batch).mean()


def optimiser(learning_rate: Any) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(CLIP_NORM), optax.adam(learning_rate))
