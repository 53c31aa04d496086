"""Training a desk's policy over its scenarios, and validating it before it may go live."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from tailhedge.compute.devices import ahead
from tailhedge.compute.memory import require_memory
from tailhedge.compute.progress import Progress
from tailhedge.compute.streams import Stream
from tailhedge.desk.policy import Validated
from tailhedge.desk.scenarios import Episodes, Scenarios, envelope_of
from tailhedge.desk.sources import Source
from tailhedge.desk.spec import FEATURES, DeskSpec
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.desk.validation import losses, mean_risk, validate
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.objective import Lesson
from tailhedge.hedging.policies import Rule
from tailhedge.hedging.policies.base import Start
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.recipe import EFFORTS
from tailhedge.hedging.trainer import Trainer
from tailhedge.hedging.training import train, untrained_part
from tailhedge.hedging.tuning import tune_rule
from tailhedge.schedule import Schedule

_SCENARIOS = {"quick": 32, "default": 64, "thorough": 160}
"""To tune the rule on. As many again watch the training, and twice as many validate."""
_LEARNING_RATE = 0.01
"""Lower than a run's, since each batch pulls toward a scenario of its own."""
_SCALING_PATHS = 2048
_FRESH_LEGS = 24
_REUSED_LESSONS = 96
"""With more legs than `_FRESH_LEGS` marking outweighs learning, so this many lessons repeat."""


def fit(
    spec: DeskSpec, terms: Terms, state: State, incumbent: Validated | None, progress: Progress
) -> Validated:
    """A policy for the book and the market as the state has them, with its validation."""
    recipe = spec.training.replace(learning_rate=spec.training.learning_rate or _LEARNING_RATE)
    recipe = recipe.resolved(spec.policy, spec.risk)
    batch, count = recipe.batch or 0, _SCENARIOS[recipe.effort]
    unseen = (
        2 * count if spec.evaluation.paths is None else math.ceil(spec.evaluation.paths / batch)
    )
    block = 4 * 16 * (spec.desk.horizon + 1) * batch
    require_memory(
        {
            "training.batch": block * (2 * count + _REUSED_LESSONS),
            "evaluation.paths": block * unseen,
        }
    )
    schedule = Schedule(spec.desk.horizon, terms.sessions_per_year)
    fitted_to = incumbent.validation.get("fitted", [None])[-1] if incumbent else None
    source = Source.of(spec, schedule, batch, state["day"], fitted_to)
    scenarios = Scenarios(terms, state, envelope_of(spec.desk, terms, state), schedule.steps)

    def episodes(stream: Stream, count: int, first: int = 0) -> Iterator[Episodes]:
        def mark(numbered: Any) -> Episodes:
            index, (scenario, market) = numbered
            return scenarios.episodes(scenario, source.block(stream, index, market))

        generator = np.random.default_rng([spec.seed, stream, first])
        drawn = zip(scenarios.draw(generator, count), source.markets(stream, first), strict=False)
        return ahead(mark, enumerate(drawn, first), threads=1)

    progress("Tuning the rule", 0.0)
    problem = Problem(terms.market, schedule, (), terms.costs, spec.risk, (terms.hedge,))
    start = _start(problem, list(episodes(Stream.TRAIN, count)), spec)
    features = (*FEATURES, "position") if terms.costs.impact else FEATURES
    network = spec.policy.replace(features=spec.policy.features or features)
    network = network.resolved(problem).build(start)
    if Trainer.of(network, spec.risk, recipe).learns:
        fixed, total = untrained_part(network), recipe.total_iterations()

        def lessons(skip: int) -> Iterable[Lesson]:
            fresh = total if len(state["legs"]) <= _FRESH_LEGS else min(total, _REUSED_LESSONS)
            drawn = (Lesson(m, fixed, f) for m, f in episodes(Stream.TRAIN, fresh, first=count))
            return itertools.islice(drawn if fresh == total else itertools.cycle(drawn), skip, None)

        watch = functools.partial(mean_risk, spec.risk, list(episodes(Stream.VALIDATION, count)))
        report = functools.partial(progress, "Training")
        network = train(network, spec.risk, recipe, lessons, watch, report)[0]

    progress("Validating", 0.0)
    skews = {leg["name"]: leg["skew"] for leg in state["legs"]}
    candidate = Validated(network, scenarios.envelope, state["revision"], skews, source.record)
    tests = list(episodes(Stream.TEST, max(unseen, 8)))
    stated = [x is None for x in itertools.islice(source.markets(Stream.TEST, 0), len(tests))]
    return validate(candidate, incumbent, spec.risk, terms, state, tests, stated)


def _start(problem: Problem, sample: list[Episodes], spec: DeskSpec) -> Start:
    """One rule and one set of scales for all scenarios, as a desk is never told which it is in."""
    each = max(_SCALING_PATHS // len(sample), 1)

    def few(marks: Marks) -> Marks:
        marks = jax.device_get(marks).map_paths(lambda x: x[..., :each])
        by_path: Any = np.broadcast_to(marks.share_left[:, None], marks.spot.shape)
        return dataclasses.replace(marks, share_left=by_path)

    first, *rest = (few(episodes.marks) for episodes in sample)
    pooled = first.map_paths(lambda *parts: np.concatenate(parts, axis=-1), *rest)
    risk = functools.partial(mean_risk, spec.risk, sample)
    rounds = EFFORTS[spec.training.effort].tuning_rounds
    rule = tune_rule(risk, Rule.plain(problem), pooled, rounds, problem)
    spread = np.concatenate([x - x.mean() for x in losses(sample, rule)])
    return Start(problem, pooled, rule, spread, Stream.WEIGHTS.generator(spec.seed))
