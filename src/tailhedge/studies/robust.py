"""Fitting the `robust` strategy: one network for many markets, never told which it is in."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tailhedge.checkpoints import Folder, Slot
from tailhedge.compute.streams import Stream
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.objective import Lesson
from tailhedge.hedging.other_markets import OtherMarket
from tailhedge.hedging.policies import Policy, Shared
from tailhedge.hedging.policies.base import Start
from tailhedge.hedging.policies.robust import Robust
from tailhedge.hedging.recipe import Training
from tailhedge.hedging.robustness import Alternative, Robustness, with_volatility
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.scoring import losses_on
from tailhedge.hedging.trainer import Trainer
from tailhedge.hedging.training import train, untrained_part
from tailhedge.spec.files import to_toml
from tailhedge.storage import named_arrays
from tailhedge.studies.lessons import lesson_size
from tailhedge.studies.mixed_markets import mixed_marks
from tailhedge.studies.spec import Spec

_STATED_WEIGHT = 0.5
_FEWEST_VALIDATION_MARKETS = 16


class RobustFit(NamedTuple):
    policy: Policy
    kept: str
    """As in `History`. With `fallback` the rule validated better, and the policy is the rule."""
    markets: Robustness
    """What it was trained on, with every default spelt out."""

    def summary(self) -> dict[str, Any]:
        table = self.markets
        return {
            "kept": self.kept,
            "stated_weight": table.stated_weight,
            "volatility": list(table.volatility or ()),
        }


def robust_spec(spec: Spec) -> Spec:
    """The resolved spec that trains `robust`. It shares the keys of a `shared` or `gru` policy."""
    own, training = spec.policy, spec.training
    if isinstance(own, Shared):
        keys = {key: getattr(own, key) for key in ("hidden", "max_widening", "full_hedge")}
        policy = Robust(max_correction=own.bound, **keys)
    else:
        policy = Robust(max_correction=Robust().bound)
        training = Training(training.effort, paths=training.paths, split=training.split)
        training = training.resolved(policy, spec.risk)
    return spec.replace(policy=policy.resolved(spec), training=training, ranges=None)


def fit_robust(
    spec: Spec, marker: Marker, start: Start, progress: Callable[[float], None], checkpoints: Folder
) -> RobustFit:
    """`spec` is from `robust_spec`. Each batch is one market, so each has a tail of its own."""
    hurts = functools.partial(_hurts, spec, marker, start.rule)
    spec = spec.replace(robust=spec.robust.resolved(_STATED_WEIGHT, hurts))
    weights = Stream.WEIGHTS.generator(spec.seed)
    policy = spec.policy.build(dataclasses.replace(start, generator=weights, scenario=()))
    if not Trainer.of(policy, spec.risk, spec.training).learns:
        return RobustFit(policy, "untrained", spec.robust)
    setting, batch = (untrained_part(policy), spec.frictions), spec.training.batch or 1

    def lessons(skip: int) -> Iterator[Lesson]:
        return (Lesson(marks, *setting) for marks in mixed_marks(spec, marker, Stream.TRAIN, skip))

    paths = max(spec.training.sample_sizes(spec.risk)[1], _FEWEST_VALIDATION_MARKETS * batch)
    unseen = mixed_marks(spec, marker, Stream.VALIDATION)
    blocks = list(itertools.islice(unseen, math.ceil(paths / lesson_size(spec))))

    def validate(policy: Policy) -> float:
        by_market = losses_on(policy, spec.frictions, blocks).reshape(-1, batch)
        return float(np.mean([spec.risk(losses) for losses in by_market]))

    slot = Slot.within(checkpoints, "robust", to_toml(spec), named_arrays(policy))
    points = None if spec.training.stored else 1
    policy, history = train(
        policy, spec.risk, spec.training, lessons, validate, progress, slot, points
    )
    return RobustFit(policy, history.kept, spec.robust)


def _hurts(spec: Spec, marker: Marker, rule: Policy, factor: float) -> bool:
    """Whether the rule has more risk on training paths if volatility is this factor of itself."""

    def risk(alternative: Alternative) -> float:
        other = OtherMarket.of(spec, alternative.market)
        sampler = Sampler(
            other.market, spec.schedule, spec.seed, other.series, overlay=alternative.overlay
        )
        marks = marker(other.translated(sampler.block(Stream.TRAIN, 0)))
        return spec.risk(losses_on(rule, spec.frictions, [marks]))

    changed = with_volatility(spec.market, factor)
    return changed is not None and risk(changed) > risk(Alternative(spec.market))
