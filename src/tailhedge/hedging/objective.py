"""The training objective and its gradient on one batch."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, Selection
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.rollout import rollout
from tailhedge.risk import RiskMeasure, tail_count, tail_mean

FAR_TAIL = 0.001
"""The guarded share of a batch: less for a level above 95%, and never under one path."""


class Weights(NamedTuple):
    """All that is trained."""

    policy: Any
    threshold: Any
    """The Rockafellar-Uryasev threshold in the policy's loss unit, if it is learned."""

    def flat(self, xp: Any = np) -> Any:
        """As one vector, on which an optimiser's step compiles to a few kernels, not dozens."""
        return xp.concatenate([xp.ravel(leaf) for leaf in jax.tree.leaves(self)])

    def filled(self, flat: Any) -> "Weights":
        """The inverse of `flat`: weights shaped like these."""
        leaves, structure = jax.tree.flatten(self)
        ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
        pieces = (
            flat[end - x.size : end].reshape(x.shape) for x, end in zip(leaves, ends, strict=True)
        )
        return jax.tree.unflatten(structure, pieces)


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
        first = index * share

        def losses(weights: Weights, pick: Callable[[Array], Array]) -> Array:
            policy = eqx.combine(weights.policy, lesson.fixed)
            return -rollout(policy, lesson.frictions, Selection(lesson.marks, pick))[0].pnl

        def batch(values: Array) -> Array:
            return jax.lax.dynamic_slice_in_dim(values, first, share, values.ndim - 1)

        def tail(values: Array) -> Array:
            return jnp.take(values, worst, axis=-1, mode="clip")

        pick, sound = batch, jnp.asarray(True)
        if like.threshold is None and self.tail < share:
            # Only the tail has a gradient: find it, then differentiate through it alone.
            every = losses(like.filled(flat), batch)
            worst = first + jax.lax.top_k(every, self.tail)[1]
            pick, sound = tail, jnp.isfinite(every.sum())

        def objective(flat: Array) -> tuple[Array, Array]:
            weights = like.filled(flat)
            threshold = None if weights.threshold is None else unit * weights.threshold
            found = losses(weights, pick)
            found = jax.lax.all_gather(found, axis, tiled=True) if axis else found
            value, active = self.value(found, size, threshold)
            return value / unit**self.risk.degree, active

        (value, active), gradient = jax.value_and_grad(objective, has_aux=True)(flat)
        value = jnp.where(sound, unit**self.risk.degree * value, jnp.nan)
        if axis:
            value, gradient = jax.lax.pmean((value, gradient), axis)
        return value, active, gradient
