"""The training loop: runs of gradient steps on blocks of marked paths, validated as it goes."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from tailhedge.checkpoints import Slot
from tailhedge.compute.devices import Workers
from tailhedge.compute.flat import unflatten
from tailhedge.errors import TrainingError
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.objective import Lesson
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.recipe import Training
from tailhedge.hedging.scoring import why_not_finite
from tailhedge.hedging.trainer import Trainer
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
    optimiser: str = "adam"


class _Course(NamedTuple):
    """How far training has got: all that it needs to go on."""

    flat: Any
    optimiser: Any
    lessons: Any
    iterations: Any
    sums: Any
    """Of the metrics since the last point of the curves."""
    points: Any
    """A row for each point so far: its iteration, then the means of the metrics."""
    weights: Any
    """A row of flat weights for each point."""

    def with_point(self) -> _Course:
        since = self.iterations - (self.points[-1, 0] if len(self.points) else 0)
        return self._replace(
            sums=0 * self.sums,
            points=np.vstack([self.points, [self.iterations, *self.sums / since]]),
            weights=np.vstack([self.weights, self.flat]),
        )


def untrained_part(policy: Policy) -> Policy:
    return eqx.filter(policy, policy.trainable(), inverse=True)


def train(
    policy: Policy,
    risk: RiskMeasure,
    recipe: Training,
    lessons: Callable[[int], Iterable[Lesson]],
    validate: Callable[[Policy], float],
    progress: Callable[[float], None],
    slot: Slot | None = None,
    points: int | None = None,
) -> tuple[Policy, History]:
    """Train, and keep what validates best. `lessons(n)` leaves out the first n.

    It validates `points` times on the way, by default as often as the recipe says.
    """
    trainer, fixed, slot = Trainer.of(policy, risk, recipe), untrained_part(policy), slot or Slot()
    total, points = recipe.total_iterations(), points or recipe.checkpoints()
    flat, state = trainer.start()
    course = slot.latest(_Course(flat, state, 0, 0, np.zeros(4), np.empty((0, 5)), flat[None][:0]))

    def weighted(flat: Any) -> Policy:
        return eqx.combine(unflatten(flat, trainer.like).policy, fixed)

    with Workers(1) as background:
        scores = [background.submit(validate, weighted(flat)) for flat in course.weights]
        for lesson in lessons(int(course.lessons)):
            first = int(course.iterations)
            done = min(first + lesson.marks.paths // trainer.batch, total)
            flat, state, sums = trainer.advance(course.flat, course.optimiser, lesson, done - first)
            if not (np.isfinite(sums).all() and np.isfinite(flat).all()):
                raise TrainingError(_divergence(policy, lesson.marks, first, done))
            course = _Course(flat, state, course.lessons + 1, done, course.sums + sums, *course[5:])
            if done * points >= (len(scores) + 1) * total:
                course = course.with_point()
                scores.append(background.submit(validate, weighted(flat)))
            progress(done / total)
            if done == total:
                break
            slot.offer(course)
        policy = weighted(course.flat)
        fallbacks = [("fallback", safer, validate(safer)) for safer in policy.fallbacks()]
    risks = [score.result() for score in scores]
    candidates = [("last", policy, risks[-1]), *fallbacks]
    if recipe.stored:
        # Stored paths can be overfitted, so an earlier checkpoint may be the best.
        best = int(np.argmin(risks))
        candidates.append(("best", weighted(course.weights[best]), risks[best]))
    kept, policy, _ = min(candidates, key=lambda candidate: candidate[2])
    rows = zip(course.points.tolist(), risks, strict=True)
    curve = (Checkpoint(int(at), objective, risk, *rest) for (at, objective, *rest), risk in rows)
    return policy, History(tuple(curve), kept, "custom" if recipe.optimiser else "adam")


def _divergence(policy: Policy, marks: Marks, first: int, last: int) -> str:
    return (
        f"training stopped, as the loss or its gradient turned NaN or infinite in iterations "
        f"{first + 1} to {last}: {why_not_finite(policy, marks)}. Nothing was scored or saved. "
        "If the policy is sound, lower training.learning_rate."
    )
