"""What watching the reward's terms costs stable-baselines3, which must be installed here."""

import statistics
import time

import gymnasium
import torch
from harness import row, table
from stable_baselines3 import DQN, PPO

from tailhedge.gym import RewardMonitor, WatchRewards

STEPS = 4096
ROUNDS = 9


class Shaped(gymnasium.Wrapper):
    """CartPole is as quick a step as any, so the wrapper's share is at its largest."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        x, reward, terminated, truncated, info = self.env.step(action)
        terms = {"alive": reward, "tilt": -abs(x[2]), "spin": -abs(x[3]), "far": -1.0 * (x[0] > 9)}
        return x, sum(terms.values()), terminated, truncated, info | {"terms": terms}


def watched() -> gymnasium.Env:
    return WatchRewards(Shaped(), RewardMonitor(every=1000, alert=lambda alert: None))


def seconds(learner: type, env: gymnasium.Env) -> float:
    model = learner("MlpPolicy", env, seed=0, device="cpu")
    began = time.perf_counter()
    model.learn(STEPS)
    return time.perf_counter() - began


def main() -> None:
    torch.set_num_threads(1)
    table("learner", "microseconds a step", "watched", "slower by")
    for learner in DQN, PPO:
        pairs = [(seconds(learner, Shaped()), seconds(learner, watched())) for _ in range(ROUNDS)]
        bare, slowed = (1e6 * statistics.median(each) / STEPS for each in zip(*pairs, strict=True))
        ratio = statistics.median(after / before for before, after in pairs)
        row(learner.__name__, f"{bare:.0f}", f"{slowed:.0f}", f"{ratio - 1:.1%}")


if __name__ == "__main__":
    main()
