"""The HOLD penalty, from the reward to the trained policy."""

import jax
import numpy as np
import pytest

import tailhedge as th
from tailhedge.agent import trace as tracing
from tailhedge.agent.actions import BUY, HOLD, SELL
from tailhedge.agent.bellman import Batch, Bellman, Transition, optimiser, td_target
from tailhedge.agent.network import QNetwork
from tailhedge.agent.trace import trace
from tailhedge.compute.jit import compiled
from tailhedge.compute.layers import Layer

ROWS = np.arange(20, 84)


@compiled
def step(env, span):
    state = env.start(ROWS)
    _, outcomes = env.step(state, np.full(len(ROWS), HOLD), span)
    return Transition.of(env, state, outcomes, env.rewards(outcomes.signals).sum(axis=0))


@pytest.fixture
def take(dataset, shaped, ar1):
    """Every action on each of `ROWS`, from flat, under a weight of the penalty."""

    def take(weight):
        data = dataset(ar1(), shaped, reward={"hold_penalty": weight, "movement_threshold": 0.001})
        return data.environment, jax.device_get(step(data.environment, data.spans.training))

    return take


@pytest.fixture
def moves(ar1):
    return np.diff(np.log(ar1()["close"]))[ROWS]


def targets(bellman, env, online, target, steps):
    return bellman.targets(env.sizing, online, target, steps, env.tape.features[steps.row + 1])


def constant(*values):
    """A network that gives these values whatever it sees."""
    return QNetwork((Layer(np.zeros((3, 9), "f"), np.array(values, "f")),), dueling=False)


def test_the_penalty_appears_in_the_reward_of_a_hold_and_of_no_trade(take, moves):
    large = np.abs(moves) >= 0.001
    assert 0 < large.mean() < 1
    np.testing.assert_allclose(take(0.5)[1].reward[HOLD], np.where(large, -0.5, 0.002))
    np.testing.assert_allclose(take(0.5)[1].reward[BUY], np.log(np.exp(moves) - 0.00002), atol=1e-9)


def test_the_reward_is_linear_in_the_weight(take):
    none, one, three = (take(weight)[1].reward[HOLD] for weight in (0, 0.25, 0.75))
    assert (one != none).any()
    np.testing.assert_allclose(three - none, 3 * (one - none))


def test_the_penalty_lowers_the_td_target_and_its_gradient_lowers_q_of_hold(take, moves):
    network = QNetwork.of(th.Agent(hidden=[8]), 9, np.random.default_rng(0))
    bellman = Bellman.of(th.Agent(), 0.01)

    @compiled
    def descend(env, steps):
        batch = Batch.of(
            steps, env.tape.features[ROWS], targets(bellman, env, network, network, steps)
        )
        slope = jax.grad(bellman.loss)(network, batch)
        moved = jax.tree.map(lambda weight, change: weight - 0.01 * change, network, slope)
        return batch.target[HOLD], moved(batch.observation).mean(axis=1)

    (target_on, q_on), (target_off, q_off) = (descend(*take(w)) for w in (0.005, 0))
    np.testing.assert_allclose(target_on - target_off, -0.5 * (abs(moves) >= 0.001), atol=1e-6)
    fall = np.asarray(q_off - q_on)
    assert fall[HOLD] > max(fall[BUY], fall[SELL], 0)


def test_a_heavier_penalty_lowers_the_share_of_hold_after_training(shaped, ar1):
    sweep = th.sweep_agent(shaped, {"reward.hold_penalty": [0, 0.003, 0.02]}, prices=ar1())
    none, balanced, heavy = (row.actions["hold"] for row in sweep.rows)
    assert none > 0.9 > balanced > 0.1 > heavy
    assert sweep.trends["reward.hold_penalty"]["hold_share"] == "falls"
    assert sweep.trends["reward.hold_penalty"]["activation"] == "constant"


def test_a_dead_penalty_is_refused_and_if_forced_its_weight_changes_nothing(dead, forced_run, ar1):
    with pytest.raises(th.DeadTermError, match="hold_penalty is dead: 0 firings"):
        th.train_agent(dead, prices=ar1())
    heavier = th.train_agent(dead, prices=ar1(), force=True, reward={"hold_penalty": 2})
    assert forced_run.actions["hold"] >= 0.99
    jax.tree.map(np.testing.assert_array_equal, heavier.trader.network, forced_run.trader.network)


