import dataclasses
import json
from unittest.mock import Mock

import jax
import numpy as np
import pandas as pd
import pytest

import tailhedge as th
from tailhedge.agent import play as playing
from tailhedge.agent.actions import ACTIONS, HOLD
from tailhedge.agent.bellman import Transition
from tailhedge.agent.dqn import DQN, run_rounds
from tailhedge.agent.metrics import histogram_edges
from tailhedge.agent.play import play
from tailhedge.errors import InputError, TrainingError


def kinds(run):
    return [alert.kind for alert in run.alerts]


@pytest.mark.parametrize("seed", [0, 1])
def test_default_settings_earn_most_of_what_following_the_last_sign_earns(ar1, net_return, seed):
    frame = ar1(0.3, 60_000, seed)
    run = th.train_agent(prices=frame, costs=th.Costs(0.00002), seed=seed)
    moves = np.diff(np.log(frame["close"]))
    rule = net_return(np.sign(moves[-9001:-1]), moves[-9000:])
    assert 0.85 < run.strategies["learned"].net_return / rule < 1.1
    assert run.edge
    assert run.alerts == []


@pytest.mark.parametrize("cost", [0.00002, 0.001])
def test_on_a_random_walk_it_claims_no_edge_and_says_that_holding_is_best(ar1, cost):
    run = th.train_agent(prices=ar1(0, 60_000), costs=th.Costs(cost))
    assert not run.edge
    assert "holding_is_best" in kinds(run)
    assert cost < 0.001 or run.actions["hold"] > 0.99


def test_rare_crashes_count_in_full(plain, bars):
    """Nearly every bar rises, and the mean is well below zero."""
    moves = np.where(np.random.default_rng(0).random(60_000) < 0.02, -0.02, 0.0002)
    run = th.train_agent(prices=bars(np.exp(moves.cumsum())), costs=plain.costs)
    assert run.bars["position"].mean() < -0.5


def test_it_learns_to_trade_prices_that_alternate(plain, bars):
    run = th.train_agent(
        plain, prices=bars([100, 102] * 1500), costs=th.Costs(), agent={"steps": 60_000}
    )
    assert run.strategies["learned"].net_return == pytest.approx(
        225 * np.log(1.02 * (2 - 1 / 1.02))
    )
    # Every bar earns the most there is, so Q is at its bound and has not drifted.
    assert run.epochs[-1].q_max == pytest.approx(np.log(1.02) / (1 - 0.9), rel=0.1)
    assert "drift" not in kinds(run)


def test_scores_match_a_ledger_by_hand_and_unshaped_rewards_sum_to_them(
    plain_run, plain, dataset, ar1, net_return
):
    moves, held = np.diff(np.log(ar1(0.5)["close"]))[-450:], plain_run.bars["position"].to_numpy()
    scores = plain_run.strategies
    assert scores["learned"].net_return == pytest.approx(net_return(held, moves))
    assert scores["learned"].trades == np.count_nonzero(np.diff(held, prepend=0, append=0)) > 50
    assert scores["long"].net_return == pytest.approx(net_return(np.ones(450), moves))
    assert (scores["flat"].net_return, scores["flat"].trades) == (0, 0)
    data = dataset(ar1(0.5), plain)
    setting = data.environment, data.spans.test
    rewards = playing.total_reward(*setting, play(plain_run.trader.network, *setting))
    assert rewards == pytest.approx(scores["learned"].net_return, rel=1e-5)


@pytest.mark.parametrize("reluctance", [-100, 0, 0.6, 1])
def test_playing_in_lanes_is_playing_in_order(
    plain_run, plain, dataset, ar1, monkeypatch, reluctance
):
    data, network = dataset(ar1(0.5), plain), jax.tree.map(np.copy, plain_run.trader.network)
    network.layers[-1].bias[HOLD] += reluctance
    passes = Mock(wraps=playing._play_lanes)
    monkeypatch.setattr(playing, "_play_lanes", passes)
    in_lanes = play(network, data.environment, data.spans.test)
    assert passes.call_count < playing.LANES / 4
    monkeypatch.setattr(playing, "LANES", 1)
    in_order = play(network, data.environment, data.spans.test)
    assert in_order.position.any()
    np.testing.assert_array_equal(in_lanes.position, in_order.position)


