"""Independent random streams of one seed, so that test paths are never trained on."""

import enum
from typing import Any

import jax
import numpy as np


class Stream(enum.IntEnum):
    WEIGHTS = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    STUDY = 4
    """Paths for charts and diagnostics, which leave the test paths sealed."""
    SHUFFLE = 5
    VALUATION = 6
    """Paths on which a leg with no formula fits its marks."""
    PRICING = 7

    def key(self, seed: int, block: int = 0) -> jax.Array:
        """The JAX key of one block of this stream."""
        # Philox draws normals in half the time of JAX's default, and compiles faster.
        words: Any = np.random.SeedSequence([seed, self, block]).generate_state(2)
        return jax.random.wrap_key_data(words, impl="philox4x32")

    def generator(self, seed: int, *block: int) -> np.random.Generator:
        """A NumPy generator, for draws too few to be worth compiling."""
        return np.random.default_rng([seed, self, *block])
