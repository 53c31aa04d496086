"""Watching a strategy at work, on study paths so that the test paths stay sealed."""

import collections
import dataclasses
from typing import Any

import jax
import numpy as np

from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.hedging import rollout
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Delta, Policy, Rule, Shared, WhalleyWilmott
from tailhedge.hedging.policies.base import position_unit
from tailhedge.markets.paths import Paths
from tailhedge.spec.subclasses import effective_class
from tailhedge.studies.fit import Fit

_NAMES = {"future": "futures", "variance_swap": "variance swaps", "call": "calls", "put": "puts"}


@dataclasses.dataclass(frozen=True, repr=False)
class Trace:
    """Every decision on one block of paths. H counts the hedge instruments."""

    fit: Fit
    policy: Policy
    paths: Paths
    spot: np.ndarray
    """(steps + 1, paths): of the first asset."""
    delta: np.ndarray
    """(steps, H, paths): the neutral position, in vega too if any instrument has vega."""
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
    def reference(self) -> str:
        """The strategy that holds `delta`."""
        return "delta" if all(hedge.linear for hedge in self.fit.spec.hedges) else "delta_vega"

    @property
    def instruments(self) -> list[str]:
        hedges = self.fit.spec.hedges
        names = [_NAMES.get(hedge.tag, hedge.tag or type(hedge).__name__) for hedge in hedges]
        counts = collections.Counter(names)
        return [name if counts[name] == 1 else f"{name} {i}" for i, name in enumerate(names)]


def runs_in_numpy(policy: Policy) -> bool:
    """A study calls a policy too few times to repay compiling it, so these are not compiled."""
    return effective_class(policy) in (Shared, Rule, WhalleyWilmott, Delta)


def trace(fit: Fit, strategy: str | Policy = "learned") -> Trace:
    """`strategy` names one of the fit's, or is a policy that is ready to decide."""
    policy = fit.strategy(strategy) if isinstance(strategy, str) else strategy
    paths = fit.sampler.block(Stream.STUDY, 0)
    policy, paths, marks = jax.device_get((policy, paths, fit.marker(paths)))
    _, (before, after, pnl, active) = replay(policy, fit.spec.frictions, marks, marks.steps)
    delta = marks.delta if marks.vega_hedge is None else marks.delta + marks.vega_hedge
    units = position_unit(marks)
    units[units == 0] = 1
    activity = {name: float(flags.mean()) for name, flags in active.items()}
    return Trace(fit, policy, paths, marks.spot, delta[:-1], before, after, pnl, activity, units)


def replay(
    policy: Policy, frictions: Frictions, marks: Marks, steps: int
) -> tuple[rollout.State, Any]:
    """The state after `steps` decisions, and what was recorded of each, with dates first."""
    advance = _advance if runs_in_numpy(policy) else _compiled_advance
    state, records = jax.device_get(rollout.start(policy, frictions, marks.on(0))), []
    for date in range(steps):
        state, record = advance(policy, frictions, state, marks.on(date))
        records.append(record)
    return state, jax.tree.map(lambda *dates: np.stack(dates), *records) if records else None


def _advance(
    policy: Policy, frictions: Frictions, state: rollout.State, marks: Marks
) -> tuple[rollout.State, Any]:
    state, turn = rollout.step(policy, frictions, state, marks)
    active = policy.activity(turn.view) | turn.doubts
    return state, (turn.view.position, state.account.position, turn.view.pnl, active)


_compiled_advance = compiled(_advance)
