"""The agent's environment: the same step, features and reward that its own learner meets."""

import numbers
from typing import Any

import gymnasium
import jax
import numpy as np

from tailhedge.agent.actions import ACTIONS, HOLD
from tailhedge.agent.dataset import Dataset, Spans
from tailhedge.agent.environment import Environment, Span, State
from tailhedge.agent.features import CLIP
from tailhedge.agent.spec import AgentSpec
from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError


class TradingEnv(gymnasium.Env[np.ndarray, Any]):
    """Actions are 0 for HOLD, 1 for BUY and 2 for SELL; a masked one counts as HOLD.

    An episode runs over the whole of `span`, or for `episode` bars from a random start. It ends
    by truncation, since the market goes on. The other arguments are as for `train_agent`.
    Nothing is drawn, whatever `render_mode` a learner's library passes.
    """

    def __init__(
        self,
        spec: AgentSpec | None = None,
        *,
        prices: Any = None,
        span: str = "training",
        episode: int | None = None,
        render_mode: str | None = None,
        **keys: Any,
    ) -> None:
        if span not in Spans._fields:
            raise InputError(f"span should be one of {', '.join(Spans._fields)}, got {span!r}")
        if episode is not None and not (isinstance(episode, numbers.Integral) and episode >= 1):
            raise InputError(f"episode should be a whole number, at least 1 bar, got {episode}")
        spec = AgentSpec.of(spec, prices, **keys)
        data = Dataset.of(spec, spec.history.read(prices))
        self._env, self._span, self._episode = data.environment, getattr(data.spans, span), episode
        self._left = 0
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self.observation_space = gymnasium.spaces.Box(-CLIP, CLIP, (self._env.inputs,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._left = min(self._episode or self._span.size, self._span.size)
        row = self._span.start + self.np_random.integers(self._span.size - self._left + 1)
        self._state = self._env.start([row])
        observation, self._allowed = map(np.array, _look(self._env, self._state))
        return observation, {"action_mask": self._allowed.astype(np.int8)}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._left:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if not self.action_space.contains(action):
            raise InputError(f"an action is 0 (HOLD), 1 (BUY) or 2 (SELL), got {action!r}")
        taken = np.array([action if self._allowed[action] else HOLD], np.int32)
        self._state, *results = _advance(self._env, self._span, self._state, taken)
        observation, self._allowed, rewards, held = map(np.array, results)
        self._left -= 1
        terms = dict(zip(self._env.names, rewards.tolist(), strict=True))
        info = {"action_mask": self._allowed.astype(np.int8), "position": float(held)}
        return observation, sum(terms.values()), False, not self._left, info | {"terms": terms}

    def action_masks(self) -> np.ndarray:
        """The allowed actions, under the name that maskable learners look for."""
        return self._allowed.copy()


def _seen(env: Environment, state: State) -> tuple[jax.Array, jax.Array]:
    return env.observe(state)[:, 0], env.sizing.allowed(state.position)[:, 0]


_look = compiled(_seen)


@compiled
def _advance(env: Environment, span: Span, state: State, action: Any) -> Any:
    then, outcomes = env.step(state, action, span)
    outcome = outcomes.of(action)
    return then, *_seen(env, then), env.rewards(outcome.signals)[:, 0], outcome.target[0]
