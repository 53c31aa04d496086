"""Q-learning on one batch: the Bellman target, the loss and the optimiser.

The agent does not move the price, so a step tells what every action would have earned. Each
update therefore learns from all the allowed actions, and not just from the one taken.
"""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array

from tailhedge.agent.actions import Sizing, best, chosen
from tailhedge.agent.environment import (
    Environment,
    Outcome,
    State,
    count_own_inputs,
    observe,
    own_inputs,
    remember,
)
from tailhedge.agent.network import QNetwork
from tailhedge.agent.spec import Agent
from tailhedge.agent.tape import Values

CLIP_NORM = 10.0


class Transition(NamedTuple):
    """States that were met, along the last axis, and what each action leads to from them."""

    row: Array
    """Of the tape, which keeps the features so that the replay need not."""
    own: Array
    """The agent's own inputs."""
    allowed: Array
    """This and the later fields have an axis of actions before the last."""
    reward: Array
    ended: Array
    """A true end. A time-out is not one: the market goes on, so its value still counts."""
    next_position: Array
    next_own: Array

    @classmethod
    def of(cls, env: Environment, state: State, outcomes: Outcome, reward: Array) -> Self:
        def own_after(action: Array, position: Array) -> Array:
            recent = remember(state.recent, jnp.full(position.shape, action))
            return own_inputs(position, recent, env.sizing)

        return cls(
            row=state.row,
            own=own_inputs(state.position, state.recent, env.sizing),
            allowed=env.sizing.allowed(state.position),
            reward=reward,
            ended=env.tape.ends[state.row] | outcomes.balance.ruined,
            next_position=outcomes.position,
            next_own=jax.vmap(own_after, out_axes=1)(jnp.arange(len(reward)), outcomes.position),
        )

    def pack(self) -> Array:
        """Give one row for each step, so that sampling reads memory in one place."""
        fields = [field.reshape(-1, len(self.row)) for field in self]
        return jnp.concatenate(fields, dtype=jnp.float32).T

    @staticmethod
    def width(env: Environment) -> int:
        own = count_own_inputs(env.sizing, env.memory)
        return 1 + own + len(env.sizing.actions) * (4 + own)

    @classmethod
    def unpack(cls, env: Environment, rows: Array) -> Self:
        row, own, by_action = jnp.split(rows.T, [1, 1 + count_own_inputs(env.sizing, env.memory)])
        by_action = by_action.reshape(-1, len(env.sizing.actions), len(rows))
        (allowed, reward, ended, position), next_own = by_action[:4], by_action[4:]
        return cls(row[0].astype(int), own, allowed > 0, reward, ended > 0, position, next_own)


class Batch(NamedTuple):
    """States along the last axis."""

    observation: Values
    target: Values
    """For each action."""
    weight: Values
    """A state's allowed actions share a weight of 1."""

    @classmethod
    def of(cls, steps: Transition, features: Array, targets: Array) -> Self:
        return cls(observe(features, steps.own), targets, steps.allowed / steps.allowed.sum(axis=0))


def td_target(reward: Values, discount: Values, next_value: Values, ended: Values) -> Array:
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
        self,
        sizing: Sizing,
        online: QNetwork,
        target: QNetwork,
        steps: Transition,
        features: Values,
    ) -> Array:
        """`features` are those of the bars that the steps lead to."""
        shape, own = steps.reward.shape, steps.next_own
        seen_next = observe(jnp.tile(features, (shape[0], 1)), own.reshape(len(own), -1))
        values = target(seen_next)
        ranking = online(seen_next) if self.double else values
        next_value = chosen(values, best(ranking, sizing.allowed(steps.next_position.ravel())))
        reward = steps.reward / self.scale
        return td_target(reward, self.discount, next_value.reshape(shape), steps.ended)

    def losses(self, network: QNetwork, batch: Batch) -> Array:
        """Give the mean loss over each state's allowed actions."""
        values = network(batch.observation)
        if self.huber_delta is None:
            losses = optax.l2_loss(values, batch.target)
        else:
            losses = optax.huber_loss(values, batch.target, delta=self.huber_delta)
        return (batch.weight * losses).sum(axis=0)

    def loss(self, network: QNetwork, batch: Batch) -> Array:
        return self.losses(network, batch).mean()


def optimiser(learning_rate: Values) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(CLIP_NORM), optax.adam(learning_rate))
