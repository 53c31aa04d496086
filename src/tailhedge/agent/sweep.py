"""A grid of matched trials, scored on the validation span. The test span stays sealed."""

import functools
import itertools
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailhedge import storage
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.reward import PENALTY
from tailhedge.agent.scoring import seed_spread
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.sweep_results import AgentSweep, Trial
from tailhedge.agent.training import slot_for
from tailhedge.agent.trends import Figures, SeedNoise, numeric_keys
from tailhedge.agent.trial_log import Entry, TrialLog, agent_id
from tailhedge.agent.trials import Job, Solved, solve_all
from tailhedge.checkpoints import Folder
from tailhedge.compute.devices import ahead, on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.data import Prices
from tailhedge.errors import InputError
from tailhedge.history import History
from tailhedge.spread import seeds_from

MULTIPLES = (0.5, 1, 2, 4)
"""Of the suggested penalty weight: the default sweep."""
MAX_TRIALS = 1000
_REPEATS = 3
"""With one seed, the two ends of a sweep are trained from this many, to measure their noise."""


def sweep_agent(
    spec: AgentSpec | None = None,
    over: Mapping[str, Iterable[Any]] | None = None,
    *,
    prices: Any = None,
    force: bool = False,
    device: str = "auto",
    cluster: str | None = None,
    checkpoints: Folder = None,
    trials: Folder = None,
    progress: Progress = quiet,
    **keys: Any,
) -> AgentSweep:
    """Train for every combination of the values in `over`, which is keyed by dotted spec keys.

    Without it: 0.5, 1, 2 and 4 times the suggested penalty weight. `cluster` is a Dask
    scheduler's address. The rest is as for `train_agent`, and every trial is audited before any
    is trained.
    """
    began, base = time.perf_counter(), AgentSpec.of(spec, prices, **keys)

    log = TrialLog(trials)
    log.entries()

    @functools.cache
    def read(history: History) -> Prices:
        same = (history.prices, history.sample) == (base.history.prices, base.history.sample)
        return history.read(prices if same else None)

    def prepare(spec: AgentSpec, repeated: bool = False) -> _Prepared:
        data = Dataset.of(spec, read(spec.history))
        audit, seeds = (
            AgentAudit.of(data),
            seeds_from(spec.seed, _REPEATS) if repeated else spec.seeds,
        )
        slots = {seed: slot_for(checkpoints, data, audit, seed) for seed in seeds}
        jobs = [Job(spec, data.prices, audit, seed, device, slot) for seed, slot in slots.items()]
        tested = pd.Series(data.moves, data.times).iloc[data.spans.test.start :]
        return _Prepared(jobs, Entry.of([], tested))

    with on_device(device) as platform:
        if not over:
            suggested = prepare(base).jobs[0].audit.suggested_weight
            over = {f"reward.{PENALTY}": [float(f"{m * suggested:.3g}") for m in MULTIPLES]}
        points = _points(over)
        specs = [base.changed(point) for point in points]
        _check_count(sum(len(spec.seeds) for spec in specs))
        progress("Auditing", 0.0)
        ends = _ends(points) if all(len(spec.seeds) == 1 for spec in specs) else ()
        first, *others = ((spec, index in ends) for index, spec in enumerate(specs))
        # The first reads the bars and compiles for the rest.
        prepared = [prepare(*first), *ahead(lambda point: prepare(*point), others)]
        for jobs, _ in prepared:
            jobs[0].audit.require_trainable(force)
        solved = iter(solve_all([job for jobs, _ in prepared for job in jobs], cluster, progress))
    rows, groups, tried = [], [], []
    for point, spec, (jobs, entry) in zip(points, specs, prepared, strict=True):
        results = [next(solved) for _ in jobs]
        # The seeds that only measure the noise are no candidates, so they are no trials.
        by_seed = dict(zip(spec.seeds, results, strict=False))
        rows.append(_trial(point if len(over) > 1 else next(iter(point.values())), by_seed))
        groups.append([_figures(result) for result in results])
        tried.append(Entry([agent_id(each.course.best) for each in by_seed.values()], entry.marks))
        log.add(tried[-1])
    seconds, noise = {"total": time.perf_counter() - began}, SeedNoise.pooled(groups)
    run = seconds, platform, storage.versions()
    return AgentSweep(base, list(over), rows, *run, seed_noise=noise, tried=tried)


class _Prepared(NamedTuple):
    jobs: list[Job]
    entry: Entry
    """It has the marks of the test span, and no agents yet."""


def _ends(points: Sequence[Mapping[str, Any]]) -> tuple[int, ...]:
    """Find the lowest and the highest point of a grid that may have a trend."""
    keys = numeric_keys(points)
    order = sorted(range(len(points)), key=lambda index: [points[index][key] for key in keys])
    return (order[0], order[-1]) if keys else ()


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


def _figures(solved: Solved) -> Figures:
    penalty, scores = solved.terms.get(PENALTY), solved.scores
    return {
        "activation": penalty.activation if penalty else None,
        "hold_share": solved.kept.greedy_actions["hold"],
        "q_spread": solved.kept.q_spread,
        "net_return": scores["learned"].net_return,
        "sharpe": scores["learned"].sharpe,
        "max_drawdown": scores["learned"].max_drawdown,
        "buy_and_hold": scores.get("buy_and_hold", scores["long"]).net_return,
    }


def _trial(value: Any, by_seed: Mapping[int, Solved]) -> Trial:
    first, *_ = results = list(by_seed.values())
    means = pd.DataFrame(map(_figures, results), dtype=float).mean()
    return Trial(
        value=value,
        strategies=first.scores,
        actions=first.kept.greedy_actions,
        terms=first.terms,
        q_spread=first.kept.q_spread,
        means={str(name): None if math.isnan(mean) else mean for name, mean in means.items()},
        seeds=seed_spread({seed: solved.scores for seed, solved in by_seed.items()}),
        alerts=[alert for alert in first.alerts if alert.kind != "silent"],
    )
