"""Tests that keep to `BARS` bars and the same terms share compiled programs."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tailhedge as th
from tailhedge.agent.dataset import Dataset

BARS = 3000


def _bars(closes, step="min"):
    times = pd.date_range("2024-01-01", periods=len(closes), freq=step, name="time")
    return pd.DataFrame({"close": np.asarray(closes, float)}, times)


@pytest.fixture(scope="session")
def bars():
    """A frame of these closes, a minute apart."""
    return _bars


@pytest.fixture(scope="session")
def ar1():
    """Bars whose log returns are AR(1), with shocks of 0.1%."""

    def make(coefficient=0.0, count=BARS, seed=0):
        shocks = np.random.default_rng(seed).normal(0, 0.001, count)
        return _bars(100 * np.exp(lfilter([1], [1, -coefficient], shocks).cumsum()))

    return make


@pytest.fixture(scope="session")
def plain():
    return th.AgentSpec(costs=th.Costs(0.00002), agent=th.Agent(steps=20_000, epochs=4))


@pytest.fixture(scope="session")
def shaped(plain):
    return plain.replace(reward=th.Reward(hold_reward=0.002, hold_penalty=0.003))


@pytest.fixture(scope="session")
def dead(shaped):
    return shaped.changed({"reward.hold_penalty": 0.5, "reward.movement_threshold": 0.02})


@pytest.fixture(scope="session")
def dataset():
    def make(frame, spec=None, fold=0, **keys):
        spec = th.AgentSpec.of(spec, frame, **keys)
        return Dataset.of(spec, spec.history.read(frame), fold)

    return make


@pytest.fixture(scope="session")
def plain_run(plain, ar1):
    return th.train_agent(plain, prices=ar1(0.5))


@pytest.fixture(scope="session")
def forced_run(dead, ar1):
    return th.train_agent(dead, prices=ar1(), force=True)
