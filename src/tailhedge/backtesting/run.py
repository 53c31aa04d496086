"""A backtest: fit on the past, then hedge one episode from every later bar."""

import dataclasses
import itertools
import time
from typing import Any

from tailhedge import storage
from tailhedge.backtesting.checks import check_levels, check_timing
from tailhedge.backtesting.learning import Learned, learn
from tailhedge.backtesting.listing import Listed, list_episodes
from tailhedge.backtesting.periods import Period, periods
from tailhedge.backtesting.replay import replay
from tailhedge.backtesting.result import Backtest
from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.compute.devices import on_device
from tailhedge.compute.memory import require_memory
from tailhedge.compute.progress import Progress, quiet
from tailhedge.data.chains import Chain, read_chain
from tailhedge.errors import InputError, SpecError
from tailhedge.history import reading_second
from tailhedge.jobs import side_by_side
from tailhedge.markets.timeline import Timeline
from tailhedge.spec.part import under
from tailhedge.spread import seeds_from, spread


def backtest(
    spec: BacktestSpec,
    prices: Any = None,
    implied_volatility: Any = None,
    chains: Any = None,
    *,
    seeds: int = 1,
    device: str = "auto",
    cluster: str | None = None,
    progress: Progress = quiet,
) -> Backtest:
    """Frames or paths stand in for the files that `spec.history` names.

    With several `seeds`, the spec's own is reported, and the others give the spread.
    """
    if not isinstance(spec, BacktestSpec):
        raise InputError(
            "a backtest takes a BacktestSpec; load_backtest_spec reads one from a file"
        )
    every, began = seeds_from(spec.seed, seeds), time.perf_counter()
    spec, line, listed, cuts = _prepare(spec, prices, implied_volatility, chains)
    specs = [spec.replace(seed=seed) for seed in every]
    first, *rest = ((each, line[: cut.first], len(line)) for each in specs for cut in cuts)
    with on_device(device) as platform:
        # The first fit compiles what all the others use.
        learned = [learn(*first, progress)]
        learned += side_by_side(_learn, rest, "Further fits", progress, cluster) if rest else []
        progress("Hedging the episodes", 0.0)
        fits = (
            dict(zip(cuts, learned[index * len(cuts) :], strict=False)) for index in range(seeds)
        )
        runs = (
            Backtest(each, line, own, *replay(own, line, listed), {}, platform, storage.versions())
            for each, own in zip(specs, fits, strict=True)
        )
        result = next(runs)
        by_seed = {run.spec.seed: run.figures() for run in itertools.chain([result], runs)}
    total, compiling = time.perf_counter() - began, learned[0].fit.seconds["compile"]
    training = sum(each.fit.seconds["train"] for each in learned)
    seconds = {"compile": compiling, "train": training, "total": total}
    return dataclasses.replace(
        result, seconds=seconds, seeds=spread(by_seed) if seeds > 1 else None
    )


def _learn(job: tuple[BacktestSpec, Timeline, int], progress: Progress) -> Learned:
    return learn(*job, progress)


def _prepare(
    spec: BacktestSpec, prices: Any, implied: Any, chains: Any
) -> tuple[BacktestSpec, Timeline, Listed | None, list[Period]]:
    """Read and check everything, before any work is done."""
    history = spec.history.naming(prices, implied_volatility=implied, chains=chains)
    spec, steps = spec.replace(history=history), spec.schedule.steps
    if history.test_start is None and history.chains is None:
        raise SpecError("history.test_start", "this key is required: the first day of the test")
    check_levels(spec)
    with under("history"):
        line = Timeline.read(history, spec.schedule.steps_per_year, prices, implied)
        check_timing(line)
    if line.adjusted and spec.market.dividend:
        raise SpecError(
            "market.dividend",
            "adjusted closes hold the dividends already; remove this key, or use the unadjusted "
            "closes, with history.adjusted = false if the file has both",
        )
    since, listed, last = history.test_start, None, len(line) - 1 - steps
    if history.chains is not None:
        if not isinstance(chains, Chain):
            with reading_second("history.chains"):
                source = history.chains.prices if chains is None else chains
                chains = read_chain(source, **history.chains.options_of(read_chain))
        since = since or chains.dates[0]
        listed = list_episodes(spec, line, chains, since)
        line = dataclasses.replace(line, notes=(*line.notes, *listed.notes))
        last = int(listed.starts[-1])
    assert since is not None
    cuts = periods(line, since, last, steps, history.refit)
    require_memory({"schedule.steps": 60 * len(line) * steps * (1 + len(spec.hedges))})
    return spec.resolved_on(line[: cuts[0].first], since, line.day(-1)), line, listed, cuts
