"""stable-baselines3's DQN on the agent's problem. Run by `benchmarks/agent.py`.

It takes its job as JSON, which names an .npz of features and moves, and prints JSON.
"""

import json
import sys
import time

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv


class Trading(gymnasium.Env):
    """The least that does the job, so that the learner is timed and not the environment."""

    def __init__(self, features, moves, cost, episode):
        self.features, self.moves, self.cost, self.episode = features, moves, cost, episode
        self.action_space = gymnasium.spaces.Discrete(3)
        self.observation_space = gymnasium.spaces.Box(-5, 5, (features.shape[1] + 1,))

    def observe(self):
        return np.append(self.features[self.row], np.float32(self.position))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = int(self.np_random.integers(len(self.moves) - self.episode))
        self.stop, self.position = self.row + self.episode, 0
        return self.observe(), {}

    def step(self, action):
        target = (self.position, 1, -1)[action]
        reward = target * self.moves[self.row] - self.cost * abs(target - self.position)
        self.row, self.position = self.row + 1, target
        return self.observe(), reward, False, self.row == self.stop, {}


def steps_per_second(tape, settings, threads, width):
    torch.set_num_threads(threads)
    agent, scale = settings["agent"], settings["reward_scale"]
    problem = tape["features"], tape["moves"] / scale, settings["cost"] / scale, agent["episode"]
    environments = DummyVecEnv([lambda: Trading(*problem)] * width)
    model = stable_baselines3.DQN(
        "MlpPolicy",
        environments,
        policy_kwargs={"net_arch": agent["hidden"]},
        batch_size=agent["batch"],
        train_freq=agent["steps_per_update"] // width,
        gradient_steps=1,
        learning_starts=0,
        buffer_size=agent["replay"],
        gamma=agent["discount"],
        learning_rate=agent["learning_rate"],
        target_update_interval=agent["target_sync"] * agent["steps_per_update"],
        exploration_fraction=agent["exploration_share"],
        exploration_final_eps=agent["epsilon_end"],
        seed=0,
        device="cpu",
    )
    model.learn(200)  # warm up, as tailhedge's figure leaves out compiling
    began = time.perf_counter()
    model.learn(settings["steps"])
    return model.num_timesteps / (time.perf_counter() - began)


if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    tape = dict(np.load(settings["tape"]))
    counts = sorted({1, torch.get_num_threads()})
    # One environment is the library's default; one for each step of an update is its fastest.
    speeds = {
        width: max(steps_per_second(tape, settings, threads, width) for threads in counts)
        for width in (1, settings["agent"]["steps_per_update"])
    }
    print(json.dumps({"version": stable_baselines3.__version__, "steps_per_second": speeds}))
