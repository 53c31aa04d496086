"""Auditing the reward of any Gymnasium environment, with no learner."""

import contextlib
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from tailhedge.agent.env_audit import EnvAudit
from tailhedge.errors import InputError
from tailhedge.gym.monitor import Info, RewardMonitor
from tailhedge.gym.wrappers import WatchRewards, WatchVectorRewards

Policy = Callable[[Any], Any]
"""From an observation to an action."""

MAX_STEPS = 10**9
_STRETCHES = 10


def make_env(name: str, arguments: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """Make a registered environment. A name such as `module:ID` imports the module first."""
    try:
        return gymnasium.make(name, **arguments)
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        advice = "An environment of your own is named MODULE:ID, where MODULE registers it."
        raise InputError(f"cannot make '{name}': {str(error).rstrip('.')}. {advice}") from None


def audit_env(
    env: gymnasium.Env[Any, Any] | VectorEnv | str,
    steps: int = 10_000,
    seed: int = 0,
    *,
    policy: Policy | None = None,
    objective: str | None = None,
) -> EnvAudit:
    """Take steps in an environment that puts its reward's parts in `info["terms"]`, and judge them.

    The actions are random, within any `info["action_mask"]`, unless `policy` gives them.
    `objective` names the term that the others only shape.
    """
    if not (isinstance(steps, numbers.Integral) and 1 <= steps <= MAX_STEPS):
        raise InputError(f"steps should be a whole number from 1 to {MAX_STEPS:,}, got {steps}")
    if isinstance(env, str):
        with contextlib.closing(make_env(env, {})) as made:
            return audit_env(made, steps, seed, policy=policy, objective=objective)
    monitor = RewardMonitor(math.ceil(steps / _STRETCHES), lambda alert: None, objective)
    env.action_space.seed(seed)
    if isinstance(env, VectorEnv):
        _run_vector(WatchVectorRewards(env, monitor), steps, seed, policy)
    else:
        _run(WatchRewards(env, monitor), steps, seed, policy)
    return monitor.audit()


def _run(env: gymnasium.Env[Any, Any], steps: int, seed: int, policy: Policy | None) -> None:
    observation, info = env.reset(seed=seed)
    for _ in range(steps):
        action = policy(observation) if policy else _sample(env.action_space, info)
        observation, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            observation, info = env.reset()


def _run_vector(env: VectorEnv, steps: int, seed: int, policy: Policy | None) -> None:
    observations, infos = env.reset(seed=seed)
    for _ in range(math.ceil(steps / env.num_envs)):
        actions = policy(observations) if policy else _sample(env.action_space, infos)
        observations, _, terminated, truncated, infos = env.step(actions)
        ended = np.logical_or(terminated, truncated)
        if env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED and ended.any():
            observations, infos = env.reset(options={"reset_mask": ended})


def _sample(space: gymnasium.Space[Any], info: Info) -> Any:
    if "action_mask" in info and isinstance(space, gymnasium.spaces.Discrete):
        return space.sample(np.asarray(info["action_mask"], np.int8))
    return space.sample()
