"""Watching a strategy at work, on study paths so that the test paths stay sealed."""

import collections
import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.rollout import rollout
from tailhedge.markets.paths import Paths
from tailhedge.spec.part import suggest
from tailhedge.studies.fit import Fit


@dataclasses.dataclass(frozen=True, repr=False)
class Trace:
    """Every decision on one block of paths. H counts the hedge instruments."""

    fit: Fit
    policy: Policy
    paths: Paths
    spot: np.ndarray
    """(steps + 1, paths): of the first asset."""
    delta: np.ndarray
    """(steps, H, paths)"""
    before: np.ndarray
    """(steps, H, paths): the position coming into each decision."""
    after: np.ndarray
    """(steps, H, paths)"""
    pnl: np.ndarray
    """(steps, paths): the running P&L that the policy saw."""
    activity: dict[str, float]
    """The share of decisions at which each of the policy's conditional terms was active."""
    units: np.ndarray
    """(H,): the size of a full hedge in each instrument."""

    @property
    def instruments(self) -> list[str]:
        names = [hedge.tag or type(hedge).__name__ for hedge in self.fit.spec.hedges]
        counts = collections.Counter(names)
        return [name if counts[name] == 1 else f"{name} {i}" for i, name in enumerate(names)]


def trace(fit: Fit, strategy: str | Policy = "learned") -> Trace:
    """`strategy` names one of the fit's, or is a policy that is ready to decide."""
    if isinstance(strategy, str) and strategy not in fit.strategies:
        raise InputError(f"unknown strategy '{strategy}'; {suggest(strategy, fit.strategies)}")
    policy = fit.strategies[strategy] if isinstance(strategy, str) else strategy
    paths = fit.sampler.block(Stream.STUDY, 0)
    marks = fit.marker(paths)
    delta, before, after, pnl, active = jax.device_get(_record(policy, fit.spec.frictions, marks))
    paths, marks = jax.device_get((paths, marks))
    units = position_unit(marks)
    units[units == 0] = 1
    activity = {name: float(flags.mean()) for name, flags in active.items()}
    return Trace(fit, policy, paths, marks.spot, delta, before, after, pnl, activity, units)


@compiled
def _record(policy: Policy, frictions: Frictions, marks: Marks) -> Any:
    def record(view: View, position: Array) -> Any:
        return view.delta, view.position, position, view.pnl, policy.activity(view)

    return rollout(policy, frictions, marks, record)[1]
