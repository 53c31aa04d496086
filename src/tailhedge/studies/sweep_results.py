"""What a sweep of the hedger found, in memory and on disk."""

import dataclasses
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

lazy import pandas as pd

from tailhedge import storage
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.hedging.policies import Delta, Rule
from tailhedge.hedging.scoring import Score
from tailhedge.spec.files import to_toml
from tailhedge.spec.keys import varied
from tailhedge.spec.part import plain
from tailhedge.studies import saved
from tailhedge.studies.fit import Fit, fit
from tailhedge.studies.intervals import Comparison, Difference, compare_risk
from tailhedge.studies.old_specs import upgraded
from tailhedge.studies.spec import Spec

KIND = "sweep"
FORMAT = 3


@dataclasses.dataclass(frozen=True, repr=False)
class Point:
    value: Any
    fit: Fit
    scores: dict[str, Score]
    comparison: Comparison
    converged: bool

    @property
    def paths(self) -> int:
        spec = self.fit.spec
        return int(min(spec.test_paths, spec.market.available(Stream.VALIDATION)))

    @property
    def written(self) -> Any:
        """The value as JSON holds it."""
        return json.loads(json.dumps(plain(self.value), default=str))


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
                "value": point.written,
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

    def table(self) -> pd.DataFrame:
        """One row of scores for each value and strategy."""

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
            storage.write_json(folder / "points.json", list(map(_record, self.points)))
            policies = [point.fit.arrays() for point in self.points]
            storage.write_arrays(folder / "weights.safetensors", storage.named_arrays(policies))
        return claimed

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], values: Sequence[Any] | None = None, **own: Any
    ) -> Self:
        """Open a saved sweep. Hand over any objects of your own that it used: `market=...` as
        for a run, and `values` if they were among those swept."""
        files = storage.SavedFolder(folder, KIND, FORMAT)
        summary = files.json("summary.json")
        key, rows, versions = summary["key"], summary["rows"], summary["versions"]
        base = _base(files, versions, own)
        if values is not None and len(values) != len(rows):
            raise InputError(f"the sweep has {len(rows)} values, and {len(values)} were given")
        weights, swept = files.arrays("weights.safetensors"), key.partition(".")[0]
        records = files.json("points.json") if files.format > 1 else [None] * len(rows)
        points = []
        for index, (row, record) in enumerate(zip(rows, records, strict=True)):
            value, handed = row["value"] if values is None else values[index], dict(own)
            if values is not None or swept in own:
                handed[swept] = getattr(varied(base, key, value), swept)
            spec = saved.read_spec(upgraded(files.toml(f"spec-{index}.toml"), versions), handed)
            point = _point(value, spec, row, record, storage.arrays_under(str(index), weights))
            saved.check_value(handed, point.fit, point.scores["none"].std)
            points.append(point)
        return cls(base, key, points, *(summary[k] for k in ("seconds", "device", "versions")))

    def __repr__(self) -> str:
        return f"<Sweep of {self.key} over {[point.value for point in self.points]}>"


load_sweep = Sweep.load


def _record(point: Point) -> dict[str, Any]:
    """What a point holds besides its spec, its weights and its row of the summary."""
    margins = {name: found["risk"].margin for name, found in point.comparison.items()}
    return point.fit.summary() | {"seconds": point.fit.seconds, "margins": margins}


def _base(files: storage.SavedFolder, versions: Mapping[str, str], own: Mapping[str, Any]) -> Spec:
    table = upgraded(files.toml("spec.toml"), versions)
    if table["market"]["model"] == "paths" and not table["market"].keys() & {"file", "digest"}:
        # The paths were arrays, which only a resolved spec can do without.
        table["market"] = files.toml("spec-0.toml")["market"]
    return Spec.from_table({**table, **own})


def _point(
    value: Any,
    spec: Spec,
    row: Mapping[str, Any],
    record: Mapping[str, Any] | None,
    weights: Mapping[str, Any],
) -> Point:
    record = record or _worked_out(spec, row, weights)
    scores = {name: Score(**score) for name, score in row["strategies"].items()}
    comparison = {
        name: {"risk": Difference(scores["learned"].risk - scores[name].risk, margin)}
        for name, margin in record["margins"].items()
    }
    return Point(value, saved.restore(spec, record, weights), scores, comparison, row["converged"])


def _worked_out(spec: Spec, row: Mapping[str, Any], weights: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has no records. All but the learning curves follow from the paths, untrained."""
    rule = Rule.from_table(row["rule"])
    record = fit(spec.replace(policy=Delta()), tune=lambda *_: rule).summary()
    del record["allocation"]  # The weights were trained on the allocation of their format.
    record |= {"training": {"kept": row["kept"], "checkpoints": []}, "seconds": {}}
    results = saved.restore(spec, record, weights).simulate(Stream.VALIDATION, spec.test_paths)
    comparison = compare_risk(results, spec.risk)
    return record | {"margins": {name: found["risk"].margin for name, found in comparison.items()}}
