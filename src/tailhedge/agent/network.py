"""The Q-network."""

from typing import Self

import equinox as eqx
import jax
import numpy as np
from jax import Array

from tailhedge.agent.spec import Agent
from tailhedge.compute.arrays import matmul
from tailhedge.compute.layers import Layer, dense_layers, forward


class _Dense(Layer):
    """On batches this small, JAX's own gradient is quicker than that of `Layer`."""

    def __call__(self, inputs: Array) -> Array:
        return matmul(self.weight, inputs) + self.bias[:, None]


class QNetwork(eqx.Module):
    """From observations of shape (inputs, n) to scaled values of shape (actions, n)."""

    layers: tuple[Layer, ...]
    dueling: bool = eqx.field(static=True)

    @classmethod
    def of(cls, agent: Agent, inputs: int, generator: np.random.Generator) -> Self:
        widths = inputs, *agent.hidden, len(agent.actions) + agent.dueling
        *hidden, last = dense_layers(widths, generator)
        # Random values would be a random policy, which training must first unlearn.
        return cls((*hidden, Layer(0 * last.weight, 0 * last.bias)), agent.dueling)

    def __call__(self, observation: Array) -> Array:
        heads = forward([_Dense(*layer) for layer in self.layers], observation, jax.nn.relu)
        if not self.dueling:
            return heads
        value, advantages = heads[:1], heads[1:]
        return value + advantages - advantages.mean(axis=0, keepdims=True)
