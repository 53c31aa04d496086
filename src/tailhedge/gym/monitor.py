"""Watching the terms of a reward as its steps are taken, by any learner."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat

import numpy as np

from tailhedge.agent.alerts import Alert
from tailhedge.agent.env_audit import EnvAudit, Tally
from tailhedge.errors import InputError
lazy from tailhedge.spec.part import suggest

Info = Mapping[str, Any]

_BUFFER = 1000
"""Steps are only noted as they come, and added up this many at a time."""
_ROUNDING = 1e-5
"""The share of the amounts by which sums in float32 may differ."""
_NO_TERMS = 'the environment should put its reward\'s parts in info["terms"], as {name: amount}'


class RewardWarning(UserWarning):
    """A monitor has found a fault in a reward."""


def warn(alert: Alert) -> None:
    warnings.warn(alert.message, RewardWarning, stacklevel=2)


class RewardMonitor:
    """Tallies `info["terms"]`, and audits them `every` so many steps. Environments may share one.

    `alert` is given each finding once. `objective` names the term that the others only shape, by
    default any called `pnl`. A monitor is also a callback for stable-baselines3's `learn`.
    """

    def __init__(
        self,
        every: int = 10_000,
        alert: Callable[[Alert], None] = warn,
        objective: str | None = None,
    ) -> None:
        if every < 1:
            raise InputError(f"every should be at least 1 step, got {every}")
        self._every, self._alert, self._objective = every, alert, objective
        self._noted: list[tuple[SupportsFloat, dict[str, Any]]] = []
        self._room = min(every, _BUFFER)
        self._steps = self._checked = 0
        self._tallies: dict[str, Tally] = {}
        self._at_check: dict[str, Tally] = {}
        self._mismatch = Tally()
        self._history: dict[int, dict[str, float]] = {}
        self._raised: set[tuple[str, str]] = set()

    def record(self, reward: SupportsFloat, info: Info) -> None:
        """Note one step. A term that a step leaves out paid nothing."""
        try:
            # The environment may fill the same dictionary again on its next step.
            self._noted.append((reward, {**info.get("terms", {})}))
        except TypeError:
            raise InputError(_NO_TERMS) from None
        if len(self._noted) >= self._room:
            self._add_up()
            if self._steps - self._checked >= self._every:
                self._check()
            self._room = min(self._checked + self._every - self._steps, _BUFFER)

    def __call__(self, step: Info, _: object = None) -> bool:
        """Take a step from the local variables that stable-baselines3 gives a callback."""
        rewards: Sequence[float] = step["rewards"]
        # The terms add up to the reward as it was before any normalising.
        if normaliser := step["self"].get_vec_normalize_env():
            rewards = normaliser.get_original_reward()
        for reward, info in zip(rewards, step["infos"], strict=True):
            self.record(reward, info)
        return True

    def audit(self) -> EnvAudit:
        """Judge the terms on all the steps so far."""
        self._add_up()
        if not self._steps:
            raise InputError("no step has been taken yet, so there is nothing to audit")
        if not self._tallies:
            raise InputError(f"none of {self._steps:,} steps had terms; {_NO_TERMS}")
        objective = self._objective or ("pnl" if "pnl" in self._tallies else None)
        if objective and objective not in self._tallies:
            nearest = suggest(objective, self._tallies)
            raise InputError(f"the objective '{objective}' is not a term; {nearest}")
        history = self._history | self._latest_rates()
        return EnvAudit.of(self._tallies, self._steps, self._mismatch, history, objective)

    def _add_up(self) -> None:
        if not self._noted:
            return
        rewards, steps = zip(*self._noted, strict=True)
        self._noted = []
        gap = _numbers("the reward", rewards)
        sizes = np.abs(gap)
        for name in {name: None for terms in steps for name in terms}:
            amounts = _numbers(f"the term '{name}'", [terms.get(name, 0) for terms in steps])
            self._tallies[str(name)] = self._tallies.get(str(name), Tally()) + Tally.of(amounts)
            with np.errstate(invalid="ignore"):
                gap, sizes = gap - amounts, sizes + np.abs(amounts)
        self._mismatch += Tally.of(np.where(np.abs(gap) < _ROUNDING * sizes, 0, gap))
        self._steps += len(steps)

    def _latest_rates(self) -> dict[int, dict[str, float]]:
        if not (steps := self._steps - self._checked):
            return {}
        before = {name: self._at_check.get(name, Tally()).firings for name in self._tallies}
        rates = {name: (self._tallies[name].firings - before[name]) / steps for name in before}
        return {self._steps: rates}

    def _check(self) -> None:
        audit = self.audit()
        self._history, self._checked, self._at_check = audit.history, self._steps, {**self._tallies}
        for alert in audit.alerts:
            if alert.topic not in self._raised:
                self._raised.add(alert.topic)
                self._alert(alert)


def _numbers(what: str, values: Sequence[object]) -> np.ndarray:
    try:
        return np.array(values, float).reshape(len(values))
    except TypeError, ValueError:
        raise InputError(f"{what} should be one number on each step") from None
