"""Deep Q-learning as one compiled loop.

A round takes `steps_per_update` steps in each of 64 environments, and makes 64 updates. Targets
for every action cost as much as an update does, so a round draws 16 batches, makes their targets
once, and passes over them four times.
"""

import functools
import math
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from tailhedge.agent.actions import best
from tailhedge.agent.bellman import CLIP_NORM, Batch, Bellman, Transition, optimiser
from tailhedge.agent.environment import Environment, State
from tailhedge.agent.network import QNetwork
from tailhedge.agent.spec import Agent
from tailhedge.agent.tape import Span
from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream

WIDTH = 64
"""Environments side by side, and updates in a round."""
_BATCHES = 16
"""Those drawn in a round."""
_XLA = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
"""Kernels this small take longer to share between threads than to run."""


class Actors(NamedTuple):
    state: State
    age: Any
    """Steps since each episode began."""


class Loop(NamedTuple):
    """All that training carries from one round to the next."""

    network: QNetwork
    target: QNetwork
    moments: Any
    actors: Actors
    replay: Any


class Experience(NamedTuple):
    """Sums over steps."""

    actions: Any
    active: Any
    """By term: steps on which some allowed action would have set it off."""
    fired: Any
    """By term: steps on which the action taken did."""
    paid: Any
    size: Any
    reached: Any
    """By edge of the histogram: moves at least that large."""


class Updates(NamedTuple):
    """Sums over updates."""

    count: Any
    loss: Any
    norm: Any
    clipped: Any


