"""Dense layers on inputs of shape (features, paths)."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import matmul, namespace


class Layer(NamedTuple):
    weight: Any
    bias: Any

    def __call__(self, inputs: Array) -> Array:
        product = _weighted if namespace(self.weight, inputs) is jnp else matmul
        return product(self.weight, inputs) + self.bias[:, None]


def transposed(weight: Array) -> Array:
    """Stored as such, since XLA's quick products take no transposed left side."""
    return jax.lax.optimization_barrier(weight.T.ravel()).reshape(weight.shape[::-1])


def _through_inputs(change: Array, _: Array, weight: Array, inputs: Array) -> Array:
    """`weight @ change`, written for the gradient, which runs it backwards."""
    return jnp.tensordot(transposed(weight), change, (0, 0), precision="highest")


_weighted = jax.custom_jvp(matmul)
_weighted.defjvps(lambda change, _, weight, inputs: matmul(change, inputs), _through_inputs)


def dense_layers(
    widths: Sequence[int], generator: np.random.Generator, gain: float = 1.0, stack: int = 0
) -> tuple[Layer, ...]:
    """Weights uniform within `gain / sqrt(inputs)`; `stack` adds a leading axis of copies."""

    def draw(inputs: int, *shape: int) -> np.ndarray:
        shape = (stack, *shape) if stack else shape
        values = generator.uniform(-1, 1, shape) * gain / np.sqrt(inputs)
        return values.astype(jax.dtypes.canonicalize_dtype(float))

    return tuple(Layer(draw(a, b, a), draw(a, b)) for a, b in itertools.pairwise(widths))


def orthogonal(layer: Layer, gain: float = 1.0) -> Layer:
    """The nearest layer that favours no direction. Its rows are of length `gain`, on average."""
    left, _, right = np.linalg.svd(layer.weight, full_matrices=False)
    outputs, inputs = layer.weight.shape
    return layer._replace(weight=left @ right * (gain * max(outputs / inputs, 1) ** 0.5))


def forward(layers: Sequence[Layer], inputs: Array, activation: Callable[[Array], Array]) -> Array:
    for layer in layers[:-1]:
        inputs = activation(layer(inputs))
    return layers[-1](inputs)
