import numpy as np
import pandas as pd
import pytest

import tailhedge as th

SPEC = """\
seed = 3

[history]
prices = "prices.csv"
implied_volatility = "implied.csv"
implied_volatility_scale = 0.01
test_start = 2004-07-01

[schedule]
steps = 5

[[book]]
type = "call"
strike = 100.0
quantity = -1

[costs]
proportional = 0.001

[training]
effort = "quick"
iterations = 32
"""


@pytest.fixture(scope="session")
def history():
    """Six made-up years in which implied volatility, in points, rises as the price falls."""
    dates = pd.bdate_range("2000-01-03", "2005-12-30", name="date")
    shocks, others = np.random.default_rng(0).standard_normal((2, len(dates)))
    level, logs = 0.0, []
    for shock, other in zip(shocks, others, strict=True):
        level = 0.97 * level - 0.05 * shock + 0.03 * other
        logs.append(level)
    volatility = 0.2 * np.exp(logs)
    returns = 0.001 + np.r_[0.2, volatility[:-1]] / 252**0.5 * shocks
    return pd.DataFrame(
        {"price": 40 * np.exp(returns.cumsum()), "implied": 100 * volatility}, dates
    )


@pytest.fixture(scope="session")
def spec_file(history, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    history["price"].rename("close").to_csv(folder / "prices.csv")
    history["implied"].rename("close").to_csv(folder / "implied.csv")
    (folder / "spec.toml").write_text(SPEC)
    return folder / "spec.toml"


@pytest.fixture(scope="session")
def spec(spec_file):
    return th.load_backtest_spec(spec_file)


@pytest.fixture(scope="session")
def result(spec):
    return th.backtest(spec)
