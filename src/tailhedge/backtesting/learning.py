"""One fit on the past. The rule and the network are each trusted only as far as real prices
from that past bear them out."""

import dataclasses
import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from tailhedge.backtesting.episodes import within
from tailhedge.backtesting.evidence import consistency
from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.compute.progress import Progress
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Rule, Shared
from tailhedge.hedging.tuning import Risk, tune_rule
from tailhedge.markets import Historical
from tailhedge.markets.timeline import Timeline
from tailhedge.studies.fit import Fit, fit
from tailhedge.studies.sample import Sample
from tailhedge.studies.spec import Spec

CONVINCING = 2.5
"""The `consistency` at which a gain is taken as real."""
LINKED = 0.3
"""A correlation of implied volatility with returns beyond which shifts need no other evidence."""
VALIDATION_SHARE = 0.35
FEWEST_VALIDATION_EPISODES = 24
"""End to end. On a shorter span no network is tried."""
TRUSTS = 0.25, 0.5
"""The shares of the network's correction that are candidates."""


class Shrinkage(NamedTuple):
    """How much of the tuned rule's shifts was kept, and why."""

    share: float
    consistency: float
    correlation: float | None
    """Of changes in implied volatility with returns."""


class Candidate(NamedTuple):
    """A share of the network's correction, on the validation episodes."""

    trust: float
    risk: float
    worst: float
    consistency: float
    """Against the rule, which is the candidate with a trust of 0."""


@dataclasses.dataclass(frozen=True, repr=False)
class Learned:
    fit: Fit
    shrinkage: Shrinkage
    trust: float | None = None
    """The share of the correction that is applied. None for a policy not built on the rule."""
    validation_start: int | None = None
    """The first bar of the validation span."""
    candidates: tuple[Candidate, ...] = ()


def learn(spec: BacktestSpec, past: Timeline, room: int, progress: Progress) -> Learned:
    """Try the network on the early past and judge it on the rest; then fit on all of the past."""
    if not isinstance(spec.policy, Shared):
        return _fit(spec, past, room, progress)
    split, trust = round(len(past) * (1 - VALIDATION_SHARE)), 0.0
    if len(past) - split < FEWEST_VALIDATION_EPISODES * spec.schedule.steps:
        trial, validation = None, {}
    else:
        trial = _fit(spec, past[:split], room, progress).fit
        candidates = _validate(trial, past[split:])
        trust, validation = (
            _choose(candidates),
            {"validation_start": split, "candidates": candidates},
        )
    if not trust:
        spec = spec.replace(training=spec.training.replace(iterations=0, epochs=None))
    learned = _fit(spec, past, room, progress)
    assert isinstance(learned.fit.policy, Shared)
    history, policy = learned.fit.history, learned.fit.policy
    if not trust or history.kept == "fallback":
        trust, history = 0.0, dataclasses.replace((trial or learned.fit).history, kept="fallback")
    seconds = Counter(learned.fit.seconds) + Counter(trial.seconds if trial else {})
    final = dataclasses.replace(
        learned.fit, policy=policy.trusted(trust), history=history, seconds=dict(seconds)
    )
    return dataclasses.replace(learned, fit=final, trust=trust, **validation)


def _fit(spec: BacktestSpec, past: Timeline, room: int, progress: Progress) -> Learned:
    run, found = spec.on(past, room), []

    def tune(risk: Risk, plain: Rule, sample: Marks, rounds: int) -> Rule:
        rule = tune_rule(risk, plain, sample, rounds)
        found.append(_shrinkage(rule, run, past))
        return _shrunk(rule, found[-1].share)

    return Learned(fit(run, progress, tune), *found)


def _real(run: Spec, marker: Marker, line: Timeline) -> Sample:
    """Without their drift, so that a bet on the trend is no evidence for a hedge."""
    assert isinstance(run.market, Historical)
    return within(run, marker, line.with_drift(run.market.growth, run.schedule.dt))


def _shrinkage(rule: Rule, run: Spec, past: Timeline) -> Shrinkage:
    real = _real(run, Marker.of(run), past)
    shifted, plain = real.losses(rule), real.losses(_shrunk(rule, 0.0))
    steady = consistency(shifted, plain, run.risk, run.schedule.steps)
    share, link = float(np.clip(steady / CONVINCING, 0, 1)), None
    changes = np.diff(np.log(past.volatility))
    if past.basis == "implied" and changes.any() and np.diff(past.price).any():
        link = float(np.corrcoef(past.moves(run.schedule.dt), changes)[0, 1])
    return Shrinkage(1.0 if abs(link or 0) > LINKED else share, steady, link)


def _shrunk(rule: Rule, share: float) -> Rule:
    """The band answers to costs, which are known, so only the shifts are in doubt."""
    shifts = ("shift", "volatility_shift")
    return rule.replace(**{key: share * np.array(getattr(rule, key)) + 0.0 for key in shifts})


def _validate(trial: Fit, later: Timeline) -> tuple[Candidate, ...]:
    assert isinstance(trial.policy, Shared)
    run, real = trial.spec, _real(trial.spec, trial.marker, later)
    trusts = (0.0, *(TRUSTS if trial.history.kept != "fallback" else ()))
    losses = [real.losses(trial.policy.trusted(trust)) for trust in trusts]
    steady = functools.partial(
        consistency, theirs=losses[0], risk=run.risk, steps=run.schedule.steps
    )
    return tuple(
        Candidate(trust, run.risk(each), float(each.max()), steady(each))
        for trust, each in zip(trusts, losses, strict=True)
    )


def _choose(candidates: tuple[Candidate, ...]) -> float:
    rule, *others = candidates
    sound = (c for c in others if c.consistency >= CONVINCING and c.worst <= rule.worst)
    return min((rule, *sound), key=lambda candidate: candidate.risk).trust
