"""Dense layers on inputs of shape (features, paths)."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from tailhedge.compute.arrays import matmul


class Layer(NamedTuple):
    weight: Any
    bias: Any

    def __call__(self, inputs: Array) -> Array:
        return matmul(self.weight, inputs) + self.bias[:, None]


def dense_layers(
    widths: Sequence[int], generator: np.random.Generator, gain: float = 1.0, stack: int = 0
) -> tuple[Layer, ...]:
    """Weights uniform within `gain / sqrt(inputs)`; `stack` adds a leading axis of copies."""

    def draw(inputs: int, *shape: int) -> np.ndarray:
        shape = (stack, *shape) if stack else shape
        values = generator.uniform(-1, 1, shape) * gain / np.sqrt(inputs)
        return values.astype(jax.dtypes.canonicalize_dtype(float))

    return tuple(Layer(draw(a, b, a), draw(a, b)) for a, b in itertools.pairwise(widths))


def forward(layers: Sequence[Layer], inputs: Array, activation: Callable[[Array], Array]) -> Array:
    for layer in layers[:-1]:
        inputs = activation(layer(inputs))
    return layers[-1](inputs)
