import math

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import tailhedge as th
from tailhedge.errors import InputError
from tailhedge.gym import HedgingEnv, TradingEnv

MOVES = np.random.default_rng(0).normal(0, 0.01, 199)
BARS = pd.DataFrame(
    {"close": np.exp(np.r_[0, MOVES.cumsum()])}, pd.date_range("2024-01-01", periods=200)
)


@pytest.mark.filterwarnings("error::UserWarning")
def test_both_environments_pass_the_checker(tiny_spec):
    check_env(gymnasium.make("tailhedge/Trading-v0", prices=BARS, episode=20).unwrapped)
    check_env(gymnasium.make("tailhedge/Hedging-v0", problem=tiny_spec).unwrapped)


def test_both_take_the_render_mode_that_learners_pass(tiny_spec):
    for env in TradingEnv(prices=BARS, render_mode=None), HedgingEnv(tiny_spec, render_mode=None):
        assert env.reset(seed=0)[0] in env.observation_space


def test_trading_rewards_sum_to_the_net_return_and_a_masked_action_holds():
    env = TradingEnv(prices=BARS, span="test", costs=th.Costs(0.001))
    env.reset(seed=0)
    steps = [env.step(action) for action in [1] * 10 + [2] * 20]
    rise, later = np.exp([MOVES[-30:-20].sum(), MOVES[-20:].sum()])
    short = rise - 0.001
    expected = np.log(short * (2 - later) - 0.001 * (rise + short + short * later))
    assert steps[-1][4]["equity"] == pytest.approx(np.exp(expected))
    assert sum(step[1] for step in steps) == pytest.approx(expected, abs=1e-6)
    assert [step[2:4] for step in steps] == [(False, False)] * 29 + [(False, True)]
    assert steps[0][4]["action_mask"].tolist() == [1, 0, 1]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_diversity_pays_the_entropy_of_the_last_hundred_actions():
    env = TradingEnv(prices=BARS, reward=th.Reward(diversity=1))
    env.reset(seed=0)
    paid = [env.step(action)[4]["terms"]["diversity"] for action in [1, 0, 2, 0] * 30]
    assert np.mean(paid[-20:]) == pytest.approx(1.5 * np.log(2))


def test_hedging_rewards_sum_to_the_pnl_of_the_ledger(tiny_spec):
    env = HedgingEnv(tiny_spec, features=["log_moneyness"])

    def episode(units):
        env.reset(seed=3)
        steps = [env.step(np.array([units]) / env.position_scale) for _ in range(5)]
        assert [step[2] for step in steps] == [False] * 4 + [True]
        return sum(step[1] for step in steps), steps

    (naked, _), (hedged, steps), (doubled, _) = episode(0.0), episode(0.5), episode(1.0)
    assert steps[0][4]["position"] == pytest.approx([0.5])
    assert doubled - naked == pytest.approx(2 * (hedged - naked), abs=1e-4)
    spot = float(env._episode.prices[-1, 0, 0])
    assert doubled - naked == pytest.approx(spot - 100 - 0.001 * (100 + spot), abs=1e-4)
    premium = 100 * math.erf(0.1 * math.sqrt(5 / 252 / 2))
    assert naked == pytest.approx(premium - max(spot - 100, 0), abs=1e-4)


def test_a_history_is_read_and_its_book_is_dealt_at_the_fair_premium(tiny_spec):
    spec = tiny_spec.replace(market=th.Historical(sample="sp500"))
    env = HedgingEnv(spec)
    env.reset(seed=0)
    pnl = sum(env.step(np.zeros(1))[1] for _ in range(5))
    payoff = max(float(env._episode.prices[-1, 0, 0]) - 100, 0)
    spot = np.asarray(th.simulate(spec.market, spec.schedule, 200_000)["spot"])
    assert pnl + payoff == pytest.approx(np.maximum(spot[:, -1] - 100, 0).mean(), rel=0.01)


def test_bad_arguments_are_explained(tiny_spec):
    with pytest.raises(InputError, match="span should be"):
        TradingEnv(prices=BARS, span="train")
    with pytest.raises(InputError, match="did you mean 'delta'"):
        HedgingEnv(tiny_spec, features=["detla"])
