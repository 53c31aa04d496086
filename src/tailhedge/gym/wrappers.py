"""Wrappers that show every step to a `RewardMonitor`, and change nothing."""

import functools
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from tailhedge.gym.monitor import Info, RewardMonitor

_WHOLE = int, np.integer, np.bool_


class WatchRewards[O, A](gymnasium.Wrapper[O, A, O, A], gymnasium.utils.RecordConstructorArgs):
    """Audits an environment's `info["terms"]` while any learner trains on it."""

    def __init__(self, env: gymnasium.Env[O, A], monitor: RewardMonitor | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self.monitor = monitor or RewardMonitor()

    def step(self, action: A) -> tuple[O, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.monitor.record(result[1], result[4])
        return result


class WatchVectorRewards(VectorWrapper):
    """Does the same for a Gymnasium vector environment, in any mode of resetting.

    The terms in its infos are always floats.
    """

    def __init__(self, env: VectorEnv, monitor: RewardMonitor | None = None) -> None:
        super().__init__(env)
        self.monitor = monitor or RewardMonitor()
        mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._resets_late = AutoresetMode(mode) == AutoresetMode.NEXT_STEP
        self._resetting = np.zeros(env.num_envs, bool)
        env.unwrapped._add_info = functools.partial(_add_info, env.unwrapped)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._resetting[(options or {}).get("reset_mask", slice(None))] = False
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        result = _, rewards, terminated, truncated, infos = self.env.step(actions)
        # A step that only resets an environment pays nothing, and is no decision.
        for index in np.flatnonzero(~self._resetting):
            info = _info_of(infos, index) if isinstance(infos, Mapping) else infos[index]
            self.monitor.record(rewards[index], info.get("final_info", info))
        if self._resets_late:
            self._resetting = np.logical_or(terminated, truncated)
        return result


def _add_info(
    env: VectorEnv, vector_infos: dict[str, Any], env_info: dict[str, Any], env_num: int
) -> dict[str, Any]:
    """Keep `0` from one environment from cutting the `-0.5` of the next to a whole number.

    Gymnasium gives each array of infos the type of its first entry, and has no public hook there.
    """
    if isinstance(terms := env_info.get("terms"), Mapping):
        floats = {name: float(x) if isinstance(x, _WHOLE) else x for name, x in terms.items()}
        env_info = env_info | {"terms": floats}
    return type(env)._add_info(env, vector_infos, env_info, env_num)


def _info_of(infos: Info, index: np.intp) -> Info:
    """Take one environment's terms from the arrays that hold those of all."""
    if "final_info" in infos and infos["_final_info"][index]:
        infos = infos["final_info"]
    terms = infos.get("terms", {})
    if not isinstance(terms, Mapping):
        return {"terms": terms[index]}
    # Beside each array is a mask, named with an underscore, of the environments that gave it.
    masks = {f"_{name}" for name in terms}
    return {"terms": {name: values[index] for name, values in terms.items() if name not in masks}}
