"""The Q-network."""

from typing import Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.actions import ACTIONS
from tailhedge.agent.spec import Agent
from tailhedge.compute.arrays import matmul
from tailhedge.compute.layers import Layer, dense_layers, forward, transposed

_NARROW = len(ACTIONS) + 1
"""Outputs of a last layer."""


@jax.custom_vjp
def _dense(layer: Layer, inputs: Array) -> Array:
    return layer(inputs)


def _pull_back(operands: tuple[Layer, Array], slope: Array) -> tuple[Layer, Array]:
    """The usual gradient, spelled so that XLA picks its quick kernels for small matrices."""
    (weight, _), inputs = operands
    by_bias = matmul(slope, jnp.ones(slope.shape[1]))
    if len(slope) <= _NARROW:
        by_weight = jnp.stack([matmul(inputs, row) for row in slope])
        # A product is always stored, whereas plain `slope` would be worked out anew for each input.
        stored = matmul(jnp.eye(len(slope)), slope)
        by_input = sum(w[:, None] * s for w, s in zip(weight, stored, strict=True))
        return Layer(by_weight, by_bias), cast(Array, by_input)
    return Layer(matmul(slope, inputs.T), by_bias), matmul(transposed(weight), slope)


_dense.defvjp(lambda *operands: (_dense(*operands), operands), _pull_back)


class _Dense(Layer):
    def __call__(self, inputs: Array) -> Array:
        return _dense(Layer(*self), inputs)


class QNetwork(eqx.Module):
    """From observations of shape (inputs, n) to scaled values of shape (actions, n)."""

    layers: tuple[Layer, ...]
    dueling: bool = eqx.field(static=True)

    @classmethod
    def of(cls, agent: Agent, inputs: int, generator: np.random.Generator) -> Self:
        widths = inputs, *agent.hidden, len(agent.actions) + agent.dueling
        return cls(dense_layers(widths, generator), agent.dueling)

    def __call__(self, observation: Array) -> Array:
        heads = forward([_Dense(*layer) for layer in self.layers], observation, jax.nn.relu)
        if not self.dueling:
            return heads
        value, advantages = heads[:1], heads[1:]
        return value + advantages - advantages.mean(axis=0, keepdims=True)
