"""Q-learning on one batch: the Bellman target, the loss and the optimiser."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import optax
from jax import Array

from tailhedge.agent.actions import ACTIONS, best, chosen
from tailhedge.agent.environment import Environment, State
from tailhedge.agent.network import QNetwork
from tailhedge.agent.spec import Agent

CLIP_NORM = 10.0
LOSSES = {"huber": optax.huber_loss, "squared": optax.l2_loss}


class Transition(NamedTuple):
    """Steps taken, along the last axis."""

    observation: Array
    action: Array
    reward: Array
    ended: Array
    """A true end. A time-out is not one: the market goes on, so its value still counts."""
    next_observation: Array
    next_allowed: Array

    @classmethod
    def of(cls, env: Environment, state: State, action: Array, reward: Array, then: State) -> Self:
        ended, allowed = env.tape.ends[state.row], env.sizing.allowed(then.position)
        return cls(env.observe(state), action, reward, ended, env.observe(then), allowed)

    def pack(self) -> Array:
        """One row for each step, so that sampling reads memory in one place."""
        return jnp.vstack(self, dtype=jnp.float32).T

    @staticmethod
    def width(inputs: int) -> int:
        return 2 * inputs + 3 + len(ACTIONS)

    @classmethod
    def unpack(cls, rows: Array) -> Self:
        inputs = (rows.shape[1] - cls.width(0)) // 2
        seen, (action, reward, ended), seen_next, allowed = jnp.split(
            rows.T, [inputs, inputs + 3, 2 * inputs + 3]
        )
        return cls(seen, action.astype(int), reward, ended > 0, seen_next, allowed > 0)


class Batch(NamedTuple):
    observation: Any
    action: Any
    target: Any


def td_target(reward: Any, discount: Any, next_value: Any, ended: Any) -> Array:
    return reward + discount * jnp.where(ended, 0, next_value)


class Bellman(eqx.Module):
    """Rewards are divided by `scale`, so that the network's values are of order one."""

    discount: float
    scale: float
    double: bool
    loss_name: str

    @classmethod
    def of(cls, agent: Agent, scale: float) -> Self:
        return cls(agent.discount, scale, agent.double, agent.loss)

    def batch(self, online: QNetwork, target: QNetwork, steps: Transition) -> Batch:
        values = target(steps.next_observation)
        ranking = online(steps.next_observation) if self.double else values
        next_value = chosen(values, best(ranking, steps.next_allowed))
        targets = td_target(steps.reward / self.scale, self.discount, next_value, steps.ended)
        return Batch(steps.observation, steps.action, targets)

    def losses(self, network: QNetwork, batch: Batch) -> Array:
        taken = batch.action == jnp.arange(len(ACTIONS))[:, None]
        values = jnp.where(taken, network(batch.observation), 0).sum(axis=0)
        return LOSSES[self.loss_name](values, batch.target)

    def loss(self, network: QNetwork, batch: Batch) -> Array:
        return self.losses(network, batch).mean()


def optimiser(learning_rate: Any) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(CLIP_NORM), optax.adam(learning_rate))
