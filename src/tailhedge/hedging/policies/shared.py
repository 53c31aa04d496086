"""The default learned hedge: one network for all dates that corrects the tuned rule."""

from typing import Annotated, Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.compute.arrays import namespace, rsqrt, squareplus
from tailhedge.compute.layers import Layer, dense_layers, forward, orthogonal
from tailhedge.contracts import Call, Put
from tailhedge.errors import SpecError
from tailhedge.hedging.features import Features, observe
from tailhedge.hedging.marks import View
from tailhedge.hedging.policies.base import Order, Policy, Start, position_unit, usual_range
from tailhedge.hedging.policies.baselines import Rule
from tailhedge.hedging.problem import Problem
from tailhedge.risk import value_at_risk
from tailhedge.spec.fields import NonNegative, Positive, Widths
from tailhedge.spec.part import runtime

# In full hedges: what an output of 1 moves the centre by, and the band's natural size.
_CENTRE_STEP = 0.1
_BAND_STEP = 0.02
_WIDEST_START = 0.2
_FIRST_BOUND = 0.5
_PUSH = 0.3
# The P&L input: its zero as a share of the rule's VaR, which training lowers, and its unit in
# standard deviations of the rule's loss.
_PNL_CENTRE = 0.9
_PNL_SCALE = 0.7


class Scales(NamedTuple):
    """Measured on training paths, so that spot 1 and spot 5,000 train alike."""

    input_centre: Any
    input_scale: Any
    position: Any
    scenario: Any
    loss: Any
    trust: Any
    """The share of the network's correction that is applied: 0 leaves the rule."""
    narrowing: Any


