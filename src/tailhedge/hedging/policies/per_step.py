"""The classic deep-hedging network."""

from typing import ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.layers import Layer, dense_layers, forward
from tailhedge.hedging.features import Features, observe
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Policy, Start
from tailhedge.spec.fields import Positive, Widths
from tailhedge.spec.part import runtime


class PerStep(Policy):
    """One ReLU network per date, on unscaled features, whose output is the position."""

    tag: ClassVar[str] = "per_step"
    decays: ClassVar[bool] = False

    hidden: Widths = (32, 32)
    features: Features = ("log_moneyness", "time_left", "volatility", "last_return", "position")
    max_position: Positive = 1.5
    """The output is this times a tanh."""
    layers: tuple[Layer, ...] = runtime(())

    def build(self, start: Start) -> Self:
        views = start.views()
        widths = len(observe(views[0], self.features)), *self.hidden, len(start.problem.hedges)
        return self.replace(layers=dense_layers(widths, start.generator, stack=len(views)))

    def _output(self, view: View) -> Array:
        today = jax.tree.map(lambda stacked: jnp.asarray(stacked)[view.step], self.layers)
        return jnp.tanh(forward(today, observe(view, self.features), jax.nn.relu))

    def decide(self, view: View) -> Array:
        return self.max_position * self._output(view)

    def activity(self, view: View) -> dict[str, Array]:
        return {"at_bound": jnp.abs(self._output(view)) > 0.95}
