"""One policy for each value of a key, from the same seed, scored on validation paths only."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tailhedge import storage
from tailhedge.checkpoints import Folder
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError, SpecError
from tailhedge.hedging.problem import Problem
from tailhedge.spec.files import with_absolute_paths
from tailhedge.spec.keys import value_at, varied
from tailhedge.studies.batch import batch
from tailhedge.studies.intervals import compare_risk
from tailhedge.studies.run import Run
from tailhedge.studies.spec import Spec
from tailhedge.studies.sweep_results import Point, Sweep

KEY = "costs.proportional"
COSTS = (0.0, 0.0001, 0.0005, 0.001, 0.005)
MAX_VALUES = 100
_SETTLED = 0.02
"""In standard deviations of P&L: the most that a converged policy gains late in training."""


def sweep(
    problem: Problem,
    key: str = KEY,
    values: Iterable[Any] = COSTS,
    *,
    relative_to: Path | None = None,
    device: str = "auto",
    cluster: str | None = None,
    checkpoints: Folder = None,
    progress: Progress = quiet,
    **keys: Any,
) -> Sweep:
    """Train and validate for each value of a dotted spec key.

    `relative_to` is the folder of any files that the values name. `keys` are as for `run`;
    `cluster` and `checkpoints`, as for `batch`.
    """
    began, base = time.perf_counter(), Spec.of(problem, **keys).without_robust()
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not 0 < len(values) <= MAX_VALUES:
        raise InputError(f"a sweep takes from 1 to {MAX_VALUES} values, got {len(values)}")
    specs = [varied(base, key, value) for value in values]
    runs = batch(
        with_absolute_paths(specs, relative_to) if relative_to else specs,
        device=device,
        cluster=cluster,
        checkpoints=checkpoints,
        progress=progress,
        stream=Stream.VALIDATION,
    )
    points = [_point(key, value, run) for value, run in zip(values, runs, strict=True)]
    seconds = {"total": time.perf_counter() - began}
    return Sweep(base, key, points, seconds, runs[0].device, storage.versions())


def converged(curve: Sequence[float], spread: float) -> bool:
    """Whether validation risk had stopped falling over the last fifth of training."""
    if len(curve) < 2:
        return not curve
    return min(curve[: len(curve) * 4 // 5]) - curve[-1] <= _SETTLED * spread


def _point(key: str, value: Any, run: Run) -> Point:
    # A number that TOML cannot read, such as .5, comes as text. A kind is not a field.
    with contextlib.suppress(SpecError):
        if isinstance(value, str) and isinstance(held := value_at(run.spec, key), int | float):
            value = held
    curve = [checkpoint.validation for checkpoint in run.fit.history.checkpoints]
    settled = converged(curve, run.scores["learned"].std)
    return Point(value, run.fit, run.scores, compare_risk(run.results, run.spec.risk), settled)