def test_shaping_stays_out_of_the_score(forced_run, net_return):
    held, moves = forced_run.bars[["position", "move"]].to_numpy().T
    score = forced_run.strategies["learned"].net_return
    assert score == pytest.approx(net_return(held, moves))


def test_the_test_span_changes_nothing_that_is_learned(plain_run, plain, ar1):
    frame = ar1(0.5)
    frame.iloc[2550:] = 3 * ar1(seed=5).iloc[2550:]
    other = th.train_agent(plain, prices=frame, history={"real_moves": "all"})
    jax.tree.map(np.testing.assert_array_equal, other.trader.network, plain_run.trader.network)
    assert other.epochs == plain_run.epochs
    assert other.strategies != plain_run.strategies


def test_the_replay_holds_allowed_steps_on_training_bars_and_time_outs_are_not_ends(
    plain, dataset, ar1
):
    data = dataset(ar1(), plain)
    edges = histogram_edges(data.moves)
    dqn = DQN.of(plain.agent, data.environment, data.spans.training, 0.001, edges, 0)
    loop, _, made = run_rounds(dqn, dqn.start(plain.agent, 0), np.int32(0), np.int32(40))
    steps = jax.device_get(Transition.unpack(dqn.env, loop.replay[: 40 * dqn.round_steps]))
    assert made.count * plain.agent.steps_per_update == len(steps.row)
    assert steps.row.max() == data.spans.training.stop - 1
    assert not steps.ended.any()
    moves, open_ = steps.own != steps.next_own[0], steps.row < steps.row.max()
    assert not moves[HOLD, open_].any()
    np.testing.assert_array_equal(moves[1:, open_], steps.allowed[1:, open_])


def test_metrics_tell_the_story_of_a_dead_term(forced_run):
    assert [epoch.histogram is not None for epoch in forced_run.epochs] == [0, 0, 0, 1]
    before, last = forced_run.epochs[-2:]
    assert sum(last.histogram.counts) == last.steps - before.steps
    assert dataclasses.astuple(last.terms["hold_penalty"]) == (0, 0, 0, 0)
    bonus = last.terms["hold_reward"]
    assert (bonus.activation, bonus.fired) == (1, last.actions["hold"])
    assert bonus.mean == pytest.approx(0.002 * bonus.fired, rel=1e-4)
    assert bonus.share + last.terms["pnl"].share == pytest.approx(1)
    assert last.q_spread == pytest.approx(0.002, rel=0.3)
    assert last.epsilon == pytest.approx(0.1)
    assert kinds(forced_run)[:2] == ["dead", "takeover"]


def test_runaway_values_raise_one_alert_as_training_goes(plain, ar1, monkeypatch):
    start, raised = DQN.start, []

    def inflated(*arguments):
        loop = start(*arguments)
        loop.network.layers[-1].bias[:] = 10_000
        return loop

    monkeypatch.setattr(DQN, "start", inflated)
    run = th.train_agent(plain, prices=ar1(), alert=raised.append)
    assert [alert.kind for alert in raised].count("drift") == 1
    assert run.epochs[0].q_max == pytest.approx(10_000 * run.audit.reward_scale, rel=0.01)
    assert run.epochs[0].clip_rate > 0.99


def test_training_stops_on_nan(plain, ar1):
    with pytest.raises(TrainingError, match="epoch 1"):
        th.train_agent(plain, prices=ar1(), agent={"learning_rate": 1e6})


def test_an_agent_that_has_not_learned_is_not_told_that_holding_is_best(plain, ar1):
    run = th.train_agent(plain, prices=ar1(0.5), reward={"hold_reward": 1})
    assert "missed_edge" in kinds(run)
    assert "holding_is_best" not in kinds(run)


def test_seeds_give_a_spread_and_the_first_is_the_run_itself(plain_run, plain, ar1):
    run = th.train_agent(plain, prices=ar1(0.5), evaluation={"seeds": 3})
    returns = [row["strategies"]["learned"]["net_return"] for row in run.seeds["rows"]]
    assert returns[0] == plain_run.strategies["learned"].net_return
    assert len(set(returns)) == 3
    assert run.seeds["spread"]["learned"]["net_return"]["std"] == pytest.approx(
        np.std(returns, ddof=1)
    )
    assert "By training seed" in th.agent_report(run).tables


