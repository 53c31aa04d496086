"""The Q-network."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.actions import ACTIONS
from tailhedge.agent.spec import Agent
from tailhedge.compute.arrays import matmul
from tailhedge.compute.layers import Layer, dense_layers, forward


@jax.custom_vjp
def _dense(layer: Layer, inputs: Array) -> Array:
    return layer(inputs)


def _pull_back(operands: tuple[Layer, Array], slope: Array) -> tuple[Layer, Array]:
    layer, inputs = operands
    change = Layer(matmul(slope, inputs.T), matmul(slope, jnp.ones(slope.shape[1])))
    # XLA hands a product to its thread pool if the left side is transposed or has under four
    # columns, which takes several times as long. So that side is padded and transposed first.
    weight, slope = (jnp.pad(x, ((0, max(4 - len(x), 0)), (0, 0))) for x in (layer.weight, slope))
    flipped = jax.lax.optimization_barrier(weight.T.ravel()).reshape(weight.shape[::-1])
    return change, matmul(flipped, slope)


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
        widths = inputs, *agent.hidden, len(ACTIONS) + agent.dueling
        return cls(dense_layers(widths, generator), agent.dueling)

    def __call__(self, observation: Array) -> Array:
        heads = forward([_Dense(*layer) for layer in self.layers], observation, jax.nn.relu)
        if not self.dueling:
            return heads
        value, advantages = heads[:1], heads[1:]
        return value + advantages - advantages.mean(axis=0, keepdims=True)
