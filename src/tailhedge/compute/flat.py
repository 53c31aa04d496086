"""Weights as one vector, on which an optimiser's step compiles to a few kernels, not dozens.

JAX's `ravel_pytree` would compile each time that it is called outside a program.
"""

from typing import Any

import jax
import numpy as np


def flatten(tree: Any, xp: Any = np) -> Any:
    return xp.concatenate([xp.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def unflatten[T](flat: Any, like: T) -> T:
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
    pieces = (
        flat[end - x.size : end].reshape(x.shape) for x, end in zip(leaves, ends, strict=True)
    )
    return jax.tree.unflatten(structure, pieces)
