"""One fit on the past. The network is trusted only as far as later real prices bear it out."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tailhedge.backtesting.episodes import driftless
from tailhedge.backtesting.evidence import consistency
from tailhedge.backtesting.rule import CautiousTuner, Shrinkage
from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.compute.progress import Progress
from tailhedge.hedging.policies import Shared
from tailhedge.markets.timeline import Timeline
from tailhedge.risk import RiskMeasure
from tailhedge.studies.fit import Fit, fit

VALIDATION_SHARE = 0.35
FEWEST_VALIDATION_EPISODES = 24
"""End to end. On a shorter span no network is tried."""
TRUSTS = {0.25: 0.0, 0.5: 1.0, 1.0: 3.0}
"""The shares of the network's correction that are candidates, and the consistency each needs."""
WORST_MARGIN = 0.05
"""By this share a candidate's worst loss may exceed the greater of delta's and the rule's."""


class Candidate(NamedTuple):
    """A share of the network's correction, on the validation episodes. With none, the rule."""

    trust: float
    risk: float
    worst: float
    consistency: float
    """Of its gain over the rule."""
    passed: bool


class Validation(NamedTuple):
    first: int
    """The bar on which the span begins."""
    candidates: tuple[Candidate, ...]

    @property
    def trust(self) -> float:
        return min((c for c in self.candidates if c.passed), key=lambda c: c.risk).trust


@dataclasses.dataclass(frozen=True, repr=False)
class Learned:
    fit: Fit
    shrinkage: Shrinkage
    trust: float | None = None
    """The share of the correction that is applied. None for a policy not built on the rule."""
    validation: Validation | None = None


def learn(spec: BacktestSpec, past: Timeline, room: int, progress: Progress) -> Learned:
    """Try the network on the early past and judge it on the rest; then fit on all of the past."""
    if not isinstance(spec.policy, Shared):
        return _fit(spec, past, room, progress)
    split, trial, validation = round(len(past) * (1 - VALIDATION_SHARE)), None, None
    if len(past) - split >= FEWEST_VALIDATION_EPISODES * spec.schedule.steps:
        trial = _fit(spec, past[:split], room, progress).fit
        validation = _validate(trial, past, split)
    if not (trust := validation.trust if validation else 0.0):
        spec = spec.replace(training=spec.training.replace(iterations=0, epochs=None))
    learned = _fit(spec, past, room, progress)
    policy, history = learned.fit.policy, learned.fit.history
    assert isinstance(policy, Shared)
    if not trust or history.kept == "fallback":
        trust, history = 0.0, dataclasses.replace(history, kept="fallback")
    seconds = {k: x + (trial.seconds[k] if trial else 0) for k, x in learned.fit.seconds.items()}
    final = dataclasses.replace(
        learned.fit, policy=policy.trusted(trust), history=history, seconds=seconds
    )
    return Learned(final, learned.shrinkage, trust, validation)


def _fit(spec: BacktestSpec, past: Timeline, room: int, progress: Progress) -> Learned:
    run = spec.on(past, room)
    tuner = CautiousTuner(run, past)
    return Learned(fit(run, progress, tuner), tuner.shrinkage)


def _validate(trial: Fit, past: Timeline, first: int) -> Validation:
    assert isinstance(trial.policy, Shared)
    run, real = trial.spec, driftless(trial.spec, trial.marker, past[first:])
    trusts = () if trial.history.kept == "fallback" else TRUSTS
    tried = {trust: real.losses(trial.policy.trusted(trust)) for trust in trusts}
    rule, delta = (real.losses(trial.strategies[name]) for name in ("rule", "delta"))
    return Validation(first, judge(tried, rule, delta, run.risk, run.schedule.steps))


def judge(
    tried: dict[float, np.ndarray],
    rule: np.ndarray,
    delta: np.ndarray,
    risk: RiskMeasure,
    steps: int,
) -> tuple[Candidate, ...]:
    """The rule and each trust that was tried, from their losses in the same episodes."""
    candidates = [Candidate(0.0, risk(rule), float(rule.max()), 0.0, True)]
    worst = max(rule.max(), delta.max())
    for trust, losses in tried.items():
        steady = consistency(losses, rule, risk, steps)
        gains = steady > TRUSTS[trust] and risk(losses) < risk(rule)
        passed = bool(gains and losses.max() <= worst + WORST_MARGIN * abs(worst))
        candidates.append(Candidate(trust, risk(losses), float(losses.max()), steady, passed))
    return tuple(candidates)
