import functools

import jax
import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.jit import compiled
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.preparation import with_numbers

CARRY = th.GBM(volatility=0.25, rate=0.05, dividend=0.01)


@pytest.fixture(scope="session")
def carry():
    return CARRY


@pytest.fixture(scope="session")
def marker_of():
    def make(book, steps=12, market=CARRY):
        return Marker.of(th.Problem(market, th.Schedule(steps), book))

    return make


@pytest.fixture(scope="session")
def mark(marker_of):
    """Marks of a book along prices of shape (paths, steps + 1), in NumPy."""

    def marks(book, prices, market=CARRY):
        prices = np.asarray(prices, np.float32)
        return jax.device_get(marker_of(book, prices.shape[1] - 1, market)({"spot": prices}))

    return marks


@pytest.fixture(scope="session")
def lognormal():
    """Risk-neutral daily paths, drawn without the package's own markets."""

    @functools.lru_cache(2)
    def draw(paths, steps, market=CARRY, spot=100.0):
        spread = market.volatility / 252**0.5
        drift = (market.rate - market.dividend) / 252 - spread**2 / 2
        returns = drift + spread * np.random.default_rng(7).standard_normal((paths, steps))
        return spot * np.exp(np.pad(returns.cumsum(axis=1), [(0, 0), (1, 0)]))

    return draw


@pytest.fixture(scope="session")
def unit_greeks():
    """A formula leg's greeks. Legs of one type share a compiled program, as they do in a book."""
    program = compiled(lambda leg, memory, now: leg.greeks(memory, now))

    def greeks(leg, memory, now, dtype=np.float64):
        numbers = with_numbers(leg)
        memory, now = jax.tree.map(lambda x: np.resize(x, 64).astype(dtype), (memory, now))
        with jax.enable_x64(dtype == np.float64):
            return jax.device_get(program(numbers, memory, now))

    return greeks