class Shared(Policy):
    """Moves the centre of the rule's band by a bounded amount, and widens or narrows it."""

    tag: ClassVar[str] = "shared"
    sharpness: ClassVar[float] = 2.5
    """The first layer's initial gain. Units that bend within the inputs' range learn sooner."""

    hidden: Widths = (16, 16)
    features: Features | None = None
    """Default: those that the problem needs."""
    max_correction: Positive | None = None
    """How far the centre may be from the rule's, as a share of a full hedge. Default: 0.5, and
    more if the trained correction sits on that."""
    max_widening: Annotated[float, Field(gt=0, le=10)] = 4.0
    """The log of the most by which the rule's band may be widened or narrowed."""
    full_hedge: tuple[NonNegative, ...] | None = None
    """The size of a full hedge in each instrument. Default: measured on training paths."""
    rule: Rule = runtime()
    scales: Scales = runtime()
    layers: tuple[Layer, ...] = runtime(())

    @property
    def bound(self) -> float:
        return _FIRST_BOUND if self.max_correction is None else self.max_correction

    def resolved(self, problem: Problem) -> Self:
        if self.full_hedge is not None and len(self.full_hedge) != len(problem.hedges):
            raise SpecError("policy.full_hedge", "give one number for each hedge instrument")
        return self.replace(features=self.features or self.default_features(problem))

    def default_features(self, problem: Problem) -> list[str]:
        wanted = {
            **dict.fromkeys(("delta", "gamma_shape", "vanna_shape", "root_time_left", "pnl"), True),
            "state": True,
            "vega_hedge": not all(hedge.linear for hedge in problem.hedges),
            "volatility": not problem.market.lognormal,
            "log_moneyness": len(problem.book) != 1 or not isinstance(problem.book[0], Call | Put),
            # With one instrument and linear costs, the best band is the same wherever one is.
            "position": len(problem.hedges) > 1 or Rule.plain(problem).speed is not None,
        }
        return [name for name in wanted if wanted[name]]

    def build(self, start: Start) -> Self:
        scales = self._measure(start)
        outputs, inputs = len(scales.position), len(scales.input_centre) + len(scales.scenario)
        widths = self._head_inputs(inputs), *self.hidden, 2 * outputs
        *hidden, last = dense_layers(widths, start.generator, gain=3**0.5)
        hidden = [orthogonal(layer, 1 if n else self.sharpness) for n, layer in enumerate(hidden)]
        hidden[0] = start.arranged(hidden[0], self.features or ())
        # A zero last layer starts at the rule. But a position that never leaves its band has no
        # gradient, so a very wide band starts narrower.
        band = np.asarray(start.rule.band) / np.maximum(scales.position[:, 0], 1e-30)
        narrowing = np.log((np.minimum(band, _WIDEST_START) + _BAND_STEP) / (band + _BAND_STEP))
        layers = (*hidden, Layer(np.zeros_like(last.weight), np.zeros_like(last.bias)))
        scales = scales._replace(narrowing=narrowing[:, None].astype(last.bias.dtype))
        return self.replace(rule=start.rule, scales=scales, layers=layers)

    def _head_inputs(self, inputs: int) -> int:
        return inputs

    def _measure(self, start: Start) -> Scales:
        views, names = start.views(), self.features or ()
        low, high = usual_range(np.stack([observe(view, names) for view in views]))
        centre, scale = (low + high) / 2, (high - low) / 2
        spread = float(start.losses.std(dtype=np.float64)) or 1.0
        rows = np.repeat(names, [len(observe(views[0], [name])) for name in names])
        unit = np.asarray(self.full_hedge or position_unit(start.sample))
        # What matters about P&L is how far it is from where the tail begins.
        threshold = value_at_risk(start.losses, max(1 - start.problem.risk.tail_share, 0.5))
        centre[rows == "pnl"], scale[rows == "pnl"] = -_PNL_CENTRE * threshold, _PNL_SCALE * spread
        scale[rows == "position"] = np.resize(unit / 2, (rows == "position").sum())
        constant = scale <= 1e-6 * np.abs(centre) + 1e-20
        scale[constant] = np.maximum(np.abs(centre[constant]), 1.0)
        columns = (np.reshape(values, (-1, 1)) for values in (centre, scale, unit, start.scenario))
        return Scales(*(np.asarray(x, start.sample.spot.dtype) for x in (*columns, spread, 1, 0)))

    def _inputs(self, view: View) -> Array:
        xp = namespace(view.spot)
        inputs = observe(view, self.features or ())
        inputs = (inputs - self.scales.input_centre) / self.scales.input_scale
        scenario = self.scales.scenario * xp.ones_like(view.spot)
        return xp.concatenate([inputs * rsqrt(1 + inputs**2 / 4), scenario])

    def _outputs(self, view: View, inputs: Array) -> tuple[Array, Array]:
        """The correction as a share of its bound, and the log of the band's widening."""
        xp = namespace(inputs)
        shift, widening = xp.split(forward(self.layers, inputs, _smooth_relu), 2)
        widening = self.max_widening * xp.tanh(widening / self.max_widening)
        trust = self.scales.trust * (view.share_left > 0)
        correction = xp.tanh(shift * _CENTRE_STEP / self.bound)
        return trust * correction, trust * (widening + self.scales.narrowing)

    def _band(self, view: View, inputs: Array) -> tuple[Array, Array]:
        xp = namespace(inputs)
        correction, widening = self._outputs(view, inputs)
        unit, band = self.scales.position, self.rule.half_width(view)
        # The absolute value lets the band close fully and still keep a gradient.
        width = band * xp.exp(widening) + unit * _BAND_STEP * (xp.exp(widening) - 1)
        width = abs(width) if xp is np else _magnitude(width)
        return self.rule.centre(view, width, unit * self.bound * correction), width

    def _order(self, view: View, inputs: Array) -> Order:
        return self.rule.execute(view.position, *self._band(view, inputs))

    def band(self, view: View) -> tuple[Array, Array]:
        """The centre and half-width of the positions from which it does not trade."""
        return self._band(view, self._inputs(view))

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        return self._order(view, self._inputs(view)), memory

    def act(self, view: View, memory: Any) -> tuple[Array, Any]:
        order, memory = self.order(view, memory)
        return order.outcome(view.position, order.position), memory

    def decide(self, view: View) -> Array:
        return Shared.act(self, view, self.first_memory(view))[0]

    def trainable(self) -> Any:
        nothing = jax.tree.map(lambda _: False, self)
        return eqx.tree_at(lambda p: p.layers, nothing, jax.tree.map(lambda _: True, self.layers))

    def trusted(self, share: float) -> Self:
        """With this share of the network's correction applied."""
        trust = np.full_like(self.scales.trust, share)
        return self.replace(scales=self.scales._replace(trust=trust))

    def fallbacks(self) -> tuple[Self, ...]:
        return (self.trusted(0.0),)

    @property
    def loss_unit(self) -> Any:
        return self.scales.loss

    def activity(self, view: View) -> dict[str, Array]:
        return {"at_bound": abs(self._outputs(view, self._inputs(view))[0]) > 0.95}


@jax.custom_vjp
def _magnitude(width: Array) -> Array:
    return abs(width)


def _lean_positive(width: Array, slope: Array) -> tuple[Array]:
    """A negative width can grow no larger than `_BAND_STEP`, so training is pushed out of it."""
    return (jax.numpy.where(width < 0, -slope - _PUSH * abs(slope), slope),)


_magnitude.defvjp(lambda width: (abs(width), width), _lean_positive)


def _smooth_relu(x: Array) -> Array:
    return squareplus(x, 0.25)
