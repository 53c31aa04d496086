"""Random draws for simulation, which is most of its cost."""

import math
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_SHIFT = 4.0


def _quantile_ratio(root: float) -> float:
    """The normal quantile of (1 + x) / 2, over x, where root² = _SHIFT - log(1 - x²)."""
    rest = math.exp(_SHIFT - root * root)
    x = math.sqrt(1 - rest)
    return -NormalDist().inv_cdf(rest / (2 + 2 * x)) / x


_SPAN = math.sqrt(_SHIFT), math.sqrt(_SHIFT + 31 * math.log(2))
_RATIO = np.polynomial.Chebyshev.interpolate(np.vectorize(_quantile_ratio), 14, _SPAN).convert(
    domain=_SPAN, kind=np.polynomial.Polynomial
)


def normal_of(bits: Array) -> Array:
    """The normal quantile of 32 random bits, to a millionth of its size, and out to 6.3."""
    tail = (jnp.minimum(bits, ~bits).astype(jnp.int32).astype(float) + 0.5) * 2.0**-31
    offset, scale = map(float, _RATIO.mapparms())
    place = offset + scale * jnp.sqrt(_SHIFT - jnp.log(tail * (2 - tail)))
    ratio = 0.0 * place
    for coefficient in _RATIO.coef[::-1].tolist():
        ratio = ratio * place + coefficient
    return jnp.where(bits >> 31, 1 - tail, tail - 1) * ratio


def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """The draws of `jax.random.normal`, with longer tails, in under half its time on a CPU."""
    bits = jax.random.bits(key, shape, jnp.uint32)
    # A loop keeps the compiler from fusing the generator, the quantile and their user into one
    # kernel, which is slower, and which it would repeat for each result.
    halves = bits.reshape(2 - bits.size % 2, -1)
    return jax.lax.map(normal_of, halves).reshape(shape)


def fine_uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Uniform draws that are never zero and resolve 2^-32 near it, for far tails."""
    return (jax.random.bits(key, shape, jnp.uint32).astype(float) + 0.5) * 2.0**-32
