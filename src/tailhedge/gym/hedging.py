"""The hedging problem, on the same step, marks and ledger that the hedger is scored on."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import jax
import numpy as np

from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.hedging import rollout
from tailhedge.hedging.features import FEATURES, observe
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies.base import Policy, position_unit
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.sampler import Sampler
from tailhedge.spec.part import runtime, suggest, under

SPANS = {"training": Stream.TRAIN, "validation": Stream.VALIDATION, "test": Stream.TEST}
DEFAULT_FEATURES = ("log_moneyness", "time_left", "volatility", "delta", "position", "pnl")
REACH = 2.0
"""An action of 1 holds this many full hedges."""
_BLOCK = 256
_LARGEST = float(np.finfo(np.float32).max)


class HedgingEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One path is one episode. The action, times `position_scale`, is the position to hold.

    The reward is the change in marked P&L, so an episode's rewards sum to its P&L. A learner
    that maximises the mean of that is not hedging: apply a risk measure of your own.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        features: Sequence[str] = DEFAULT_FEATURES,
        span: str = "training",
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError("problem should be a Problem or a Spec; load_spec reads a file")
        if span not in SPANS:
            raise InputError(f"span should be one of {', '.join(SPANS)}, got {span!r}")
        for name in features:
            if name not in FEATURES:
                raise InputError(f"unknown feature '{name}'; {suggest(name, FEATURES)}")
        with under("market"):
            problem = problem.replace(market=problem.market.resolved(problem.schedule))
        self._problem, self._stream, self._features = problem, SPANS[span], tuple(features)
        self._marker, self._frictions = dealt(problem)[0], problem.frictions
        self._marks, self._path, self._date = self._draw(Stream.TRAIN, 0), _BLOCK, -1
        self.position_scale = REACH * position_unit(self._marks)
        opening = _open(self._features, self._frictions, self._one_path(0))[1]
        self.action_space = gymnasium.spaces.Box(-1, 1, self.position_scale.shape)
        self.observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, opening.shape)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._path == _BLOCK:
            self._marks = self._draw(self._stream, int(self.np_random.integers(2**63)))
            self._path = 0
        self._episode = jax.device_put(self._one_path(self._path))
        self._path, self._date, self._pnl = self._path + 1, 0, 0.0
        self._state, observation = _open(self._features, self._frictions, self._episode)
        return np.array(observation, np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not 0 <= self._date < self._episode.steps:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise InputError(
                f"an action is {len(self.position_scale)} finite number(s) in an array"
            )
        wanted = _Wanted((self.position_scale * action)[:, None].astype(np.float32))
        setting = self._features, self._frictions, self._episode
        self._state, observation, pnl = _advance(
            *setting, self._state, wanted, np.int32(self._date)
        )
        reward, self._pnl, self._date = float(pnl) - self._pnl, float(pnl), self._date + 1
        info = {"pnl": self._pnl, "position": np.array(self._state.account.position)[:, 0]}
        done = self._date == self._episode.steps
        return np.array(observation, np.float32), reward, done, False, info

    def _draw(self, stream: Stream, seed: int) -> Marks:
        problem = self._problem
        sampler = Sampler(problem.market, problem.schedule, seed, problem.series, _BLOCK)
        return jax.device_get(self._marker(sampler.block(stream, 0)))

    def _one_path(self, index: int) -> Marks:
        return self._marks.map_paths(lambda x: x[..., index : index + 1])


class _Wanted(Policy):
    """The learner's action, as a policy for one step."""

    position: Any = runtime()

    def decide(self, view: View) -> Any:
        return self.position


@compiled
def _open(features: tuple[str, ...], frictions: Frictions, marks: Marks) -> Any:
    state = rollout.start(_Wanted(), frictions, marks.on(0))
    return state, observe(rollout.look(state.account, marks.on(0))[1], features)[:, 0]


@compiled
def _advance(
    features: tuple[str, ...],
    frictions: Frictions,
    marks: Marks,
    state: rollout.State,
    wanted: _Wanted,
    date: Any,
) -> Any:
    state, _ = rollout.step(wanted, frictions, state, marks.on(date))
    following = marks.on(date + 1)
    view = rollout.look(state.account, following)[1]
    final = rollout.finish(frictions, state, following).pnl
    pnl = jax.numpy.where(date + 1 == marks.steps, final, view.pnl)
    return state, observe(view, features)[:, 0], pnl[0]
