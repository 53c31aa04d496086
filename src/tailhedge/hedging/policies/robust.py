"""A learned hedge that reads from the path so far how wrong its market model is."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies.base import Order, Start
from tailhedge.hedging.policies.shared import Shared
from tailhedge.spec.part import runtime

_PRIOR_STEPS = 4.0
"""The model's own volatility counts as this many returns."""
_RECENT = 0.2
"""The weight of the last return in the exponential average."""
_WIDE_PNL = 4.0
"""Losses in a harsher market are far outside the range of the usual P&L input."""


class Realised(NamedTuple):
    """Squared returns so far, each over what the model expected of it."""

    volatility: Array
    """The model's, on the previous date."""
    total: Array
    recent: Array


class Robust(Shared):
    """The shared network, also shown realised variance over the model's, in all and of late."""

    usual_return: Any = runtime()
    """The root mean square of a return over the model's volatility, in the stated market."""

    def build(self, start: Start) -> Self:
        sample = start.sample
        usual = np.sqrt(
            np.mean((sample.last_return[1:] / np.maximum(sample.volatility[:-1], 1e-9)) ** 2)
        )
        usual = np.asarray(usual if usual > 0 else 1, sample.spot.dtype)
        return super().build(start).replace(usual_return=usual)

    def _head_inputs(self, inputs: int) -> int:
        return inputs + 3

    def first_memory(self, marks: Marks) -> Realised:
        ones = jnp.ones(marks.paths)
        return Realised(ones, ones, ones)

    def order(self, view: View, memory: Realised) -> tuple[Order, Realised]:
        memory = jax.lax.stop_gradient(memory)
        surprise = (view.last_return / (memory.volatility * self.usual_return)) ** 2
        surprise = jnp.where(view.step > 0, surprise, 1)
        total = memory.total + (surprise - memory.total) / (view.step + _PRIOR_STEPS)
        recent = memory.recent + _RECENT * (surprise - memory.recent)
        pnl = view.pnl / (_WIDE_PNL * self.scales.loss)
        # Each is bounded, and the first two are zero where the model is right.
        bounded = [
            4 * (total - 1) / (total + 1),
            2 * (recent - 1) / (recent + 1),
            pnl * jax.lax.rsqrt(1 + pnl**2 / 4),
        ]
        inputs = jnp.concatenate([self._inputs(view), jnp.stack(bounded)])
        return self._order(view, inputs), Realised(view.volatility, total, recent)

    def activity(self, view: View) -> dict[str, Array]:
        # Its correction depends on the memory, which a view does not hold.
        return {}
