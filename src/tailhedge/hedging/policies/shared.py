"""The default learned hedge: one network for all dates that corrects the tuned rule."""

from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.layers import Layer, dense_layers, forward
from tailhedge.hedging.features import Features, observe
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Policy, Start, into_band, position_unit, usual_range
from tailhedge.hedging.policies.baselines import Rule
from tailhedge.risk import value_at_risk
from tailhedge.spec.fields import Positive, Widths
from tailhedge.spec.part import runtime

# In full hedges: what an output of 1 moves the centre by, and the band's natural size.
_CENTRE_STEP = 0.1
_BAND_STEP = 0.02
_WIDEST_START = 0.2
_MAX_LOG_WIDENING = 4.0
_PNL = 0.7
_OFF = 0.9
_SM = 0.25


class Scales(NamedTuple):
    """Measured on training paths, so that spot 1 and spot 5,000 train alike."""

    input_centre: Any
    input_scale: Any
    position: Any
    loss: Any
    trust: Any
    """The share of the network's correction that is applied: 0 leaves the rule."""


class Shared(Policy):
    """Moves the centre of the rule's band by a bounded amount, and widens or narrows it."""

    tag: ClassVar[str] = "shared"

    hidden: Widths = (16, 16)
    features: Features = ("delta", "gamma_shape", "vanna_shape", "root_time_left", "pnl")
    max_correction: Positive = 0.5
    """How far the centre may be from the rule's, as a share of a full hedge."""
    rule: Rule = runtime()
    scales: Scales = runtime()
    layers: tuple[Layer, ...] = runtime(())

    def build(self, start: Start) -> Self:
        scales = self._measure(start)
        outputs = len(scales.position)
        widths = len(scales.input_centre), *self.hidden, 2 * outputs
        *hidden, last = dense_layers(widths, start.generator, gain=3**0.5)
        # A zero last layer starts at the rule. But a position that never leaves its band has no
        # gradient, so a very wide band starts narrower.
        band = np.asarray(start.rule.band) / np.maximum(scales.position[:, 0], 1e-30)
        narrowing = np.log((np.minimum(band, _WIDEST_START) + _BAND_STEP) / (band + _BAND_STEP))
        bias = np.concatenate([np.zeros(outputs), narrowing]).astype(last.bias.dtype)
        layers = (*hidden, Layer(np.zeros_like(last.weight), bias))
        return self.replace(rule=start.rule, scales=scales, layers=layers)

    def _measure(self, start: Start) -> Scales:
        views = start.views()
        low, high = usual_range(np.stack([observe(view, self.features) for view in views]))
        centre, scale = (low + high) / 2, (high - low) / 2
        spread = float(start.losses.std(dtype=np.float64)) or 1.0
        # What matters about P&L is how far it is from where the tail begins.
        is_pnl = np.concatenate([[f == "pnl"] * len(observe(views[0], [f])) for f in self.features])
        threshold = value_at_risk(start.losses, max(1 - start.problem.risk.tail_share, 0.5))
        centre[is_pnl], scale[is_pnl] = -_OFF * threshold, _PNL * spread
        constant = scale <= 1e-6 * np.abs(centre) + 1e-20
        scale[constant] = np.maximum(np.abs(centre[constant]), 1.0)
        arrays = centre[:, None], scale[:, None], position_unit(start.sample)[:, None], spread, 1
        return Scales(*(np.asarray(array, start.sample.spot.dtype) for array in arrays))

    def _outputs(self, view: View) -> tuple[Array, Array]:
        """The correction as a share of its bound, and the log of the band's widening."""
        inputs = (observe(view, self.features) - self.scales.input_centre) / self.scales.input_scale
        bounded = inputs * jax.lax.rsqrt(1 + inputs**2 / 4)
        shift, widening = jnp.split(forward(self.layers, bounded, _smooth_relu), 2)
        return (
            self.scales.trust * jnp.tanh(shift * _CENTRE_STEP / self.max_correction),
            self.scales.trust * _MAX_LOG_WIDENING * jnp.tanh(widening / _MAX_LOG_WIDENING),
        )

    def decide(self, view: View) -> Array:
        correction, widening = self._outputs(view)
        unit, band = self.scales.position, self.rule.half_width(view)
        centre = self.rule.centre(view) + unit * self.max_correction * correction
        # The absolute value lets the band close fully and still keep a gradient.
        half_width = jnp.abs(band + (band + unit * _BAND_STEP) * (jnp.exp(widening) - 1))
        return into_band(view.position, centre, half_width)

    def trainable(self) -> Any:
        nothing = jax.tree.map(lambda _: False, self)
        return eqx.tree_at(lambda p: p.layers, nothing, jax.tree.map(lambda _: True, self.layers))

    def fallbacks(self) -> tuple[Self, ...]:
        return (self.replace(scales=self.scales._replace(trust=np.zeros_like(self.scales.trust))),)

    @property
    def loss_unit(self) -> Any:
        return self.scales.loss

    def activity(self, view: View) -> dict[str, Array]:
        return {"at_bound": jnp.abs(self._outputs(view)[0]) > 0.95}


def _smooth_relu(x: Array) -> Array:
    return jax.nn.squareplus(x, _SM)
