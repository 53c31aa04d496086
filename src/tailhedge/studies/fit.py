"""Fitting: tune the rules and train the policy, without touching a test path."""

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError, Future
from typing import Any

import equinox as eqx
import numpy as np

from tailhedge.checkpoints import Folder, Slot
from tailhedge.compute.devices import Workers, ahead
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.errors import TrainingError
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.bounds import bound_of, widened, with_bound
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.objective import Lesson
from tailhedge.hedging.policies import Policy, Rule, WhalleyWilmott
from tailhedge.hedging.policies.base import Start
from tailhedge.hedging.premium import Premium, dealt, opening_exposure
from tailhedge.hedging.ranges import coordinates
from tailhedge.hedging.recipe import EFFORTS
from tailhedge.hedging.rollout import positions
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.scoring import (
    Totals,
    check_strategy,
    simulate_strategies,
    unchecked_outcome,
    why_not_finite,
)
from tailhedge.hedging.trainer import Trainer
from tailhedge.hedging.training import History, train, untrained_part
from tailhedge.hedging.tuning import Risk, Tuner, tune_rule, tune_whalley_wilmott
from tailhedge.spec.files import to_toml
from tailhedge.storage import named_arrays
from tailhedge.studies.lessons import lesson_size, lessons
from tailhedge.studies.robust import RobustFit, fit_robust, robust_spec
from tailhedge.studies.sample import Sample, sampler_of
from tailhedge.studies.spec import Spec

Learn = Callable[[Start, Marker, Risk], tuple[Policy, History]]
LearnRobust = Callable[[Marker, Start, Callable[[float], None]], RobustFit]


@dataclasses.dataclass(frozen=True, repr=False)
class Fit:
    """A resolved spec with its frozen strategies."""

    spec: Spec
    marker: Marker
    premium: Premium
    whalley_wilmott: WhalleyWilmott
    rule: Rule
    policy: Policy
    history: History
    seconds: dict[str, float]
    robust: RobustFit | None = None

    @property
    def strategies(self) -> dict[str, Policy]:
        # As rules, the plain strategies share one compiled program.
        delta = Rule.plain(self.spec, self.rule.allocation and self.marker.allocation)
        delta_vega = {} if delta.vega is None else {"delta_vega": delta.replace(vega=1.0)}
        return {
            "none": delta.idle(),
            "delta": delta,
            **delta_vega,
            "whalley_wilmott": self.whalley_wilmott,
            "rule": self.rule,
            "learned": self.policy,
            **({} if self.robust is None else {"robust": self.robust.policy}),
        }

    def strategy(self, name: str) -> Policy:
        strategies = self.strategies
        check_strategy(name, strategies)
        return strategies[name]

    @property
    def sampler(self) -> Sampler:
        return sampler_of(self.spec)

    def summary(self) -> dict[str, Any]:
        """All that was fitted, but for the policy's weights."""
        return {
            "valuation": self.premium._asdict(),
            "rule": self.rule.to_table(),
            "allocation": {
                "delta": _shares(self.marker.allocation),
                "rule": _shares(self.rule.allocation),
            },
            "robust": self.robust and self.robust.summary(),
            "max_correction": bound_of(self.policy),
            "whalley_wilmott": self.whalley_wilmott.to_table(),
            "training": {
                "kept": self.history.kept,
                "optimiser": self.history.optimiser,
                "checkpoints": [checkpoint._asdict() for checkpoint in self.history.checkpoints],
            },
        }

    def arrays(self) -> dict[str, Any]:
        """The policies' weights, and what the market keeps of its files."""
        others = {
            "_market": self.spec.market.arrays(),
            "_robust": self.robust and self.robust.policy,
        }
        return named_arrays(self.policy) | named_arrays(others)

    def at(self, values: Mapping[str, float]) -> Fit:
        """The same network at another point of the spec's ranges, on the rule tuned for there."""
        spec, began = self.spec.at(values), time.perf_counter()
        declared = with_bound(spec.policy, bound_of(self.policy))

        def reuse(start: Start, marker: Marker, validate: Risk) -> tuple[Policy, History]:
            trained = eqx.filter(self.policy, self.policy.trainable())
            policy = eqx.combine(trained, untrained_part(declared.build(start)))
            best = min((policy, *policy.fallbacks()), key=validate)
            kept = "last" if best is policy else "fallback"
            return best, dataclasses.replace(self.history, kept=kept)

        return _tune_and(reuse, spec, Marker.of(spec), began)

    def simulate(self, stream: Stream, paths: int, progress: Progress = quiet) -> dict[str, Totals]:
        """Hedge with every strategy on the first `paths` of a stream."""
        setting = self.spec.frictions, self.marker, self.sampler
        report = functools.partial(progress, "Scoring")
        return simulate_strategies(self.strategies, *setting, stream, paths, report)

    def positions(self, paths: Any, strategy: str = "learned") -> np.ndarray:
        """Positions of shape (paths, steps, hedge instruments) on your own paths.

        `paths` is a spot array of shape (paths, steps + 1), or a mapping of such series.
        """
        series = self.spec.check_paths(paths)
        policy, count = self.strategy(strategy), len(series["spot"])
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