def test_the_target_is_ten_after_a_time_out_and_one_at_a_true_end():
    assert td_target(1, 0.9, 10, ended=False) == pytest.approx(10)
    assert td_target(1, 0.9, 10, ended=True) == 1


@pytest.mark.parametrize(("double", "next_value"), [(False, [100, 3, 100]), (True, [100, 2, 100])])
def test_the_bellman_maximum_is_over_allowed_actions(take, double, next_value):
    env, steps = take(0)
    bellman = Bellman.of(th.Agent(double=double, discount=0.5), 1.0)
    found = compiled(targets)(bellman, env, constant(5, 9, 4), constant(2, 100, 3), steps)
    np.testing.assert_allclose(found, steps.reward + 0.5 * np.c_[next_value])


@pytest.mark.parametrize(
    ("keys", "loss"),
    [
        ({}, 4.5 + 0.125),
        ({"loss": "huber"}, 2.5 + 0.125),
        ({"loss": "huber", "huber_delta": 2}, 4.125),
    ],
)
def test_the_loss_is_the_mean_over_the_allowed_actions(keys, loss):
    steps = Transition(*[np.zeros((1, 1))] * 7)._replace(allowed=np.c_[[True, False, True]])
    batch = Batch.of(steps, np.zeros((1, 8), "f"), np.c_[[8.5, 0, 4]])
    assert (
        compiled(Bellman.loss)(Bellman.of(th.Agent(**keys), 1), constant(9, 9, 1), batch)
        == loss / 2
    )


def test_gradients_are_clipped_at_norm_ten():
    adam = optimiser(0.1)
    _, state = jax.jit(adam.update)(np.array([300.0, 400]), adam.init(np.zeros(2)))
    np.testing.assert_allclose(state[1][0].mu, 0.1 * np.array([6, 8]), rtol=1e-5)


def test_dueling_heads_are_a_value_plus_centred_advantages():
    network = QNetwork((Layer(np.zeros((4, 1)), np.array([10.0, 1, 2, 6])),), dueling=True)
    assert network(np.zeros((1, 1)))[:, 0].tolist() == [8, 9, 13]


@pytest.mark.parametrize(
    ("reward", "lost_at", "finding"),
    [
        ({}, None, "reaches the policy"),
        ({"movement_threshold": 0.02}, "reward", "fires on none"),
        ({"hold_penalty": 1e-12}, "reward", "too small"),
        ({"hold_penalty": 0}, "reward", "weight is zero"),
    ],
)
def test_the_trace_names_where_a_signal_is_lost(shaped, ar1, reward, lost_at, finding):
    found = th.trace_agent(shaped, prices=ar1(), reward=reward, agent={"steps": 2000})
    assert found.lost_at == lost_at
    assert finding in found.finding
    assert (found.q_push["hold"] < -1e-6) == (lost_at is None)


def test_the_trace_finds_a_signal_too_weak_to_change_a_choice(dataset, shaped, forced_run, ar1):
    data = dataset(ar1(), shaped, reward={"hold_reward": 0.05, "hold_penalty": 0.001})
    found = trace(data, forced_run.trader.network, forced_run.audit, "hold_penalty")
    assert found.stages[0].carries
    assert found.lost_at in ("loss", "gradient", "greedy_action")


def test_actions_flipped_by_rounding_are_no_signal(dataset, shaped, forced_run, ar1, monkeypatch):
    follow = tracing._follow

    def jittered(*arguments):
        path, term_on = follow(*arguments), arguments[-1].all()
        return path._replace(greedy=path.greedy.at[:20].set(int(term_on)))

    monkeypatch.setattr(tracing, "_follow", jittered)
    data = dataset(ar1(), shaped, reward={"hold_penalty": 1e-9})
    found = trace(data, forced_run.trader.network, forced_run.audit, "hold_penalty")
    assert found.stages[-1].change > tracing.FAINT
    assert found.lost_at == "reward"
