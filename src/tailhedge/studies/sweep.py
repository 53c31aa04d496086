"""One policy for each value of a key, from the same seed, scored on validation paths only."""

import dataclasses
import itertools
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tailhedge import storage
from tailhedge.checkpoints import Folder
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.scoring import Score
from tailhedge.spec.files import to_toml
from tailhedge.spec.keys import value_at, with_values
from tailhedge.spec.part import Part
from tailhedge.studies.batch import batch
from tailhedge.studies.fit import Fit
from tailhedge.studies.intervals import Comparison, compare_risk
from tailhedge.studies.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

KIND = "sweep"
FORMAT = 1
KEY = "costs.proportional"
COSTS = (0.0, 0.0001, 0.0005, 0.001, 0.005)
MAX_VALUES = 100
_SETTLED = 0.02
"""In standard deviations of P&L: the most that a converged policy gains late in training."""


@dataclasses.dataclass(frozen=True, repr=False)
class Point:
    value: Any
    fit: Fit
    scores: dict[str, Score]
    comparison: Comparison

    @property
    def paths(self) -> int:
        spec = self.fit.spec
        return int(min(spec.test_paths, spec.market.available(Stream.VALIDATION)))

    @property
    def converged(self) -> bool:
        """Whether validation risk had stopped falling over the last fifth of training."""
        curve = [point.validation for point in self.fit.history.checkpoints]
        if len(curve) < 2:
            return not curve
        earlier = min(curve[: len(curve) * 4 // 5])
        return earlier - curve[-1] <= _SETTLED * self.scores["learned"].std


@dataclasses.dataclass(frozen=True, repr=False)
class Sweep:
    spec: Spec
    key: str
    points: list[Point]
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]

    @property
    def numeric(self) -> bool:
        return all(type(point.value) in (int, float) for point in self.points)

    @property
    def ordered(self) -> list[Point]:
        """By rising value; values that are not numbers stay as they were given."""
        return sorted(self.points, key=lambda point: point.value) if self.numeric else self.points

    @property
    def rises(self) -> list[tuple[Point, Point]]:
        """The neighbours between which the learned hedge's trades do not fall."""
        pairs = itertools.pairwise(self.ordered)
        return [
            (a, b) for a, b in pairs if b.scores["learned"].trades >= a.scores["learned"].trades
        ]

    def summary(self) -> dict[str, Any]:
        """What `tailhedge sweep --json` prints."""
        rows = [
            {
                "value": point.value.to_table() if isinstance(point.value, Part) else point.value,
                "strategies": {name: dataclasses.asdict(s) for name, s in point.scores.items()},
                "converged": point.converged,
                "kept": point.fit.history.kept,
                "rule": point.fit.rule.to_table(),
                "validation_paths": point.paths,
            }
            for point in self.points
        ]
        return {
            "key": self.key,
            "rows": rows,
            "trades_fall": not self.rises if len(rows) > 1 else None,
            "seed": self.spec.seed,
            "seconds": self.seconds,
            "device": self.device,
            "versions": self.versions,
        }

    def table(self) -> "pd.DataFrame":
        """One row of scores for each value and strategy."""
        import pandas as pd

        rows = [
            {self.key: row["value"], "strategy": name} | score
            for row in self.summary()["rows"]
            for name, score in row["strategies"].items()
        ]
        return pd.DataFrame(rows)

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save to a folder, by default a new one under `runs/`, and give its path."""
        claimed = storage.claim_folder(out, overwrite)
        with storage.writing(claimed, KIND, FORMAT, overwrite) as folder:
            (folder / "spec.toml").write_bytes(to_toml(self.spec).encode())
            storage.write_json(folder / "summary.json", self.summary())
            for index, point in enumerate(self.points):
                (folder / f"spec-{index}.toml").write_bytes(to_toml(point.fit.spec).encode())
            policies = [point.fit.policy for point in self.points]
            storage.write_arrays(folder / "weights.safetensors", storage.named_arrays(policies))
        return claimed

    def __repr__(self) -> str:
        return f"<Sweep of {self.key} over {[point.value for point in self.points]}>"


def sweep(
    problem: Problem,
    key: str = KEY,
    values: Iterable[Any] = COSTS,
    *,
    device: str = "auto",
    cluster: str | None = None,
    checkpoints: Folder = None,
    progress: Progress = quiet,
    **keys: Any,
) -> Sweep:
    """Train and validate for each value of a dotted spec key.

    `keys` are as for `run`; `cluster` and `checkpoints`, as for `batch`.
    """
    began, base = time.perf_counter(), Spec.of(problem, **keys)
    values = [value.tolist() if isinstance(value, np.generic) else value for value in values]
    if not 0 < len(values) <= MAX_VALUES:
        raise InputError(f"a sweep takes from 1 to {MAX_VALUES} values, got {len(values)}")
    runs = batch(
        [_varied(base, key, value) for value in values],
        device=device,
        cluster=cluster,
        checkpoints=checkpoints,
        progress=progress,
        stream=Stream.VALIDATION,
    )
    points = [
        Point(value, run.fit, run.scores, compare_risk(run.results, run.spec.risk))
        for value, run in zip(values, runs, strict=True)
    ]
    seconds = {"total": time.perf_counter() - began}
    return Sweep(base, key, points, seconds, runs[0].device, storage.versions())


def _varied(spec: Spec, key: str, value: Any) -> Spec:
    table, _, name = key.rpartition(".")
    part = value_at(spec, table) if table else spec
    if name and name == getattr(part, "selector", None):
        key, value = table, {name: value} | _carried_over(part, value)
    return with_values(spec, {key: value})


def _carried_over(part: Part, tag: Any) -> dict[str, Any]:
    """The keys set on a part that another of its family, such as another policy, takes too."""
    family: Any = next(cls for cls in type(part).__mro__ if "selector" in vars(cls))
    taken = {f.name for f in dataclasses.fields(family.members().get(str(tag).lower(), family))}
    defaults = {field.name: field.default for field in dataclasses.fields(part)}
    shared = {key: getattr(part, key) for key in part.to_table() if key in taken}
    return {key: value for key, value in shared.items() if value != defaults[key]}