class DQN(eqx.Module):
    """Only the whole-number fields set shapes; a new value of any other does not recompile."""

    env: Environment
    span: Span
    bellman: Bellman
    edges: np.ndarray
    """Of the histogram of absolute moves."""
    key: Array
    rounds: np.int32
    sync_rounds: np.int32
    episode: np.int32
    learning_rate: float
    epsilons: tuple[float, float]
    exploration_share: float
    batch: int
    steps_per_update: int

    @classmethod
    def of(
        cls, agent: Agent, env: Environment, span: Span, scale: float, edges: np.ndarray, seed: int
    ) -> Self:
        return cls(
            env=env,
            span=span,
            bellman=Bellman.of(agent, scale),
            edges=edges,
            key=Stream.TRAIN.key(seed),
            rounds=np.int32(math.ceil(agent.steps / (WIDTH * agent.steps_per_update))),
            sync_rounds=np.int32(math.ceil(agent.target_sync / WIDTH)),
            episode=np.int32(agent.episode),
            learning_rate=agent.learning_rate,
            epsilons=(agent.epsilon_start, agent.epsilon_end),
            exploration_share=agent.exploration_share,
            batch=agent.batch,
            steps_per_update=agent.steps_per_update,
        )

    @property
    def round_steps(self) -> int:
        return WIDTH * self.steps_per_update

    def start(self, agent: Agent, seed: int) -> Loop:
        inputs, generator = self.env.inputs, Stream.SHUFFLE.generator(seed)
        network = QNetwork.of(agent, inputs, Stream.WEIGHTS.generator(seed))
        moments = jax.eval_shape(lambda net: optimiser(0).init(ravel_pytree(net)[0]), network)
        rows = generator.integers(self.span.start, self.span.stop, WIDTH)
        # Staggered ages keep the episodes from all starting flat together.
        ages = generator.integers(agent.episode, size=WIDTH, dtype=np.int32)
        capacity = math.ceil(agent.replay / self.round_steps) * self.round_steps
        return Loop(
            network,
            network,
            jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), moments),
            Actors(self.env.start(rows), ages),
            np.zeros((capacity, Transition.width(self.env)), np.float32),
        )

    def epsilon(self, index: Any) -> Any:
        start, end = self.epsilons
        done = (index + 1) / (self.exploration_share * self.rounds + 1e-9)
        return start + (end - start) * done.clip(max=1)

    def act(
        self, network: QNetwork, epsilon: Array, actors: Actors, draws: Array
    ) -> tuple[Actors, tuple[Array, Experience]]:
        """One epsilon-greedy step in every environment."""
        env, span, state = self.env, self.span, actors.state
        explores, restart, lots = draws[0] < epsilon, draws[1], draws[2:]
        allowed = env.sizing.allowed(state.position)
        action = best(jnp.where(explores, lots, network(env.observe(state))), allowed)
        then, outcomes = env.step(state, action, span)
        signals = outcomes.of(action).signals
        rewards = env.rewards(signals)
        step = Transition.of(env, state, outcomes, env.rewards(outcomes.signals).sum(axis=0))

        over = (actors.age + 1 >= self.episode) | (then.row == span.stop) | then.balance.ruined
        following = then.restarted(over, span.start + _below(span.stop - span.start, restart))
        experience = Experience(
            actions=env.sizing.tally(action[None]),
            active=((outcomes.signals != 0) & allowed).any(axis=1),
            fired=signals != 0,
            paid=rewards,
            size=jnp.abs(rewards),
            reached=jnp.abs(env.tape.move[state.row]) >= self.edges[:, None],
        )
        return Actors(following, jnp.where(over, 0, actors.age + 1)), (step.pack(), experience)

    def explore(self, loop: Loop, index: Array, draws: Array) -> tuple[Loop, Experience]:
        """Take a round's steps, and remember them in place of the oldest."""
        act: Any = functools.partial(self.act, loop.network, self.epsilon(index))
        actors, (steps, experience) = jax.lax.scan(act, loop.actors, draws)
        slot = index % (len(loop.replay) // self.round_steps) * self.round_steps
        rows = steps.reshape(self.round_steps, -1)
        replay = jax.lax.dynamic_update_slice_in_dim(loop.replay, rows, slot, 0)
        sums = jax.tree.map(lambda x: x.sum(axis=(0, -1), dtype=float), experience)
        return loop._replace(actors=actors, replay=replay), sums

    def sample(self, loop: Loop, index: Array, draws: Array) -> Batch:
        """A round's batches, stacked, drawn evenly from the steps remembered."""
        filled = jnp.minimum((index + 1) * self.round_steps, len(loop.replay))
        rows = loop.replay[_below(filled, draws)]
        bars = rows[..., 0].astype(int)

        def batch(rows: Array, features: Array, next_features: Array) -> Batch:
            steps, networks = Transition.unpack(self.env, rows), (loop.network, loop.target)
            targets = self.bellman.targets(self.env.sizing, *networks, steps, next_features)
            return Batch.of(steps, features, targets)

        # Rows are fetched whole and turned later: XLA is slow to do both in one kernel.
        drawn = rows, self.env.tape.features[bars], self.env.tape.features[bars + 1]
        return jax.lax.map(lambda each: batch(*each), drawn)

    def learn(self, loop: Loop, index: Array, batches: Batch) -> tuple[Loop, Updates]:
        """Make a round's updates, taking the batches in turn."""
        adam = optimiser(self.learning_rate * (1 + jnp.cos(jnp.pi * index / self.rounds)) / 2)
        # As one vector, the weights are updated by three kernels, not three for each array.
        weights, as_network = ravel_pytree(loop.network)
        slope = jax.value_and_grad(lambda w, batch: self.bellman.loss(as_network(w), batch))

        def update(carry: tuple[Array, Any], turn: Array) -> tuple[tuple[Array, Any], Array]:
            weights, moments = carry
            loss, gradient = slope(weights, jax.tree.map(lambda each: each[turn], batches))
            change, moments = adam.update(gradient, moments)
            return (weights + change, moments), jnp.array([loss, optax.tree.norm(gradient)])

        turns = jnp.arange(WIDTH) % _BATCHES
        (weights, moments), logged = jax.lax.scan(update, (weights, loop.moments), turns)
        loss, norm = logged.T
        network = as_network(weights)
        target = optax.tree.where((index + 1) % self.sync_rounds == 0, network, loop.target)
        sums = Updates(WIDTH, loss.sum(), norm.sum(), (norm > CLIP_NORM).sum())
        return loop._replace(network=network, target=target, moments=moments), sums


def _run_rounds(dqn: DQN, loop: Loop, first: Any, stop: Any) -> tuple[Loop, Experience, Updates]:
    def one_round(index: Array, carry: Any) -> Any:
        loop, *totals = carry
        # A step draws whether to explore, where to restart, and a lot for each action.
        per_step = 2 + len(dqn.env.sizing.actions)
        sampling = _BATCHES * dqn.batch
        count = sampling + dqn.round_steps * per_step
        draws = jax.random.uniform(jax.random.fold_in(dqn.key, index), (count,))
        loop, experience = dqn.explore(loop, index, draws[sampling:].reshape(-1, per_step, WIDTH))
        batches = dqn.sample(loop, index, draws[:sampling].reshape(_BATCHES, -1))
        loop, updates = dqn.learn(loop, index, batches)
        return loop, *jax.tree.map(jnp.add, totals, [experience, updates])

    sizes = len(dqn.env.sizing.actions), *[len(dqn.env.terms)] * 4, len(dqn.edges)
    experience = Experience(*map(jnp.zeros, sizes))
    updates = Updates(*jnp.zeros(len(Updates._fields)))
    return jax.lax.fori_loop(first, stop, one_round, (loop, experience, updates))


run_rounds = compiled(_run_rounds, **_XLA)


def _below(count: Array, uniform: Array) -> Array:
    """Whole numbers from 0 up to `count`."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)