def test_folds_cover_the_test_span_once_and_carry_the_position(plain_run, plain, ar1):
    run = th.train_agent(plain, prices=ar1(0.5), evaluation={"folds": 3})
    assert run.bars.index.equals(plain_run.bars.index)
    assert [fold.spans["training"]["bars"] for fold in run.folds] == [2099, 2249, 2399]
    by_fold = sum(fold.net_return["learned"] for fold in run.folds)
    assert by_fold == pytest.approx(run.strategies["learned"].net_return)
    unmoved = np.diff(run.bars["position"], prepend=0) == 0
    np.testing.assert_array_equal(run.bars["action"] == HOLD, unmoved)
    assert "Net return by walk-forward fold" in th.agent_report(run).tables


def test_every_fold_keeps_its_agent(plain, ar1, command):
    frame, keys = ar1(0.5), {"evaluation": {"folds": 2, "rolling": True}}
    run = th.train_agent(plain, prices=frame, **keys)
    saved = th.load_agent(run.save("run"))
    assert [agent.audit for agent in saved.agents] == [agent.audit for agent in run.agents]
    assert saved.fold(1).epochs == run.fold(1).epochs != run.epochs
    frame.to_csv("bars.csv")
    _, out, _ = command("agent", "act", "run", "bars.csv", "--position=0", "--fold=1", "--json")
    first = run.fold(1).trader.act(frame, 0).q_values
    assert json.loads(out)["q_values"] == pytest.approx(first)
    assert first != pytest.approx(run.act(frame, 0).q_values)
    assert (
        "folds 1 to 2" in command("agent", "act", "run", "bars.csv", "--position=0", "--fold=3")[2]
    )


def test_a_flat_action_is_learned_where_both_sides_lose(plain, bars):
    """The price swings on two bars of four, and borrowing costs make the still ones dear."""
    frame = bars([100, 102, 100, 100] * 750, "D")
    agent = {"flat_action": True, "max_position": 2, "borrow_rate": 1.9, "financing_rate": 1.9}
    agent |= {"learning_rate": 0.002, "discount": 0.5}
    run = th.train_agent(plain, prices=frame, costs=th.Costs(0.0), agent=agent)
    np.testing.assert_array_equal(run.bars["position"], 2 * np.sign(run.bars["move"]))
    assert run.actions["flat"] == pytest.approx(0.25, abs=0.01)
    assert "This run has no costs" in th.agent_report(run)["Verdict"].text


def test_a_long_only_agent_is_never_short(plain, ar1):
    run = th.train_agent(plain, prices=ar1(0.5), agent={"long_only": True})
    assert set(run.bars["position"]) == {0, 1}
    assert run.against["flat"].verdict == "better"
    with pytest.raises(InputError, match="range of 0 to 1"):
        run.act(ar1(), -1)


