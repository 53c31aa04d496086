"""The training objective and its gradient on one batch."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.problem import Frictions
from tailhedge.hedging.rollout import rollout
from tailhedge.risk import RiskMeasure, tail_mean

GUARD_DEPTH = 50
"""The guarded tail is this many times thinner than the measure's: 99.9% for a level of 95%."""


class Weights(NamedTuple):
    """All that is trained."""

    policy: Any
    threshold: Any
    """The Rockafellar-Uryasev threshold in the policy's loss unit, if it is learned."""


class Objective(eqx.Module):
    """The risk measure, mixed with a far tail.

    CVaR is linear deep in loss, so a hedge trained on it alone gambles once it is there.
    """

    risk: RiskMeasure
    guard: float
    tail: int
    """How many of a batch's worst paths the objective depends on."""

    def gradient(
        self, weights: Weights, fixed: Policy, frictions: Frictions, batch: Marks
    ) -> tuple[Array, Array, Weights]:
        """The objective in money, the paths in its tail, and its gradient in loss units."""
        size, unit = batch.paths, fixed.loss_unit

        def losses(weights: Weights, marks: Marks) -> Array:
            return -rollout(eqx.combine(weights.policy, fixed), frictions, marks)[0].pnl

        def objective(weights: Weights, marks: Marks) -> tuple[Array, Array]:
            loss = losses(weights, marks)
            worst = jax.lax.top_k(loss, self.tail)[0]
            if weights.threshold is None:
                risk, active = self.risk.of_worst(worst, size), jnp.asarray(self.tail)
            else:
                excess = jax.nn.relu(loss - unit * weights.threshold)
                risk = unit * weights.threshold + excess.mean() / self.risk.tail_share
                active = (excess > 0).sum()
            far = tail_mean(worst, jnp.maximum(size * self.risk.tail_share / GUARD_DEPTH, 1))
            return ((1 - self.guard) * risk + self.guard * far) / unit, active

        sound = jnp.asarray(True)
        if weights.threshold is None and self.tail < size:
            # Only the tail has a gradient: find it, then differentiate through it alone.
            every = losses(weights, batch)
            sound = jnp.isfinite(every).all()
            tail = jax.lax.top_k(every, self.tail)[1]
            batch = batch.map_paths(lambda x: jnp.take(x, tail, axis=-1, mode="clip"))
        (value, active), gradient = jax.value_and_grad(objective, has_aux=True)(weights, batch)
        return jnp.where(sound, unit * value, jnp.nan), active, gradient
