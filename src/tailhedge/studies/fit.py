"""Fitting: tune the rules and train the policy, without touching a test path."""

import dataclasses
import functools
import time
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from tailhedge.compute.devices import Workers, ahead
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.errors import TrainingError
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Delta, NoHedge, Policy, Rule, WhalleyWilmott
from tailhedge.hedging.policies.base import Start, position_unit
from tailhedge.hedging.recipe import EFFORTS
from tailhedge.hedging.rollout import outcome, positions
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.scoring import Totals, losses_on, simulate_strategies, why_not_finite
from tailhedge.hedging.training import History, Trainer, block_paths, train
from tailhedge.hedging.tuning import tune_rule, tune_whalley_wilmott
from tailhedge.markets.paths import check_paths
from tailhedge.studies.spec import Spec

_SCALING_PATHS = 2048


@dataclasses.dataclass(frozen=True, repr=False)
class Fit:
    """A resolved spec with its frozen strategies."""

    spec: Spec
    marker: Marker
    whalley_wilmott: WhalleyWilmott
    rule: Rule
    policy: Policy
    history: History
    seconds: dict[str, float]

    @property
    def strategies(self) -> dict[str, Policy]:
        return {
            "none": NoHedge(),
            "delta": Delta(),
            "whalley_wilmott": self.whalley_wilmott,
            "rule": self.rule,
            "learned": self.policy,
        }

    @property
    def sampler(self) -> Sampler:
        return Sampler(self.spec.market, self.spec.schedule, self.spec.seed)

    def simulate(self, stream: Stream, paths: int, progress: Progress = quiet) -> dict[str, Totals]:
        """Hedge with every strategy on the first `paths` of a stream."""
        setting = self.spec.frictions, self.marker, self.sampler
        report = functools.partial(progress, "Scoring")
        return simulate_strategies(self.strategies, *setting, stream, paths, report)

    def positions(self, paths: Any, strategy: str = "learned") -> np.ndarray:
        """Positions of shape (paths, steps, hedge instruments) on your own paths.

        `paths` is a spot array of shape (paths, steps + 1), or a mapping of such series.
        """
        series = check_paths(paths, self.spec.market.series, self.spec.schedule.steps)
        policy, count = self.strategies[strategy], len(series["spot"])
        # One size of block compiles once; the last is padded with its own last path.
        size = min(self.sampler.size, max(256, 1 << (count - 1).bit_length()))

        def decide(first: int) -> np.ndarray:
            rows = np.minimum(np.arange(first, first + size), count - 1)
            marks = self.marker({name: values[rows] for name, values in series.items()})
            held = np.asarray(positions(policy, self.spec.frictions, marks))
            if not np.isfinite(held).all():
                raise TrainingError(f"no positions: {why_not_finite(policy, marks)}")
            return held

        return np.concatenate(list(ahead(decide, range(0, count, size))))[:count]


def fit(spec: Spec, progress: Progress = quiet) -> Fit:
    spec, began = spec.resolved(), time.perf_counter()
    marker, sampler = Marker.of(spec), Sampler(spec.market, spec.schedule, spec.seed)
    recipe, frictions = spec.training, spec.frictions
    progress("Compiling", 0.0)
    learns = _compile(spec, marker, sampler)
    compiled = time.perf_counter()

    progress("Tuning the rule", 0.0)
    sizes = recipe.sample_sizes(spec.risk)
    tuning, validation = (
        [marker(sampler.block(stream, index)) for index in sampler.blocks_for(paths)]
        for stream, paths in zip((Stream.TRAIN, Stream.VALIDATION), sizes, strict=True)
    )

    def tuning_risk(policy: Policy) -> float:
        return spec.risk(losses_on(policy, frictions, tuning)[: sizes[0]])

    def validation_risk(policy: Policy) -> float:
        return spec.risk(losses_on(policy, frictions, validation)[: sizes[1]])

    sample = jax.device_get(tuning[0]).map_paths(lambda x: x[..., : min(_SCALING_PATHS, sizes[0])])
    rounds = EFFORTS[recipe.effort].tuning_rounds
    rule = tune_rule(tuning_risk, position_unit(sample), rounds)
    losses = losses_on(rule, frictions, tuning)[: sizes[0]]
    policy = spec.policy.build(
        Start(spec, sample, rule, losses, Stream.WEIGHTS.generator(spec.seed))
    )
    history = History()
    with Workers(1) as background:
        cost, spread = spec.costs.proportional, float(losses.std()) or 1.0
        band = background.submit(tune_whalley_wilmott, tuning_risk, cost, spread, rounds)
        if learns:
            size = block_paths(recipe, sampler.size)
            paths = sampler.epochs(recipe.stored[0], size) if recipe.stored else sampler.fresh(size)
            blocks = ahead(marker, paths, threads=1)
            report = functools.partial(progress, "Training")
            policy, history = train(policy, spec, recipe, blocks, validation_risk, report)
    seconds = {"compile": compiled - began, "train": time.perf_counter() - compiled}
    return Fit(spec, marker, band.result(), rule, policy, history, seconds)


def blank_policy(spec: Spec, blank: Marks, rule: Rule) -> Policy:
    """The spec's policy with arrays of the right shapes and no meaning."""
    sample = blank.map_paths(lambda x: x[..., :8])
    return spec.policy.build(Start(spec, sample, rule, np.zeros(8), np.random.default_rng(0)))


def _compile(spec: Spec, marker: Marker, sampler: Sampler) -> bool:
    """Compile every program, side by side. Say whether there is anything to train."""
    blank, recipe = marker.blank(sampler.size), spec.training
    zeros = (0.0,) * len(spec.hedges)
    rule = Rule(zeros, zeros, zeros)
    policy = blank_policy(spec, blank, rule)
    trainer, weights = Trainer.of(policy, spec, recipe)
    learns = bool(recipe.total_iterations() and jax.tree.leaves(weights.policy))
    with Workers() as workers:
        jobs: list[Future[Any]] = []
        if learns:
            size = block_paths(recipe, sampler.size)
            block = blank if size == sampler.size else marker.blank(size)
            jobs.append(workers.submit(trainer.compile, weights, block))
        jobs.append(workers.submit(lambda: marker(sampler.block(Stream.TRAIN, 0))))
        for strategy in (policy, rule, WhalleyWilmott(cost=0.0), Delta(), NoHedge()):
            jobs.append(workers.submit(outcome, strategy, spec.frictions, blank))
        jobs.append(workers.submit(marker.premium))
    for job in jobs:
        job.result()
    return learns