def _shares(allocation: Allocation | None) -> dict[str, Any] | None:
    return None if allocation is None else allocation.shares.to_table()


def fit(
    spec: Spec, progress: Progress = quiet, tune: Tuner = tune_rule, checkpoints: Folder = None
) -> Fit:
    spec, began = spec.resolved(), time.perf_counter()
    marker = Marker.of(spec)
    progress("Compiling", 0.0)
    robust = robust_spec(spec) if spec.trains_robust else None
    learns = _compile(spec, robust, marker)

    def learn(start: Start, marker: Marker, validate: Risk) -> tuple[Policy, History]:
        if not learns:
            return with_bound(spec.policy).build(start), History()

        def trained(declared: Policy) -> tuple[Policy, History]:
            # Each bound starts from the same weights, so the saved spec gives this result again.
            own, weights = spec.replace(policy=declared), Stream.WEIGHTS.generator(spec.seed)
            policy = declared.build(dataclasses.replace(start, generator=weights))
            report = functools.partial(progress, "Training")
            # The policy was measured on training paths, so it tells if a file behind them changed.
            slot = Slot.within(checkpoints, to_toml(own), named_arrays(policy))
            course = functools.partial(lessons, own, marker, policy)
            return train(policy, spec.risk, spec.training, course, validate, report, slot)

        return widened(spec.policy, trained, start.sample, validate)

    progress("Tuning the rule", 0.0)
    also = (
        None if robust is None else functools.partial(fit_robust, robust, checkpoints=checkpoints)
    )
    return _tune_and(learn, spec, marker, began, tune, also)


def _tune_and(
    learn: Learn,
    spec: Spec,
    marker: Marker,
    began: float,
    tune: Tuner = tune_rule,
    learn_robust: LearnRobust | None = None,
) -> Fit:
    marker, premium = dealt(spec, marker)
    ready, recipe = time.perf_counter(), spec.training
    sizes, rounds = recipe.sample_sizes(spec.risk), EFFORTS[recipe.effort].tuning_rounds
    with Workers(2) as background, _stopping() as carry_on:
        tuning = Sample.draw(spec, marker, Stream.TRAIN, sizes[0]).allocated()
        marker = tuning.marker
        validation = background.submit(Sample.draw, spec, marker, Stream.VALIDATION, sizes[1])
        start = tuning.start(rounds, tune)
        spread = float(start.losses.std()) or 1.0
        band = background.submit(tune_whalley_wilmott, tuning.risk, spec, spread, rounds)
        training = background.submit(learn_robust or (lambda *_: None), marker, start, carry_on)
        policy, history = learn(start, marker, validation.result().risk)
        robust = training.result()
    seconds = {"compile": ready - began, "train": time.perf_counter() - ready}
    return Fit(spec, marker, premium, band.result(), start.rule, policy, history, seconds, robust)


@contextlib.contextmanager
def _stopping() -> Generator[Callable[[float], None]]:
    """Give a progress callback that ends a background training once the block has been left."""
    left = threading.Event()

    def carry_on(done: float) -> None:
        if left.is_set():
            raise CancelledError

    try:
        yield carry_on
    finally:
        left.set()


def blank_policy(spec: Spec, blank: Marks, rule: Rule) -> Policy:
    """The spec's policy with arrays of the right shapes and no meaning."""
    sample = blank.map_paths(lambda x: x[..., :8])
    generator, scenario = np.random.default_rng(0), coordinates(spec, spec.ranges)
    return spec.policy.build(Start(spec, sample, rule, np.zeros(8), generator, scenario))


def _compile(spec: Spec, robust: Spec | None, marker: Marker) -> bool:
    """Compile every program, side by side. Say whether there is anything to train."""
    sampler = sampler_of(spec)
    with Workers() as workers:
        # This keeps a second core busy while the trainer is traced.
        jobs: list[Future[Any]] = [workers.submit(marker.compiler(sampler.size))]
        blank, frictions = marker.blank(sampler.size), spec.frictions
        rule = Rule.plain(spec, marker.allocation)
        learners = [spec] if robust is None else [spec, robust]
        policies = [with_bound(blank_policy(each, blank, rule)) for each in learners]
        learning = []
        for each, policy in zip(learners, policies, strict=True):
            trainer, size = Trainer.of(policy, each.risk, each.training), lesson_size(each)
            learning.append(trainer.learns)
            if trainer.learns:
                block = blank if size == sampler.size else marker.blank(size)
                lesson = Lesson(block, untrained_part(policy), frictions)
                jobs.append(workers.submit(trainer.compile, lesson))
        jobs.append(workers.submit(sampler.block, Stream.TRAIN, 0))
        for strategy in (*policies, rule, WhalleyWilmott().resolved(spec)):
            jobs.append(workers.submit(unchecked_outcome, strategy, frictions, blank))
        jobs.append(workers.submit(opening_exposure, spec, marker, "value"))
    for job in jobs:
        job.result()
    return learning[0]
