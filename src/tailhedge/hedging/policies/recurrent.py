"""A learned hedge with a memory, for path state that nobody named."""

from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from tailhedge.compute.layers import Layer, dense_layers
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies.base import Order, Start
from tailhedge.hedging.policies.shared import Shared
from tailhedge.hedging.problem import Problem
from tailhedge.spec.part import runtime


class GRU(Shared):
    """The shared network, also fed by a gated recurrent unit that reads the path so far."""

    tag: ClassVar[str] = "gru"

    memory: Annotated[int, Field(gt=0, le=1024)] = 8
    """The size of the recurrent state."""
    cell: tuple[Layer, ...] = runtime(())
    """The gates, then the candidate state."""

    def default_features(self, problem: Problem) -> list[str]:
        return list(
            dict.fromkeys([*super().default_features(problem), "log_moneyness", "last_return"])
        )

    def build(self, start: Start) -> Self:
        built = super().build(start)
        inputs = built.layers[0].weight.shape[1]
        gates, candidate = (
            start.arranged(
                dense_layers((inputs, rows), start.generator, gain=3**0.5)[0], self.features or ()
            )
            for rows in (2 * self.memory, self.memory)
        )
        # The first gate starts mostly shut, so that early dates are still remembered.
        gates.bias[: self.memory] -= 2
        return built.replace(cell=(gates, candidate))

    def _head_inputs(self, inputs: int) -> int:
        return inputs + self.memory

    def first_memory(self, marks: Marks) -> Array:
        return jnp.zeros((self.memory, marks.paths))

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        inputs, (gates, candidate) = self._inputs(view), self.cell
        update, reset = jnp.split(jax.nn.sigmoid(gates(jnp.concatenate([inputs, memory]))), 2)
        memory += update * (jnp.tanh(candidate(jnp.concatenate([inputs, reset * memory]))) - memory)
        return self._order(view, jnp.concatenate([inputs, memory])), memory

    def trainable(self) -> Any:
        everything = jax.tree.map(lambda _: True, self.cell)
        return eqx.tree_at(lambda policy: policy.cell, super().trainable(), everything)

    def activity(self, view: View) -> dict[str, Array]:
        # Its correction depends on the memory, which a view does not hold.
        return {}
