"""A grid of matched trials, scored on the validation span. The test span stays sealed."""

import dataclasses
import functools
import itertools
import math
import os
import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from tailhedge import storage
from tailhedge.agent.alerts import Alert, distinct
from tailhedge.agent.audit import AgentAudit, TermAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.reward import PENALTY
from tailhedge.agent.scoring import AgentScore, Record, seed_spread
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.training import Trained, train
from tailhedge.compute.devices import ahead, on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.errors import InputError
from tailhedge.spec.files import to_toml

KIND = "agent-sweep"
FORMAT = 1
MULTIPLES = (0.5, 1, 2, 4)
"""Of the suggested penalty weight: the default sweep."""
MAX_TRIALS = 1000

Trend = Literal["rises", "falls", "constant", "mixed"]


@dataclasses.dataclass(frozen=True)
class Trial:
    """One point of the grid, from the first seed."""

    value: Any
    """With several keys, a value for each."""
    strategies: dict[str, AgentScore]
    actions: dict[str, float]
    terms: dict[str, TermAudit]
    q_spread: float
    means: dict[str, float | None]
    """Over all the seeds: the penalty's activation, the HOLD share, Q-spread and net return."""
    seeds: dict[str, Any] | None
    alerts: list[Alert]


@dataclasses.dataclass(frozen=True, repr=False)
class AgentSweep:
    spec: AgentSpec
    grid: dict[str, list[Any]]
    rows: list[Trial]
    seconds: dict[str, float]
    device: str

    @property
    def trends(self) -> dict[str, dict[str, Trend]]:
        """For each key of two or more numbers, how each figure moves as that key rises."""
        table = pd.DataFrame([row.means for row in self.rows], dtype=float).dropna(axis=1)
        shape = [len(values) for values in self.grid.values()]
        return {
            key: {
                name: _trend(column.to_numpy().reshape(shape), axis, values)
                for name, column in table.items()
            }
            for axis, (key, values) in enumerate(self.grid.items())
            if len(values) > 1 and all(type(value) in (int, float) for value in values)
        }

    def table(self) -> pd.DataFrame:
        points = pd.DataFrame(_points(self.grid))
        return points.join(pd.DataFrame([row.means for row in self.rows]))

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent sweep --json` prints."""
        return {
            "keys": list(self.grid),
            "rows": [dataclasses.asdict(row) for row in self.rows],
            "trends": self.trends,
            "seed": self.spec.seed,
            "seconds": self.seconds,
            "device": self.device,
            "versions": storage.versions(),
        }

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save the spec and the summary, by default under `runs/`, and give the folder."""
        claimed = storage.claim_folder(out, overwrite)
        with storage.writing(claimed, KIND, FORMAT, overwrite) as folder:
            (folder / "spec.toml").write_bytes(to_toml(self.spec).encode())
            storage.write_json(folder / "summary.json", self.summary())
        return claimed

    def __repr__(self) -> str:
        return f"<AgentSweep over {self.grid}>"


def sweep_agent(
    spec: AgentSpec | None = None,
    over: Mapping[str, Iterable[Any]] | None = None,
    *,
    prices: Any = None,
    force: bool = False,
    device: str = "auto",
    progress: Progress = quiet,
    **keys: Any,
) -> AgentSweep:
    """Train for every combination of the values in `over`, which is keyed by dotted spec keys.

    Without it: 0.5, 1, 2 and 4 times the suggested penalty weight. The rest is as for
    `train_agent`, and every trial is audited before any is trained.
    """
    began, base = time.perf_counter(), AgentSpec.of(spec, prices, **keys)
    read = functools.cache(lambda history: history.read(prices))

    def dataset(spec: AgentSpec) -> Dataset:
        return Dataset.of(spec, read(spec.history))

    with on_device(device) as platform:
        if not over:
            suggested = AgentAudit.of(dataset(base)).suggested_weight
            over = {f"reward.{PENALTY}": [float(f"{m * suggested:.3g}") for m in MULTIPLES]}
        grid = _grid(over, base)
        specs = [base.changed(point) for point in _points(grid)]
        progress("Auditing", 0.0)
        audits = [AgentAudit.of(dataset(spec)) for spec in specs]
        for audit in () if force else audits:
            audit.require_alive()

        def solve(job: tuple[int, int]) -> tuple[Trained, dict[str, AgentScore]]:
            index, seed = job
            data = dataset(specs[index])
            trained = train(data, audits[index], seed)
            return trained, Record.of(
                data, data.spans.validation, trained.validation.position
            ).scores()

        solved = ahead(solve, [(i, seed) for i, spec in enumerate(specs) for seed in spec.seeds])
        rows: list[Trial] = []
        for point, spec, audit in zip(_points(grid), specs, audits, strict=True):
            progress("Sweeping", len(rows) / len(specs))
            value = point if len(grid) > 1 else next(iter(point.values()))
            rows.append(_trial(value, audit, {seed: next(solved) for seed in spec.seeds}))
    return AgentSweep(base, grid, rows, {"total": time.perf_counter() - began}, platform)


def _grid(over: Mapping[str, Iterable[Any]], base: AgentSpec) -> dict[str, list[Any]]:
    grid = {key: [_plain(value) for value in values] for key, values in over.items()}
    trials = math.prod(map(len, grid.values())) * base.evaluation.seeds
    if not 0 < trials <= MAX_TRIALS:
        raise InputError(f"a sweep takes from 1 to {MAX_TRIALS:,} trials, got {trials:,}")
    return grid


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float | list | tuple | dict | None) else str(value)


def _points(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _trial(
    value: Any, audit: AgentAudit, by_seed: Mapping[int, tuple[Trained, dict[str, AgentScore]]]
) -> Trial:
    results = list(by_seed.values())
    (first, scores), penalty = results[0], audit.terms.get(PENALTY)
    means = {
        "activation": penalty.activation if penalty else None,
        "hold_share": statistics.fmean(t.kept.greedy_actions["hold"] for t, _ in results),
        "q_spread": statistics.fmean(t.kept.q_spread for t, _ in results),
        "net_return": statistics.fmean(s["learned"].net_return for _, s in results),
    }
    return Trial(
        value=value,
        strategies=scores,
        actions=first.kept.greedy_actions,
        terms=audit.terms,
        q_spread=first.kept.q_spread,
        means=means,
        seeds=seed_spread({seed: scores for seed, (_, scores) in by_seed.items()}),
        alerts=distinct([*(a for a in audit.alerts if a.kind != "silent"), *first.alerts]),
    )


def _trend(figures: np.ndarray, axis: int, values: Sequence[float]) -> Trend:
    """Monotonic only if it is so at every setting of the other keys."""
    steps = np.diff(figures.take(np.argsort(values), axis), axis=axis)
    rises, falls = (steps > 0).any(), (steps < 0).any()
    if rises == falls:
        return "mixed" if rises else "constant"
    return "rises" if rises else "falls"
