import numpy as np
import pandas as pd
import pytest

import tailhedge as th
from tailhedge.agent.actions import BUY, HOLD, SELL, best
from tailhedge.agent.features import bars_needed, raw_features
from tailhedge.agent.scoring import Record
from tailhedge.agent.tape import Span
from tailhedge.data import read_prices
from tailhedge.errors import InputError

EVERY_FEATURE = ("returns", "ohlc", "volume", "volatility", "time_of_day", "signal")


@pytest.mark.parametrize(
    ("agent", "position", "targets", "allowed"),
    [
        ({"max_position": 3}, 0, [0, 3, -3], [1, 1, 1]),
        ({"long_only": True}, 0, [0, 1, 0], [1, 1, 0]),
        ({"long_only": True}, 1, [1, 1, 0], [1, 0, 1]),
        ({"flat_action": True}, 0, [0, 1, -1, 0], [1, 1, 1, 0]),
        ({"flat_action": True}, -1, [-1, 1, -1, 0], [1, 1, 0, 1]),
        ({"max_position": 3}, 3, [3, 3, -3], [1, 0, 1]),
        ({"max_position": 3, "sizing": "step"}, 1, [1, 2, 0], [1, 1, 1]),
        ({"max_position": 3, "sizing": "step"}, -3, [-3, -2, -3], [1, 1, 0]),
    ],
)
def test_an_action_that_would_trade_nothing_is_masked(agent, position, targets, allowed):
    rule = th.Agent(**agent).position_rule
    assert rule.targets(position).tolist() == targets
    assert rule.allowed(position).tolist() == allowed


def test_the_greedy_choice_passes_over_a_masked_action_and_holds_on_a_tie():
    values = np.array([[0.0, 0, 1], [9, 9, 1], [1, 1, 1]])
    allowed = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    assert best(values, allowed).tolist() == [BUY, SELL, HOLD]


@pytest.fixture
def full(ar1):
    frame, noise = ar1(count=400), np.random.default_rng(1).uniform(1, 1.001, (4, 400))
    close = frame["close"]
    frame = frame.assign(open=close * noise[0], high=close * 1.002, low=close / noise[1])
    return frame.assign(volume=1e6 * noise[2], signal=noise[3])


@pytest.mark.parametrize("lag", [0, 3])
def test_inputs_and_thresholds_use_the_past_and_scaling_the_training_span(dataset, full, lag):
    keys = {
        "agent": {"features": EVERY_FEATURE, "lag": lag},
        "reward": {"movement_threshold": "half-p95"},
    }
    changed = full.copy()
    changed.iloc[280:] *= np.linspace(2, 3, 120)[:, None]
    one, other = dataset(full, **keys), dataset(changed, **keys)
    np.testing.assert_array_equal(one.scaling, other.scaling)
    np.testing.assert_array_equal(one.threshold[:280], other.threshold[:280])
    differs = (one.environment.tape.features != other.environment.tape.features).any(axis=1)
    assert differs.argmax() == 280 + lag


def test_the_first_input_is_the_last_return_and_the_reward_is_the_next(dataset, bars):
    moves = np.random.default_rng(0).normal(0, 0.01, 99)
    data = dataset(bars(np.exp(np.r_[0, moves.cumsum()])))
    tape, (mean, std) = data.environment.tape, data.scaling
    np.testing.assert_allclose(tape.move[:99], moves, rtol=1e-5)
    np.testing.assert_allclose(tape.features[1:100, 0] * std[0] + mean[0], moves, atol=1e-7)
    assert mean[0] == pytest.approx(moves[:68].mean())


def test_the_bars_said_to_be_needed_give_the_same_inputs_as_all_of_them(full):
    def latest(frame):
        return [raw[-1] for _, raw in raw_features(read_prices(frame), EVERY_FEATURE, 8)]

    np.testing.assert_allclose(latest(full.tail(bars_needed(EVERY_FEATURE, 8))), latest(full))


def test_a_share_split_is_no_move(dataset, full):
    split = full.assign(adj_close=full["close"])
    split.loc[split.index[:200], ["open", "high", "low", "close"]] *= 4
    one, other = (dataset(f, agent={"features": ["ohlc"]}).environment.tape for f in (full, split))
    np.testing.assert_allclose(one.features, other.features, atol=1e-5)


