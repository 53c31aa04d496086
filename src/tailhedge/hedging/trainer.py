"""Compiled runs of gradient steps, with each batch split across the machine's devices."""

import contextlib
import threading
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from tailhedge.compute.devices import device_mesh
from tailhedge.compute.flat import flatten, unflatten
from tailhedge.compute.jit import compiled, lean
from tailhedge.hedging.objective import Lesson, Objective, Weights
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.recipe import Training
from tailhedge.risk import RiskMeasure

_ALL_DEVICES = threading.Lock()
"""Two programs that each wait for every device would wait for each other."""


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
    mesh: Mesh | None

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
            mesh=device_mesh(recipe.batch),
        )

    @property
    def learns(self) -> bool:
        return bool(self.iterations and jax.tree.leaves(self.like.policy))

    def start(self) -> tuple[Any, Any]:
        """The flat weights and the optimiser's state."""
        flat = flatten(self.like)
        # Adam starts from zeros, so there is nothing to compile.
        return flat, (_first_state if self.custom else _first_state.zeros)(self, flat)

    def adam(self) -> optax.GradientTransformation:
        def rate(count: Array) -> Any:
            done = (count + 0.5) / self.iterations
            return self.learning_rate * (jnp.minimum(done / 0.05, 1 - done) if self.decay else 1)

        if not self.decay:
            return optax.adam(rate)
        # A short training cannot wait for momentum to turn.
        momentum: Any = jnp.clip(1 - 20 / self.iterations, 0.5, 0.9)
        return optax.adam(rate, b1=momentum, b2=0.99)

    def update(self, flat: Array, gradient: Array, state: Any) -> tuple[Array, Any]:
        gradient = optax.clip_by_global_norm(self.clip_norm).update(gradient, None)[0]
        if not self.custom:
            change, state = self.adam().update(gradient, state)
            return flat + change, state
        # A user's optimiser may treat matrices as such, so it gets them whole.
        change, state = self.custom.update(
            unflatten(gradient, self.like), state, unflatten(flat, self.like)
        )
        return flat + flatten(change, jnp), state

    def advance(self, flat: Any, state: Any, lesson: Lesson, count: int) -> tuple[Any, Any, Any]:
        """One gradient step on each of the first `count` batches, and the sums of their metrics."""
        with contextlib.nullcontext() if self.mesh is None else _ALL_DEVICES:
            return jax.device_get(_advance(self, flat, state, lesson, np.int32(count)))

    def compile(self, blank: Lesson) -> None:
        self.advance(*self.start(), blank, 0)


@compiled
def _first_state(trainer: Trainer, flat: Array) -> Any:
    if trainer.custom:
        return trainer.custom.init(unflatten(flat, trainer.like))
    return trainer.adam().init(flat)


@lean
def _advance(trainer: Trainer, flat: Any, state: Any, lesson: Lesson, count: Any) -> Any:
    if trainer.mesh is None:
        return _steps(trainer, flat, state, lesson, count, None)
    (axis,) = trainer.mesh.axis_names

    def on_one_device(flat: Any, state: Any, share: Any) -> Any:
        marks = share.map_paths(lambda x: jax.lax.collapse(x, x.ndim - 2))
        return _steps(trainer, flat, state, lesson._replace(marks=marks), count, axis)

    # Every device takes its share of every batch, so batches hold the paths that they do on one.
    rows = lesson.marks.paths // trainer.batch
    batches = lesson.marks.map_paths(lambda x: x.reshape(*x.shape[:-1], rows, trainer.batch))
    whole = PartitionSpec()
    shares = jax.tree.map(
        lambda x: PartitionSpec(*[None] * (x.ndim - 1), axis) if x.ndim > 1 else whole, batches
    )
    return jax.shard_map(
        on_one_device,
        mesh=trainer.mesh,
        in_specs=(whole, whole, shares),
        out_specs=whole,
        check_vma=False,
    )(flat, state, batches)


def _steps(
    trainer: Trainer, flat: Any, state: Any, lesson: Lesson, count: Any, axis: str | None
) -> tuple[Array, Any, Array]:
    def update(index: Array, carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        flat, state, sums = carry
        value, active, gradient = trainer.objective.gradient(
            flat, trainer.like, lesson, index, trainer.batch, axis
        )
        norm = optax.tree.norm(gradient)
        metrics = jnp.stack([value, active, norm, norm > trainer.clip_norm])
        return *trainer.update(flat, gradient, state), sums + metrics

    return jax.lax.fori_loop(0, count, update, (flat, state, jnp.zeros(4)))
