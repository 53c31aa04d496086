"""Array functions that run in NumPy or in JAX, as their arguments are.

The one step is written with these. Training traces it; a desk calls it on NumPy float64, which
has nothing to compile.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_erf = np.vectorize(math.erf, otypes=[float])  # SciPy's takes longer to import than a desk has


def namespace(*values: Any) -> Any:
    """JAX if any value is its own, else NumPy, which needs no compiling."""
    return jnp if any(isinstance(x, jax.Array) for x in jax.tree.leaves(values)) else np


def stop_gradient(x: Any) -> Any:
    return jax.lax.stop_gradient(x) if isinstance(x, jax.Array) else x


def erf(x: Any) -> Any:
    return _traced_erf(x) if isinstance(x, jax.Array) else _erf(x)


def _with_slope(function: Callable[[jax.Array], jax.Array], scale: float) -> jax.custom_jvp:
    """The function with `scale` exp(-x²) as its derivative.

    JAX's own splits x into high and low bits. Inside a scan, XLA may round x differently for the
    two halves, which then do not add up, and a greek is wrong on a few paths.
    """
    wrapped = jax.custom_jvp(function)
    wrapped.defjvps(lambda move, _, x: move * scale * jnp.exp(-x * x))
    return wrapped


_traced_erf = _with_slope(jax.lax.erf, 2 / math.sqrt(math.pi))
erfc = _with_slope(jax.lax.erfc, -2 / math.sqrt(math.pi))


def rsqrt(x: Any) -> Any:
    return jax.lax.rsqrt(x) if isinstance(x, jax.Array) else x**-0.5


def squareplus(x: Any, softness: float) -> Any:
    return (x + namespace(x).sqrt(x * x + softness)) / 2


def matmul(left: Any, right: Any) -> Any:
    if namespace(left, right) is np:
        return left @ right
    # Full precision, or recent GPUs would round to TF32 and disagree with the CPU.
    return jnp.matmul(left, right, precision="highest")
