"""The training objective and its gradient on one batch."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.flat import flatten, unflatten
from tailhedge.hedging.adjoint import Tape
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, Selection
from tailhedge.hedging.policies import Policy
from tailhedge.risk import RiskMeasure, tail_count, tail_mean

FAR_TAIL = 0.001
"""The guarded share of a batch: less for a level above 95%, and never under one path."""


class Weights(NamedTuple):
    """All that is trained."""

    policy: Any
    threshold: Any
    """The Rockafellar-Uryasev threshold in the policy's loss unit, if it is learned."""


class Lesson(NamedTuple):
    """Marked paths to train on, a whole number of batches, and the setting that goes with them."""

    marks: Marks
    fixed: Policy
    """The policy without its trained leaves."""
    frictions: Frictions


class Objective(eqx.Module):
    """The risk measure, mixed with a far tail.

    CVaR is linear deep in loss, so a hedge trained on it alone gambles once it is there.
    """

    risk: RiskMeasure
    guard: float
    tail: int
    """How many of a batch's worst paths the objective depends on."""
    far_tail: float

    @classmethod
    def of(cls, risk: RiskMeasure, guard: float, batch: int) -> Self:
        far_tail = max(batch * min(FAR_TAIL, risk.thinnest_share / 50), 1.0)
        return cls(risk, guard, tail_count(batch, risk.tail_share), far_tail)

    def value(self, losses: Array, size: int, threshold: Any) -> tuple[Array, Array]:
        """The objective, and the paths active in it, from a batch of `size`, any part of it that
        holds its tail, or that tail alone, sorted."""
        worst = losses if len(losses) == self.tail < size else jax.lax.top_k(losses, self.tail)[0]
        if threshold is None:
            risk, active = self.risk.of_worst(worst, size), jnp.asarray(self.tail)
        else:
            excess = jax.nn.relu(losses - threshold)
            risk, active = threshold + excess.mean() / self.risk.tail_share, (excess > 0).sum()
        return (1 - self.guard) * risk + self.guard * tail_mean(worst, self.far_tail), active

    def gradient(
        self,
        flat: Array,
        like: Weights,
        lesson: Lesson,
        index: Any,
        size: int,
        axis: str | None = None,
    ) -> tuple[Array, Array, Array]:
        """On one of a lesson's batches of `size`: the objective in money, the paths active in it,
        and its gradient in the policy's loss unit.

        Along an `axis` of devices each holds a share of the batch, and the tail is of the whole.
        """
        unit, share = lesson.fixed.loss_unit, size // (jax.lax.axis_size(axis) if axis else 1)
        weights = unflatten(flat, like)
        policy = eqx.combine(weights.policy, lesson.fixed)
        tape = Tape.record(policy, lesson.frictions, Selection(lesson.marks, index * share, share))
        losses = -tape.pnl()
        sound = jnp.isfinite(losses.sum())
        if like.threshold is None and self.tail < share:
            # Only the tail has a gradient, so only it is differentiated.
            losses, worst = jax.lax.top_k(losses, self.tail)
            tape = tape.only(worst)

        def objective(losses: Array, threshold: Any) -> tuple[Array, Array]:
            losses = jax.lax.all_gather(losses, axis, tiled=True) if axis else losses
            threshold = None if threshold is None else unit * threshold
            value, active = self.value(losses, size, threshold)
            return value / unit**self.risk.degree, active

        differentiated = jax.value_and_grad(objective, (0, 1), has_aux=True)
        (value, active), (by_loss, by_threshold) = differentiated(losses, weights.threshold)
        by_weight = tape.gradient(-by_loss, weights.policy, lesson.fixed)
        gradient = flatten(Weights(by_weight, by_threshold), jnp)
        value = jnp.where(sound, unit**self.risk.degree * value, jnp.nan)
        if axis:
            value, gradient = jax.lax.pmean((value, gradient), axis)
        return value, active, gradient