def test_spans_are_in_time_order_and_folds_walk_forward(dataset, ar1):
    frame = ar1(count=1000)
    data = dataset(frame)
    assert [data.times[span.start] for span in data.spans] == list(frame.index[[1, 700, 850]])
    folds = [dataset(frame, fold=n, evaluation={"folds": 3}).spans for n in range(3)]
    assert [tuple(fold.test) for fold in folds] == [(849, 899), (899, 949), (949, 999)]
    assert all(f.training.stop == f.validation.start == f.test.start - 150 for f in folds)


def test_spans_start_on_dates_and_rolling_folds_keep_their_length(dataset, bars):
    frame, dates = bars(np.arange(100, 466), "D"), {"test_start": "2024-11-02"}
    data = dataset(frame, evaluation=dates)
    assert (data.describe(data.spans.test)["first"], data.spans.validation.size) == (
        "2024-11-02",
        55,
    )
    dates |= {"validation_start": "2024-07-01", "folds": 3, "rolling": True}
    first, _, last = folds = [dataset(frame, fold=n, evaluation=dates) for n in range(3)]
    assert first.describe(first.spans.validation)["first"] == "2024-07-01"
    assert [fold.spans.training.size for fold in folds] == [181, 181, 181]
    assert last.scaling.mean[0] == pytest.approx(last.moves[39:220].mean())


@pytest.mark.parametrize(
    ("gaps", "equity", "trades"), [("hold", 2 - 0.003, 2), ("close", 0.998**2, 4)]
)
def test_a_position_is_held_through_a_gap_or_closed_before_it(dataset, bars, gaps, equity, trades):
    frame = bars([100] * 50 + [200] * 50)
    frame.index += pd.to_timedelta(np.repeat([0, 12], 50), "h")
    data = dataset(frame, agent={"gaps": gaps}, costs=th.Costs(0.001))
    whole = Span(0, len(data.moves))
    score = Record.of(data, whole, np.zeros(whole.size)).score("long")
    assert (score.net_return, score.trades) == (pytest.approx(np.log(equity)), trades)
    assert np.flatnonzero(data.environment.tape.ends).tolist() == [48] * (gaps == "close")


def test_sharpe_and_drawdown_by_hand(dataset, bars):
    moves = np.resize([0.03, -0.01, -0.02, 0.04], 100)
    data = dataset(bars(np.exp(np.r_[0, moves.cumsum()]), "D"))
    score = Record.of(data, Span(0, 100), np.ones(100)).score("learned")
    assert score.max_drawdown == pytest.approx(1 - np.exp(-0.03))
    simple = np.expm1(moves)
    assert score.sharpe == pytest.approx(simple.mean() / simple.std(ddof=1) * np.sqrt(365.25))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agent": {"features": ["return"]}}, "agent.features.*did you mean 'returns'"),
        ({"agent": {"features": ["volume"]}}, "needs a column for volume"),
        ({"agent": {"features": ["time_of_day"]}}, "needs intraday bars"),
        ({"agent": {"window": 90}}, "leaves 69 in the training span"),
        ({"agent": {"sizing": "step", "max_position": 1.5}}, "agent.max_position"),
        ({"agent": {"discont": 0.5}}, "did you mean 'discount'"),
        ({"costs": {"volatility_spread": 0.1}}, "costs.volatility_spread"),
        ({"reward": {"movement_threshold": 2}}, "write 0.02"),
        ({"reward": {"hold_penalty": -1}}, "reward.hold_penalty"),
        ({"evaluation": {"test_start": "2030-01-01"}}, "test_start: should be within the bars"),
        ({"evaluation": {"validation_start": "2024-04-08"}}, "set evaluation.test_start too"),
        ({"agent": {"borrow_rate": 5}}, "write 0.05"),
        ({"evaluation": {"test": 0.9}}, "evaluation.test"),
    ],
)
def test_bad_settings_name_their_key(dataset, bars, keys, message):
    with pytest.raises(InputError, match=message):
        dataset(bars(np.arange(100, 200), "D"), **keys)


def test_a_price_below_zero_is_refused_by_date(dataset, bars):
    with pytest.raises(InputError, match="2024-01-03"):
        dataset(bars([5, 4, -3] + [4] * 100, "D"))


def test_a_dict_sets_only_the_keys_that_it_names():
    spec = th.AgentSpec.of(th.AgentSpec(agent=th.Agent(lag=2)), None, agent={"steps": 10})
    assert (spec.agent.lag, spec.agent.steps) == (2, 10)
