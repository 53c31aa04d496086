"""The classic deep-hedging network."""

import dataclasses
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.layers import Layer, dense_layers, forward
from tailhedge.hedging.features import Features, observe
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Policy, Start, position_unit
from tailhedge.spec.fields import Positive, Widths
from tailhedge.spec.part import runtime

_FULL_HEDGES = 1.5


class PerStep(Policy):
    """One ReLU network per date, on unscaled features, whose output is the position."""

    tag: ClassVar[str] = "per_step"
    decays: ClassVar[bool] = False

    hidden: Widths = (32, 32)
    features: Features = ("log_moneyness", "time_left", "volatility", "last_return", "position")
    max_position: Positive | None = None
    """The output is this times a tanh. Default: 1.5 full hedges in each instrument."""
    layers: tuple[Layer, ...] = runtime(())
    unit: Any = runtime()
    """With no `max_position`, a column of full hedges, in which positions are also seen."""

    def build(self, start: Start) -> Self:
        views = start.views()
        widths = len(observe(views[0], self.features)), *self.hidden, len(start.problem.hedges)
        unit = position_unit(start.sample)[:, None].astype(start.sample.spot.dtype)
        first, *rest = dense_layers(widths, start.generator, stack=len(views))
        *hidden, last = start.arranged(first, self.features), *rest
        rank = np.argsort(start.problem.hedge_order)
        layers = *hidden, Layer(last.weight[:, rank], last.bias[:, rank])
        return self.replace(layers=layers, unit=None if self.max_position else unit)

    def trainable(self) -> Any:
        trained = super().trainable()
        return trained if self.unit is None else eqx.tree_at(lambda p: p.unit, trained, False)

    def _output(self, view: View) -> Array:
        if self.unit is not None:
            held = view.position / jnp.where(self.unit > 0, self.unit, 1)
            view = dataclasses.replace(view, position=held)
        today = jax.tree.map(lambda stacked: jnp.asarray(stacked)[view.step], self.layers)
        return jnp.tanh(forward(today, observe(view, self.features), jax.nn.relu))

    def decide(self, view: View) -> Array:
        bound = _FULL_HEDGES * self.unit if self.max_position is None else self.max_position
        return bound * self._output(view)

    def activity(self, view: View) -> dict[str, Array]:
        return {"at_bound": jnp.abs(self._output(view)) > 0.95}
