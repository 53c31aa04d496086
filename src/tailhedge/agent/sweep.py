"""A grid of matched trials, scored on the validation span. The test span stays sealed."""

import functools
import itertools
import math
import statistics
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tailhedge import storage
from tailhedge.agent.alerts import distinct
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.reward import PENALTY
from tailhedge.agent.scoring import seed_spread
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.sweep_results import AgentSweep, Trial
from tailhedge.agent.training import slot_for
from tailhedge.agent.trials import Job, Solved, solve_all
from tailhedge.checkpoints import Folder
from tailhedge.compute.devices import ahead, on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.data import Prices
from tailhedge.errors import InputError
from tailhedge.history import History

MULTIPLES = (0.5, 1, 2, 4)
"""Of the suggested penalty weight: the default sweep."""
MAX_TRIALS = 1000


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
        points = _points(over)
        specs = [base.changed(point) for point in points]
        _check_count(sum(len(spec.seeds) for spec in specs))
        progress("Auditing", 0.0)
        # The first reads the bars and compiles for the rest.
        trials = [jobs_of(specs[0]), *ahead(jobs_of, specs[1:])]
        for jobs in () if force else trials:
            jobs[0].audit.require_alive()
        solved = iter(solve_all([job for jobs in trials for job in jobs], cluster, progress))
    rows = [
        _trial(
            point if len(over) > 1 else next(iter(point.values())),
            jobs[0].audit,
            {job.seed: next(solved) for job in jobs},
        )
        for point, jobs in zip(points, trials, strict=True)
    ]
    seconds = {"total": time.perf_counter() - began}
    return AgentSweep(base, list(over), rows, seconds, platform, storage.versions())


def _points(over: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    lists = isinstance(over, Mapping) and all(map(pd.api.types.is_list_like, over.values()))
    if not lists:
        raise InputError('over should map keys to lists of values, as in {"seed": [0, 1]}')
    grid = {key: [_plain(value) for value in values] for key, values in over.items()}
    _check_count(math.prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _check_count(trials: int) -> None:
    if not 0 < trials <= MAX_TRIALS:
        raise InputError(f"a sweep takes from 1 to {MAX_TRIALS:,} trials, got {trials:,}")


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float | list | tuple | dict | None) else str(value)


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