def test_metrics_go_to_tensorboard(plain, ar1, tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    run = th.train_agent(plain, prices=ar1(), tensorboard=tmp_path)
    (file,), logged = tmp_path.iterdir(), {}
    with file.open("rb") as records:
        # A record is its length, a checksum, the event and another checksum.
        while header := records.read(12):
            event = events.Event.FromString(records.read(int.from_bytes(header[:8], "little")))
            logged |= {(event.step, each.tag): each.simple_value for each in event.summary.value}
            records.read(4)
    for epoch in run.epochs:
        assert logged[epoch.steps, "q_spread"] == pytest.approx(epoch.q_spread)
        assert logged[epoch.steps, "terms/pnl/fired"] == pytest.approx(epoch.terms["pnl"].fired)


@pytest.fixture(scope="module")
def elaborate(plain, ar1):
    """Every option at once, with a term of the user's that pays for holding."""
    frame = ar1(0.3)
    frame.index += pd.to_timedelta(np.arange(len(frame)) // 200, "D")
    idle = th.RewardTerm("idle", lambda step: step.action == HOLD, 0.002)
    options = {"double": True, "dueling": True, "loss": "huber", "hidden": [16], "lag": 1}
    options |= {"sizing": "step", "max_position": 2, "learning_rate": 0.002, "gaps": "close"}
    reward = th.Reward(diversity=0.004, diversity_window=20, own=[idle])
    spec = th.AgentSpec.of(plain, None, agent=options, reward=reward, costs={"per_unit": 0.001})
    return spec, frame, th.train_agent(spec, prices=frame)


def test_diversity_reaches_the_weights(elaborate):
    spec, frame, run = elaborate
    without = th.train_agent(spec, prices=frame, reward={"diversity": 0})
    assert without.actions["hold"] > 0.9
    assert min(run.actions.values()) > 0.15


def test_acting_bar_by_bar_repeats_the_scored_actions(elaborate, tmp_path):
    _, frame, run = elaborate
    saved, taken, position = th.load_agent(run.save(tmp_path)), [], 0.0
    assert (run.bars.index[0], run.bars["end"].iloc[0]) == (frame.index[2548], frame.index[2550])
    for time in run.bars.index[:45]:
        decision = saved.act(frame.loc[:time], position, taken)
        assert decision.time == time.isoformat()
        taken, position = [*taken, decision.action], decision.target
    assert taken == [ACTIONS[action] for action in run.bars["action"][:45]]
    assert len(set(taken)) == 3
    with pytest.raises(InputError, match="needs its recent actions"):
        saved.act(frame, 0)


def test_a_sweep_is_a_matched_grid_on_validation_bars(plain, plain_run, ar1):
    grid = {"costs.proportional": [0.002, 0.00002], "agent.discount": [0.9, 0.5]}
    frame = ar1(0.5)
    frame.iloc[2550:] *= 2
    sweep = th.sweep_agent(plain, grid, prices=frame, history={"real_moves": "all"})
    same = sweep.rows[2]
    assert same.value == {"costs.proportional": 0.00002, "agent.discount": 0.9}
    kept = plain_run.epochs[plain_run.kept_epoch - 1]
    assert same.strategies["learned"].net_return == pytest.approx(kept.validation_reward, rel=1e-5)
    assert sweep.trends["costs.proportional"]["hold_share"] == "rises"
    shown = th.agent_sweep_report(sweep)["Sweep"].tables[0]
    assert shown.header[-4:] == ["return", "Sharpe", "drawdown", "buy-and-hold"]
    assert shown.cells[2][-2] == f"{same.strategies['learned'].max_drawdown:.2%}"
    assert sweep.table().shape == (4, 9)


def test_a_sweep_over_files_reads_each_though_prices_were_given(plain, ar1, tmp_path):
    files = [tmp_path / "0.csv", tmp_path / "1.csv"]
    for seed, file in enumerate(files):
        ar1(seed=seed).to_csv(file)
    swept = th.sweep_agent(plain, {"history.prices": files}, prices=ar1(), agent={"steps": 1000})
    for seed, row in enumerate(swept.rows):
        first, last = ar1(seed=seed)["close"].iloc[[2099, 2549]]
        long = np.log(last / first * (1 - 0.00002) - 0.00002)
        assert row.strategies["long"].net_return == pytest.approx(long)
    with pytest.raises(th.InputError, match="lists of values"):
        th.sweep_agent(plain, {"agent.loss": "huber"}, prices=ar1())


def test_new_numbers_and_a_few_more_bars_compile_nothing(forced_run, dead, ar1, caplog):
    agent = {"steps": 3000, "epochs": 2, "episode": 9, "target_sync": 70, "lag": 1, "discount": 0}
    agent |= {"learning_rate": 0.01, "max_position": 3, "epsilon_start": 0.5, "epsilon_end": 0}
    reward = {"hold_reward": 0, "hold_penalty": 1, "movement_threshold": "half-p95"}
    keys = {"agent": agent, "reward": reward, "costs": {"proportional": 0}, "seed": 5}
    jax.config.update("jax_log_compiles", True)  # for every thread
    try:
        th.train_agent(dead, prices=ar1(count=3050), **keys)
        assert "Compiling" not in caplog.text
        jax.jit(lambda: 0)()
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" in caplog.text
