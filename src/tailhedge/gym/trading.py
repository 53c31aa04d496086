"""The agent's environment: the same step, features and reward that its own learner meets."""

import numbers
from typing import Any

import gymnasium
import jax
import numpy as np

from tailhedge.agent.account import RUIN
from tailhedge.agent.actions import HOLD
from tailhedge.agent.dataset import Dataset, Spans
from tailhedge.agent.environment import Environment, State
from tailhedge.agent.features import CLIP
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.tape import Span
from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError


class TradingEnv(gymnasium.Env[np.ndarray, Any]):
    """Actions are 0 for HOLD, 1 for BUY, 2 for SELL and 3 for any FLAT. A masked one holds.

    An episode runs over the whole of `span`, or for `episode` bars from a random start. It ends
    by truncation, since the market goes on, unless the account is ruined. The other arguments are
    as for `train_agent`. Nothing is drawn, whatever `render_mode` a learner's library passes.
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
        self.action_space = gymnasium.spaces.Discrete(len(spec.agent.actions))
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
            names = (f"{i} ({name.upper()})" for i, name in enumerate(self._env.sizing.actions))
            raise InputError(f"an action is one of {', '.join(names)}, got {action!r}")
        taken = np.array([action if self._allowed[action] else HOLD], np.int32)
        self._state, *results = _advance(self._env, self._span, self._state, taken)
        observation, self._allowed, rewards, held, log_equity = map(np.array, results)
        ruined = bool(log_equity <= RUIN)
        self._left = 0 if ruined else self._left - 1
        terms = dict(zip(self._env.names, rewards.tolist(), strict=True))
        info = {
            "action_mask": self._allowed.astype(np.int8),
            "position": float(held),
            "equity": float(np.exp(log_equity)),
            "terms": terms,
        }
        return observation, sum(terms.values()), ruined, not (ruined or self._left), info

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
    rewards = env.rewards(outcome.signals)[:, 0]
    return then, *_seen(env, then), rewards, outcome.target[0], then.balance.log_equity[0]
