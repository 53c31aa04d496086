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
from tailhedge.agent.scoring import AgentScore, seed_spread
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.training import slot_for
from tailhedge.agent.trials import Job, Solved, solve_all
from tailhedge.checkpoints import Folder
from tailhedge.compute.devices import on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.data import Prices
from tailhedge.errors import InputError
from tailhedge.history import History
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
    cluster: str | None = None,
    checkpoints: Folder = None,
    progress: Progress = quiet,
    **keys: Any,
) -> AgentSweep:
    """Train for every combination of the values in `over`, which is keyed by dotted spec keys.

    Without it: 0.5, 1, 2 and 4 times the suggested penalty weight. `cluster` is a Dask
    scheduler's address. The rest is as for `train_agent`, and every trial is audited before any
    is trained.
    """
    began, base = time.perf_counter(), AgentSpec.of(spec, prices, **keys)

    @functools.cache
    def read(history: History) -> Prices:
        same = (history.prices, history.sample) == (base.history.prices, base.history.sample)
        return history.read(prices if same else None)

    def jobs_of(spec: AgentSpec) -> list[Job]:
        data = Dataset.of(spec, read(spec.history))
        audit = AgentAudit.of(data)
        slots = {seed: slot_for(checkpoints, data, audit, seed) for seed in spec.seeds}
        return [Job(spec, data.prices, audit, seed, device, slot) for seed, slot in slots.items()]

    with on_device(device) as platform:
        if not over:
            suggested = jobs_of(base)[0].audit.suggested_weight
            over = {f"reward.{PENALTY}": [float(f"{m * suggested:.3g}") for m in MULTIPLES]}
        grid = _grid(over)
        specs = [base.changed(point) for point in _points(grid)]
        _check_count(sum(len(spec.seeds) for spec in specs))
        progress("Auditing", 0.0)
        trials = list(map(jobs_of, specs))
        for jobs in () if force else trials:
            jobs[0].audit.require_alive()
        solved = iter(solve_all([job for jobs in trials for job in jobs], cluster, progress))
    rows = [
        _trial(
            point if len(grid) > 1 else next(iter(point.values())),
            jobs[0].audit,
            {job.seed: next(solved) for job in jobs},
        )
        for point, jobs in zip(_points(grid), trials, strict=True)
    ]
    return AgentSweep(base, grid, rows, {"total": time.perf_counter() - began}, platform)


def _grid(over: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    lists = isinstance(over, Mapping) and all(map(pd.api.types.is_list_like, over.values()))
    if not lists:
        raise InputError('over should map keys to lists of values, as in {"seed": [0, 1]}')
    grid = {key: [_plain(value) for value in values] for key, values in over.items()}
    _check_count(math.prod(map(len, grid.values())))
    return grid


def _check_count(trials: int) -> None:
    if not 0 < trials <= MAX_TRIALS:
        raise InputError(f"a sweep takes from 1 to {MAX_TRIALS:,} trials, got {trials:,}")


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float | list | tuple | dict | None) else str(value)


def _points(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _trial(value: Any, audit: AgentAudit, by_seed: Mapping[int, Solved]) -> Trial:
    results = list(by_seed.values())
    first, penalty = results[0], audit.terms.get(PENALTY)
    means = {
        "activation": penalty.activation if penalty else None,
        "hold_share": statistics.fmean(r.kept.greedy_actions["hold"] for r in results),
        "q_spread": statistics.fmean(r.kept.q_spread for r in results),
        "net_return": statistics.fmean(r.scores["learned"].net_return for r in results),
    }
    return Trial(
        value=value,
        strategies=first.scores,
        actions=first.kept.greedy_actions,
        terms=audit.terms,
        q_spread=first.kept.q_spread,
        means=means,
        seeds=seed_spread({seed: solved.scores for seed, solved in by_seed.items()}),
        alerts=distinct([*(a for a in audit.alerts if a.kind != "silent"), *first.alerts]),
    )


def _trend(figures: np.ndarray, axis: int, values: Sequence[float]) -> Trend:
    """Monotonic only if it is so at every setting of the other keys."""
    steps = np.diff(figures.take(np.argsort(values), axis), axis=axis)
    rises, falls = (steps > 0).any(), (steps < 0).any()
    if rises == falls:
        return "mixed" if rises else "constant"
    return "rises" if rises else "falls"
