import numpy as np
import pytest

import tailhedge as th

CARRY = {"rate": 0.05, "dividend": 0.02}
HESTON = {"variance": 0.04, "long_run_variance": 0.04, "mean_reversion": 1.0, "correlation": -0.7}
JUMPS = {"volatility": 0.15, "jump_intensity": 5.0}
REVERTING = {"spot": 0.03, "level": 0.04, "mean_reversion": 3.0, "rate": 0.05}

MARKETS = {
    "gbm": th.GBM(volatility=0.2, **CARRY),
    "heston": th.Heston(vol_of_vol=2.0, **HESTON, **CARRY),
    "merton": th.Merton(jump_mean=-0.05, jump_std=0.05, **JUMPS, **CARRY),
    "kou": th.Kou(up_probability=0.3, up_mean=0.03, down_mean=0.06, **JUMPS, **CARRY),
    "garch": th.GARCH(
        long_run_variance=0.04, variance=0.06, alpha=0.02, gamma=0.15, beta=0.85,
        degrees_of_freedom=8.0, **CARRY,
    ),
    "rough_bergomi": th.RoughBergomi(
        variance=0.04, hurst=0.1, vol_of_vol=1.9, correlation=-0.9, **CARRY
    ),
    "local_volatility": th.LocalVolatility(volatility=0.2, skew=-2.0, smile=4.0, **CARRY),
    "vasicek": th.Vasicek(volatility=0.1, **REVERTING),
    "cir": th.CIR(volatility=0.8, **REVERTING),
    "two_hestons": th.Heston(
        spot=(100.0, 50.0), vol_of_vol=(0.5, 1.5), asset_correlation=0.6, rate=0.05,
        dividend=(0.02, 0.0), **HESTON,
    ),
}  # fmt: skip


@pytest.fixture(scope="session")
def markets():
    """One of each model. A copy with other numbers shares its compiled programs."""
    return MARKETS


@pytest.fixture(params=MARKETS)
def market(request):
    return MARKETS[request.param]


@pytest.fixture(scope="session")
def assert_mean():
    """Along the first axis, the mean is within four standard errors of what is expected."""

    def check(sample, expected, slack=0.0):
        sample = np.asarray(sample, float)
        error = sample.std(axis=0) / len(sample) ** 0.5
        room = 4 * error + slack + 2e-6 * np.abs(expected)
        np.testing.assert_array_less(np.abs(sample.mean(axis=0) - expected), room + 1e-12)

    return check


@pytest.fixture(scope="session")
def draw():
    """All the series that a market has, so that tests share one compiled program."""

    def paths(market, schedule, count, seed=0):
        return th.simulate(market, schedule, count, seed, market.prices_variance_swap)

    return paths
