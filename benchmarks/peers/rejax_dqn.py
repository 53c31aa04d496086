"""rejax's DQN on the agent's problem. Run by `benchmarks/agent.py`.

It takes its job as JSON, which names an .npz of features and moves. For each of the job's widths
and counts of steps it trains from every seed, and prints the seconds and the test positions.
"""

import importlib.metadata
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import rejax
from flax import struct
from gymnax.environments import spaces

REPLAY = 4096
"""rejax is fastest with a replay this small."""


@struct.dataclass
class Market:
    features: jax.Array
    moves: jax.Array
    cost: float


class Trading:
    """The least that does the job, so that the learner is timed and not the environment."""

    default_params = None

    def __init__(self, episode):
        self.episode = episode

    def action_space(self, market):
        return spaces.Discrete(3)

    def observation_space(self, market):
        return spaces.Box(-5, 5, (market.features.shape[1] + 1,))

    def reset(self, key, market):
        row = jax.random.randint(key, (), 0, len(market.moves) - self.episode)
        return jnp.append(market.features[row], 0), (row, row + self.episode, jnp.zeros(()))

    def step(self, key, state, action, market):
        row, stop, position = state
        target = target_of(position, action)
        reward = target * market.moves[row] - market.cost * abs(target - position)
        going = jnp.append(market.features[row + 1], target), (row + 1, stop, target)
        done = row + 1 == stop
        then = jax.tree.map(lambda a, b: jnp.where(done, a, b), self.reset(key, market), going)
        return *then, reward, done, {}


def target_of(position, action):
    return jnp.array([position, 1, -1])[action]


def learner(market, agent, steps, width):
    return rejax.DQN.create(
        env=Trading(agent["episode"]),
        env_params=market,
        agent_kwargs={"activation": "relu"},
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        num_envs=width,
        num_epochs=width // agent["steps_per_update"],
        batch_size=agent["batch"],
        buffer_size=REPLAY,
        fill_buffer=-1,
        gamma=agent["discount"],
        learning_rate=agent["learning_rate"],
        target_update_freq=agent["target_sync"] * agent["steps_per_update"],
        polyak=0.0,
        ddqn=False,
        eps_end=agent["epsilon_end"],
        exploration_fraction=agent["exploration_share"],
    ).replace(eval_callback=lambda *_: ())


def train(algorithm, seed):
    return algorithm.train(jax.random.PRNGKey(seed))[0].q_ts.params


@jax.jit(static_argnums=0)
def positions(network, weights, features):
    def decide(position, row):
        values = network.apply(weights, jnp.append(row, position)[None])
        return (target_of(position, values.argmax()),) * 2

    return jax.lax.scan(decide, jnp.zeros(()), features)[1]


def measure(tape, job, steps, width):
    scale = job["reward_scale"]
    market = Market(
        *map(jnp.asarray, (tape["features"], tape["moves"] / scale, job["cost"] / scale))
    )
    algorithm, began = learner(market, job["agent"], steps, width), time.perf_counter()
    program = jax.jit(train).lower(algorithm, 0).compile()
    compiling, runs = time.perf_counter() - began, []
    for seed in range(job["seeds"]):
        began, used = time.perf_counter(), time.process_time()
        weights = jax.block_until_ready(program(algorithm, seed))
        runs.append({"seconds": time.perf_counter() - began, "cpu": time.process_time() - used})
        if job["play"]:
            runs[-1]["positions"] = positions(algorithm.agent, weights, tape["test"]).tolist()
    return {"steps": steps, "width": width, "compile": compiling, "runs": runs}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    if job["agent"]["hidden"] != [64, 64]:
        sys.exit("rejax's DQN has two hidden layers of 64")
    tape = dict(np.load(job["tape"]))
    results = [
        measure(tape, job, steps, width) for steps in job["steps"] for width in job["widths"]
    ]
    print(json.dumps({"version": importlib.metadata.version("rejax"), "results": results}))
