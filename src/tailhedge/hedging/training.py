"""The training loop: compiled runs of gradient steps, fed with blocks of marked paths."""

import dataclasses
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
from tailhedge.hedging.objective import Lesson, Objective, Weights
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.recipe import EFFORTS, Training
from tailhedge.hedging.scoring import why_not_finite
from tailhedge.risk import RiskMeasure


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

    like: Weights
    """The initial weights, which also give the shapes of the flat ones."""
    objective: Objective
    batch: int
    iterations: float
    learning_rate: float
    decay: bool
    clip_norm: float
    custom: Any

    @classmethod
    def of(cls, policy: Policy, risk: RiskMeasure, recipe: Training) -> Self:
        """`recipe` is resolved."""
        assert recipe.batch and recipe.learning_rate and recipe.tail_guard is not None
        threshold = np.zeros(()) if recipe.threshold == "learned" else None
        return cls(
            like=Weights(eqx.filter(policy, policy.trainable()), threshold),
            objective=Objective.of(risk, recipe.tail_guard, recipe.batch),
            batch=recipe.batch,
            iterations=float(recipe.total_iterations()),
            learning_rate=recipe.learning_rate,
            decay=bool(recipe.decay),
            clip_norm=recipe.clip_norm,
            custom=recipe.optimiser,
        )

    @property
    def learns(self) -> bool:
        return bool(self.iterations and jax.tree.leaves(self.like.policy))

    def start(self) -> tuple[Any, Any]:
        """The flat weights and the optimiser's state."""
        flat = self.like.flat()
        # Adam starts from zeros, so there is nothing to compile.
        return flat, (_first_state if self.custom else _first_state.zeros)(self, flat)

    def adam(self) -> optax.GradientTransformation:
        def rate(count: Array) -> Any:
            done = (count + 0.5) / self.iterations
            return self.learning_rate * (jnp.minimum(done / 0.05, 1 - done) if self.decay else 1)

        return optax.adam(rate, b2=0.99 if self.decay else 0.999)

    def update(self, flat: Array, gradient: Array, state: Any) -> tuple[Array, Any]:
        gradient = optax.clip_by_global_norm(self.clip_norm).update(gradient, None)[0]
        if not self.custom:
            change, state = self.adam().update(gradient, state)
            return flat + change, state
        # A user's optimiser may treat matrices as such, so it gets them whole.
        change, state = self.custom.update(
            self.like.filled(gradient), state, self.like.filled(flat)
        )
        return flat + change.flat(jnp), state

    def compile(self, blank: Lesson) -> None:
        jax.block_until_ready(_advance(self, *self.start(), blank, np.int32(0)))


def untrained_part(policy: Policy) -> Policy:
    return eqx.filter(policy, policy.trainable(), inverse=True)


def train(
    policy: Policy,
    risk: RiskMeasure,
    recipe: Training,
    lessons: Iterable[Lesson],
    validate: Callable[[Policy], float],
    progress: Callable[[float], None],
) -> tuple[Policy, History]:
    """Train, and keep what validates best."""
    trainer = Trainer.of(policy, risk, recipe)
    fixed = untrained_part(policy)
    total, points = recipe.total_iterations(), EFFORTS[recipe.effort].checkpoints
    (flat, state), done, since, sums = trainer.start(), 0, 0, np.zeros(4)
    reached: list[tuple[int, list[float], Policy, Future[float]]] = []
    with Workers(1) as background:
        for current in lessons:
            count = min(current.marks.paths // trainer.batch, total - done)
            flat, state, metrics = _advance(trainer, flat, state, current, np.int32(count))
            sums += np.asarray(metrics)
            done, since = done + count, since + count
            if not (np.isfinite(sums).all() and np.isfinite(flat).all()):
                raise TrainingError(_divergence(policy, current.marks, done - count, done))
            if done * points >= (len(reached) + 1) * total:
                policy = eqx.combine(trainer.like.filled(np.asarray(flat)).policy, fixed)
                means = (sums / since).tolist()
                reached.append((done, means, policy, background.submit(validate, policy)))
                since, sums = 0, np.zeros(4)
            progress(done / total)
            if done == total:
                break
        fallbacks = [("fallback", safer, validate(safer)) for safer in policy.fallbacks()]
    candidates = [("last", policy, reached[-1][3].result()), *fallbacks]
    if recipe.stored:
        # Stored paths can be overfitted, so an earlier checkpoint may be the best.
        candidates += [("best", then, score.result()) for _, _, then, score in reached[:-1]]
    kept, policy, _ = min(candidates, key=lambda candidate: candidate[2])
    curve = (
        Checkpoint(at, means[0], score.result(), *means[1:]) for at, means, _, score in reached
    )
    return policy, History(tuple(curve), kept)


@compiled
def _first_state(trainer: Trainer, flat: Array) -> Any:
    if trainer.custom:
        return trainer.custom.init(trainer.like.filled(flat))
    return trainer.adam().init(flat)


@compiled
def _advance(
    trainer: Trainer, flat: Any, state: Any, lesson: Lesson, count: Any
) -> tuple[Array, Any, Array]:
    """One gradient step on each of the first `count` batches, and the sums of their metrics."""

    def update(index: Array, carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        flat, state, sums = carry
        value, active, gradient = trainer.objective.gradient(
            flat, trainer.like, lesson, index * trainer.batch, trainer.batch
        )
        norm = optax.tree.norm(gradient)
        metrics = jnp.stack([value, active, norm, norm > trainer.clip_norm])
        return *trainer.update(flat, gradient, state), sums + metrics

    return jax.lax.fori_loop(0, count, update, (flat, state, jnp.zeros(4)))


def _divergence(policy: Policy, marks: Marks, first: int, last: int) -> str:
    return (
        f"training stopped, as the loss or its gradient turned NaN or infinite in iterations "
        f"{first + 1} to {last}: {why_not_finite(policy, marks)}. Nothing was scored or saved. "
        "If the policy is sound, lower training.learning_rate."
    )
