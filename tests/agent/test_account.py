"""The agent's scores are those of an account."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailhedge as th
from tailhedge.agent.account import RUIN, Broker
from tailhedge.agent.scoring import Record, book_positions
from tailhedge.agent.tape import Span, Tape
from tailhedge.gym import TradingEnv

DAYS = 16


def booked(closes, positions, costs, capital=None, borrow=0.0, financing=0.0):
    closes, count = np.asarray(closes, float), len(positions)
    tape = Tape(np.diff(np.log(closes)), np.zeros(count, bool), np.ones(count), closes[:-1])
    broker = Broker(costs, capital, borrow, financing)
    return book_positions(broker, tape, np.asarray(positions, float)[:, None])


@pytest.mark.parametrize(
    ("closes", "position", "costs", "equity"),
    [
        ([100, 100], 1, th.Costs(0.005), 0.99),
        ([100, 100], 1, th.Costs(0.005, unwind=False), 0.995),
        ([100, 90], -1, th.Costs(), 1.1),
        ([100, 150], -1, th.Costs(), 0.5),
        ([100, 80], 3, th.Costs(), 0.4),
        ([100, 125], 2, th.Costs(per_unit=0.5, fixed=1), 1.5 - 4 / 100),
    ],
)
def test_one_round_trip_by_hand(closes, position, costs, equity):
    booking = booked(closes, [position], costs)
    assert np.exp(booking.balance.log_equity.item()) == pytest.approx(equity)
    assert booking.trades.item() == 2


def test_the_units_stay_between_trades():
    assert booked([100, 150, 100], [-1, -1], th.Costs()).log_return.sum() == pytest.approx(0)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-0.4, 0.4), min_size=DAYS, max_size=DAYS),
    st.lists(st.sampled_from([-3, -1, -1, 0, 0.3, 1, 1, 3]), min_size=DAYS, max_size=DAYS),
    st.lists(st.floats(0, 0.02), min_size=5, max_size=5),
)
def test_equity_agrees_with_a_ledger_of_cash_and_units(ledger, moves, positions, charges):
    closes = 50 * np.exp(np.r_[0, np.cumsum(moves)])
    cost, fee, per_unit, borrow, financing = charges
    costs = th.Costs(cost, fixed=fee, per_unit=per_unit)
    booking = booked(closes, positions, costs, 1000.0, borrow, financing)
    expected = ledger(closes, positions, cost, fee, per_unit, 1000, borrow, financing)
    np.testing.assert_allclose(np.exp(booking.log_return.cumsum()), expected, rtol=1e-7)
    np.testing.assert_allclose(np.exp(booking.balance.log_equity[:, 0]), expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_environments_rewards_add_up_to_the_ledgers_equity(ledger, bars, seed):
    generator = np.random.default_rng(seed)
    frame = bars(np.exp(generator.normal(0, 0.05, 200).cumsum()), "D")
    agent = {"max_position": 3, "sizing": "step", "flat_action": True, "borrow_rate": 0.365}
    env = TradingEnv(prices=frame, span="test", costs=th.Costs(0.001), agent=agent)
    env.reset(seed=0)
    steps = [env.step(action) for action in generator.choice(4, 30, p=[0.4, 0.2, 0.3, 0.1])]
    held = [step[4]["position"] for step in steps]
    expected = ledger(frame["close"].to_numpy()[169:], held, 0.001, borrow=0.001)
    np.testing.assert_allclose(np.exp(np.cumsum([step[1] for step in steps])), expected, rtol=1e-5)


@pytest.fixture
def doubling(bars):
    """A steady fall, which teaches the agent to sell, and then a rally in the test span."""
    moves = np.random.default_rng(0).normal(-0.004, 0.004, 3000)
    moves[2700:2800] = 0.03
    return bars(100 * np.exp(moves.cumsum()))


def test_a_ruined_account_stays_closed_and_its_run_is_valid_json(plain, doubling, tmp_path):
    run = th.train_agent(plain, prices=doubling, agent={"max_position": 30})
    score = run.strategies["learned"]
    assert (score.net_return, score.max_drawdown) == pytest.approx((RUIN, 1), abs=1e-5)
    assert (score.sharpe, score.interval) == (None, (RUIN, RUIN))
    assert (run.against["flat"].verdict, run.edge) == ("worse", False)
    assert run.bars["learned"].sum() == pytest.approx(RUIN)
    after = run.bars[run.bars["end"] > score.ruined]
    assert len(after) > 100
    assert not after[["action", "position", "learned"]].to_numpy().any()
    saved = json.loads((run.save(tmp_path / "run") / "summary.json").read_text())
    assert saved["strategies"]["learned"]["ruined"] == score.ruined
    assert "wiped out on" in th.agent_report(run)["Verdict"].text


def test_ruin_terminates_an_episode(doubling):
    env = TradingEnv(prices=doubling.iloc[2700:2800], agent={"max_position": 20})
    env.reset(seed=0)
    first, second = env.step(2), env.step(2)
    assert (first[2:4], second[2:4]) == ((False, False), (True, False))
    assert first[1] + second[1] == pytest.approx(RUIN)


def test_owning_the_asset_is_no_edge_over_a_ruined_leveraged_long(dataset, bars):
    moves = np.r_[[-0.05] * 10, np.random.default_rng(0).normal(0.02, 0.01, 190)]
    data = dataset(bars(np.exp(np.r_[0, moves.cumsum()]), "D"), agent={"max_position": 3})
    leads = Record.of(data, Span(0, 200), np.ones(200)).leads()
    verdicts = {name: lead.verdict for name, lead in leads.items()}
    assert verdicts == {"flat": "better", "long": "better", "buy_and_hold": "inconclusive"}


@pytest.mark.parametrize(
    ("file", "keys"),
    [("btcusdt_daily_2017_2022", {"duplicates": "last"}), ("vix_daily_1990_2025", {})],
)
def test_leverage_on_real_bars_is_scored_as_an_account(shared, ledger, file, keys):
    history = th.History(shared / "data" / "history" / f"{file}.csv", **keys)
    agent = {"steps": 10_000, "max_position": 3}
    run = th.train_agent(history=history, costs=th.Costs(0.0005), agent=agent)
    closes = np.exp(np.r_[0, run.bars["move"].cumsum()])
    equity = ledger(closes, run.bars["position"].to_numpy(), 0.0005)[-1]
    assert run.strategies["learned"].net_return == pytest.approx(np.log(equity))
    assert not run.edge
