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
def ledger():
    """The equity after each bar, from cash and units, with none of the package's code."""

    def keep(closes, positions, cost=0, fee=0, per_unit=0, cash=1, borrow=0, financing=0):
        opening, units, held, path = cash, 0.0, 0, []
        for price, after, position in zip(closes, closes[1:], positions, strict=False):
            equity = cash + units * price
            if position != held:
                trade = position * equity / price - units
                cash -= trade * price + abs(trade) * (cost * price + per_unit) + fee
                units, held = units + trade, position
            cash -= borrow * max(-units * price, 0) + financing * max(units * price - equity, 0)
            cash_out = len(path) == len(positions) - 1 and units
            closing = abs(units) * (cost * after + per_unit) + fee if cash_out else 0
            path.append((cash + units * after - closing) / opening)
            if path[-1] <= 1e-6:
                return np.r_[path[:-1], np.full(len(positions) - len(path) + 1, 1e-6)]
        return np.array(path)

    return keep


@pytest.fixture(scope="session")
def net_return(ledger):
    """The log of the final equity, at the plain spec's cost."""

    def of(positions, moves):
        return np.log(ledger(np.exp(np.r_[0, np.cumsum(moves)]), positions, 0.00002)[-1])

    return of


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
        return Dataset.of(spec, spec.history.replace(real_moves="all").read(frame), fold)

    return make


@pytest.fixture(scope="session")
def plain_run(plain, ar1):
    return th.train_agent(plain, prices=ar1(0.5))


@pytest.fixture(scope="session")
def forced_run(dead, ar1):
    return th.train_agent(dead, prices=ar1(), force=True)
