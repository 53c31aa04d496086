"""The training loop: compiled runs of gradient steps, fed with blocks of marked paths."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tailhedge.compute.devices import Workers
from tailhedge.compute.jit import compiled
from tailhedge.errors import TrainingError
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.objective import Objective, Weights
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.problem import Frictions, Problem
from tailhedge.hedging.recipe import EFFORTS, Training
from tailhedge.hedging.scoring import why_not_finite
from tailhedge.risk import tail_count


class Checkpoint(NamedTuple):
    """One point of the learning curves. Training figures are means since the last point."""

    iteration: int
    objective: float
    """What was minimised, guard and threshold included, on training batches."""
    validation: float
    """The plain, empirical risk measure on validation paths."""
    tail_paths: float
    """Paths in a batch that gave a gradient."""
    gradient_norm: float
    clipped: float
    """The share of steps whose gradient was clipped."""


@dataclasses.dataclass(frozen=True)
class History:
    checkpoints: tuple[Checkpoint, ...] = ()
    kept: str = "untrained"
    """`last`, an earlier `best` checkpoint, or the policy's `fallback`, by validation risk."""


class Trainer(eqx.Module):
    """All that stays the same from one gradient step to the next."""

    fixed: Policy
    frictions: Frictions
    objective: Objective
    batch: int
    iterations: float
    learning_rate: float
    decay: bool
    clip_norm: float
    custom: Any

    @classmethod
    def of(cls, policy: Policy, problem: Problem, recipe: Training) -> tuple[Self, Weights]:
        """`recipe` is resolved."""
        assert recipe.batch and recipe.learning_rate and recipe.tail_guard is not None
        trained, fixed = eqx.partition(policy, policy.trainable())
        tail = tail_count(recipe.batch, problem.risk.tail_share)
        trainer = cls(
            fixed=fixed,
            frictions=problem.frictions,
            objective=Objective(problem.risk, recipe.tail_guard, tail),
            batch=recipe.batch,
            iterations=float(recipe.total_iterations()),
            learning_rate=recipe.learning_rate,
            decay=bool(recipe.decay),
            clip_norm=recipe.clip_norm,
            custom=recipe.optimiser,
        )
        return trainer, Weights(trained, np.zeros(()) if recipe.threshold == "learned" else None)

    def optimiser(self) -> optax.GradientTransformation:
        def rate(count: Array) -> Any:
            done = (count + 0.5) / self.iterations
            return self.learning_rate * (jnp.minimum(done / 0.05, 1 - done) if self.decay else 1)

        steps = self.custom or optax.adam(rate, b2=0.99 if self.decay else 0.999)
        return optax.chain(optax.clip_by_global_norm(self.clip_norm), steps)

    def compile(self, weights: Weights, blank: Marks) -> None:
        jax.block_until_ready(_advance(self, weights, _start(self, weights), blank, np.int32(0)))


def train(
    policy: Policy,
    problem: Problem,
    recipe: Training,
    blocks: Iterable[Marks],
    validate: Callable[[Policy], float],
    progress: Callable[[float], None],
) -> tuple[Policy, History]:
    """Train on `blocks`, each a whole number of batches, and keep what validates best."""
    trainer, weights = Trainer.of(policy, problem, recipe)
    total, points = recipe.total_iterations(), EFFORTS[recipe.effort].checkpoints
    state, done, since, sums = _start(trainer, weights), 0, 0, np.zeros(4)
    reached: list[tuple[int, list[float], Policy, Future[float]]] = []
    with Workers(1) as background:
        for marks in blocks:
            count = min(marks.paths // trainer.batch, total - done)
            weights, state, metrics = _advance(trainer, weights, state, marks, np.int32(count))
            sums += np.asarray(metrics)
            done, since = done + count, since + count
            if not np.isfinite(sums).all():
                raise TrainingError(_divergence(policy, marks, done - count, done))
            if done * points >= (len(reached) + 1) * total:
                policy = eqx.combine(weights.policy, trainer.fixed)
                means = (sums / since).tolist()
                reached.append((done, means, policy, background.submit(validate, policy)))
                since, sums = 0, np.zeros(4)
            progress(done / total)
            if done == total:
                break
        candidates = [("last", policy, reached[-1][3].result())]
        if recipe.stored:
            # Stored paths can be overfitted, so an earlier checkpoint may be the best.
            candidates += [("best", then, risk.result()) for _, _, then, risk in reached[:-1]]
        candidates += [("fallback", safer, validate(safer)) for safer in policy.fallbacks()]
    kept, policy, _ = min(candidates, key=lambda candidate: candidate[2])
    curve = (Checkpoint(at, means[0], risk.result(), *means[1:]) for at, means, _, risk in reached)
    return policy, History(tuple(curve), kept)


def block_paths(recipe: Training, usual: int) -> int:
    """The whole number of batches nearest below the usual size of a block, in paths."""
    assert recipe.batch
    return recipe.batch * max(1, math.floor(usual / recipe.batch))


@compiled
def _start(trainer: Trainer, weights: Weights) -> Any:
    return trainer.optimiser().init(weights)


@compiled
def _advance(
    trainer: Trainer, weights: Weights, state: Any, marks: Marks, count: Any
) -> tuple[Weights, Any, Array]:
    """One gradient step on each of the first `count` batches, and the sums of their metrics."""
    optimiser, size = trainer.optimiser(), trainer.batch

    def update(index: Array, carry: tuple[Weights, Any, Array]) -> tuple[Weights, Any, Array]:
        weights, state, sums = carry
        batch = marks.map_paths(lambda x: jax.lax.dynamic_slice_in_dim(x, index * size, size, -1))
        value, active, gradient = trainer.objective.gradient(
            weights, trainer.fixed, trainer.frictions, batch
        )
        norm = optax.tree.norm(gradient)
        updates, state = optimiser.update(gradient, state, weights)
        metrics = jnp.stack([value, active, norm, norm > trainer.clip_norm])
        return optax.apply_updates(weights, updates), state, sums + metrics

    return jax.lax.fori_loop(0, count, update, (weights, state, jnp.zeros(4)))


def _divergence(policy: Policy, marks: Marks, first: int, last: int) -> str:
    return (
        f"training stopped, as the loss or its gradient turned NaN or infinite in iterations "
        f"{first + 1} to {last}: {why_not_finite(policy, marks)}. Nothing was scored or saved. "
        "If the policy is sound, lower training.learning_rate."
    )
