"""A trained agent, with all that it needs to act on new bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from tailhedge.agent.actions import HOLD, Sizing, best
from tailhedge.agent.environment import observe, own_inputs
from tailhedge.agent.features import Scaling, bars_needed, raw_features, source_columns
from tailhedge.agent.network import QNetwork
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.staleness import Cadence, require_fresh
from tailhedge.compute.jit import compiled
from tailhedge.data import Prices
from tailhedge.errors import InputError
from tailhedge.figures import duration


@dataclass(frozen=True)
class Decision:
    time: str
    """Of the latest bar, on which the decision is made."""
    action: str
    position: float
    target: float
    trade: float
    lag: int
    """Bars to wait before trading."""
    q_values: dict[str, float | None]
    """In units of reward; None for a masked action."""


@dataclass(frozen=True, repr=False)
class Trader:
    spec: AgentSpec
    network: QNetwork
    scaling: Scaling
    reward_scale: float
    spacing: float
    """Seconds from one training bar to the next."""
    cadences: dict[str, Cadence]

    def act(self, prices: Any, position: float, recent: Sequence[str] | None = None) -> Decision:
        """The greedy action after the last bar of a file or a frame.

        `position` counts orders that still wait out their lag. `recent` lists the actions taken
        so far, oldest first; only an agent trained with the diversity term needs it.
        """
        agent = self.spec.agent
        position, floor = float(position), agent.position_rule.floor
        if not floor <= position <= agent.max_position:
            raise InputError(
                f"a position of {position:g} is outside this agent's range of "
                f"{floor:g} to {agent.max_position:g}"
            )
        memory = self._memory(recent)
        seen = bars_needed(agent.features, agent.window)
        bars = self.spec.history.replace(end=None).read(prices, last=seen)
        self._check(bars)
        latest = self._latest(bars)
        require_fresh(
            bars, {name: self._cadence(bars, name) for name in source_columns(agent.features)}
        )
        state = self.scaling(latest)[None], np.array([position], np.float32), memory
        action, values, allowed, targets = jax.device_get(
            _decide(self.network, agent.position_rule, *state)
        )
        # The shortest decimal of a float32 is the number that the user wrote.
        target = position if action == HOLD else float(str(targets[action]))
        return Decision(
            time=bars.iso(bars.frame.index[-1]),
            action=agent.actions[action],
            position=position,
            target=target,
            trade=target - position,
            lag=agent.lag,
            q_values={
                name: self.reward_scale * float(value) if open_ else None
                for name, value, open_ in zip(agent.actions, values, allowed, strict=True)
            },
        )

    def _cadence(self, bars: Prices, column: str) -> Cadence:
        """An agent that was saved without it judges the column by these bars."""
        return self.cadences.get(column) or Cadence.fit(bars.frame[column].to_numpy(float))

    def _latest(self, bars: Prices) -> np.ndarray:
        agent, latest = self.spec.agent, []
        for name, raw in raw_features(bars, agent.features, agent.window):
            if np.isnan(raw).all():
                raise InputError(f"{bars.source} has no values for the feature '{name}'")
            latest.append(raw[-1])
        return np.array(latest)

    def _memory(self, recent: Sequence[str] | None) -> np.ndarray:
        size, actions = self.spec.reward.memory, self.spec.agent.actions
        if isinstance(recent, str):
            recent = recent.lower().replace(",", " ").split()
        if recent is None and size:
            raise InputError(
                "this agent was trained with the diversity term, so it needs its recent actions: "
                'give --recent hold,buy,... (recent=[...]), or "" if it has taken none'
            )
        if unknown := [name for name in recent or () if name not in actions]:
            names = f"{', '.join(actions[:-1])} or {actions[-1]}"
            raise InputError(f"a recent action should be {names}, got {unknown[0]!r}")
        taken = [HOLD] * size + [actions.index(name) for name in recent or ()]
        return np.array(taken[len(taken) - size :], np.int8)[:, None]

    def _check(self, bars: Prices) -> None:
        needed = bars_needed(self.spec.agent.features, self.spec.agent.window)
        if len(bars) < needed:
            raise InputError(f"this agent needs {needed} bars, and {bars.source} has {len(bars)}")
        spacing = bars.spacing.total_seconds() if bars.spacing else self.spacing
        if not 2 / 3 < spacing / self.spacing < 3 / 2:
            raise InputError(
                f"the bars of {bars.source} are {duration(spacing)} apart, and this agent was "
                f"trained on bars {duration(self.spacing)} apart"
            )


@compiled
def _decide(network: QNetwork, sizing: Sizing, features: Any, position: Any, recent: Any) -> Any:
    values = network(observe(features, own_inputs(position, recent, sizing)))
    allowed = sizing.allowed(position)
    found = best(values, allowed), values, allowed, sizing.targets(position)
    return [column[..., 0] for column in found]
