import operator

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailhedge as th
from tailhedge.agent.alerts import STATUSES
from tailhedge.agent.thresholds import half_p95, quantile_threshold, reaches
from tailhedge.errors import InputError
from tailhedge.gym import TradingEnv


def training_sizes(frame):
    return np.abs(np.diff(np.log(frame["close"])))[:2099]


@pytest.mark.parametrize(
    ("firings", "status", "level"),
    [
        (0, "dead", "critical"),
        (100, "rare", "critical"),
        (400, "low", "warning"),
        (900, "ok", None),
        (2000, "saturated", "warning"),
    ],
)
def test_the_status_follows_the_share_of_training_moves_that_fire(
    shaped, ar1, firings, status, level
):
    descending = np.r_[0.02, np.sort(training_sizes(ar1()))[::-1]]
    threshold = float(descending[firings : firings + 2].mean())
    audit = th.audit_agent(shaped, prices=ar1(), reward={"movement_threshold": threshold})
    term = audit.terms["hold_penalty"]
    assert (term.firings, term.activation, term.status) == (firings, firings / 2099, status)
    assert next((a.level for a in audit.alerts if a.kind == status), None) == level


def test_the_suggestions_revive_a_dead_term_and_balance_the_bonus(dead, ar1):
    audit = th.audit_agent(dead, prices=ar1())
    assert audit.dead == ["hold_penalty"]
    assert audit.suggested_weight == pytest.approx(0.002 * 0.6 / 0.4, rel=0.01)
    fixed = {
        "movement_threshold": audit.suggested_threshold,
        "hold_penalty": audit.suggested_weight,
    }
    revived = th.audit_agent(dead, prices=ar1(), reward=fixed)
    assert revived.terms["hold_penalty"].activation == pytest.approx(0.4, abs=0.001)
    assert revived.alerts == []


def test_with_no_bonus_the_suggested_penalty_cancels_the_cost_that_holding_saves(ar1):
    audit = th.audit_agent(prices=ar1(), costs=th.Costs(0.0002))
    assert audit.suggested_weight == pytest.approx(2 * 0.0002 / 0.4, rel=0.01)


@pytest.mark.parametrize(("times", "dominant"), [(9.9, False), (10.1, True)])
def test_a_term_over_ten_times_pnl_is_dominant(shaped, ar1, times, dominant):
    weight = times * training_sizes(ar1()).mean() / 0.4
    audit = th.audit_agent(shaped, prices=ar1(), reward={"hold_penalty": weight})
    assert audit.terms["hold_penalty"].dominant is dominant
    assert any(alert.kind == "dominant" for alert in audit.alerts) is dominant


def test_a_term_that_falls_silent_in_a_calm_regime_is_found(shaped, bars):
    moves = np.random.default_rng(0).normal(0, np.repeat([0.01, 0.00001], [2100, 900]))
    frame = bars(np.exp(moves.cumsum()), "D")
    audit = th.audit_agent(shaped, prices=frame)
    assert audit.by_span["hold_penalty"]["test"] == audit.by_period["hold_penalty"]["2031"] == 0
    assert audit.by_period["hold_penalty"]["2025"] > 0.3
    assert [alert.kind for alert in audit.alerts] == ["silent"]
    (rolling,) = (candidate for candidate in audit.candidates if candidate.name == "half-p95")
    assert rolling.rates["test"] > 0.2


def test_probing_in_other_blocks_changes_nothing(shaped, ar1):
    whole = th.audit_agent(shaped, prices=ar1())
    for episode in 1, 7, 10**6:
        other = th.audit_agent(shaped, prices=ar1(), agent={"episode": episode})
        assert (other.terms, other.by_period) == (whole.terms, whole.by_period)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 6), min_size=5, max_size=60), st.floats(0.05, 0.95))
def test_auto_gets_as_near_the_wanted_rate_as_ticks_allow(ticks, rate):
    sizes = np.array([*ticks, 0, 7]) * 1e-4
    nearest = min(abs(np.mean(sizes >= level) - rate) for level in sizes[sizes > 0])
    fired = reaches(sizes, quantile_threshold(sizes, rate)).mean()
    assert abs(fired - rate) == pytest.approx(nearest)


def test_half_p95_is_of_earlier_moves_only():
    sizes = np.random.default_rng(0).random(60)
    assert half_p95(sizes, 20)[50] == pytest.approx(np.quantile(sizes[30:50], 0.95) / 2)


def test_terms_of_your_own_are_audited_at_every_position(ar1):
    own = [
        th.RewardTerm("crash", lambda step: step.move < -0.5),
        th.RewardTerm("midway", lambda step: step.position == 2, 1e-4),
    ]
    agent = th.Agent(sizing="step", max_position=5)
    audit = th.audit_agent(prices=ar1(), reward=th.Reward(own=own), agent=agent)
    assert audit.dead == ["crash"]
    assert 0.05 < audit.table().loc["midway", "activation"] < 0.2


@pytest.mark.parametrize(("episode", "status"), [(64, "dead"), (79, "dead"), (80, "rare")])
def test_a_position_that_no_episode_reaches_is_dead(ar1, episode, status):
    own = [th.RewardTerm("limit", _far, -0.01)]
    agent = th.Agent(sizing="step", max_position=100, episode=episode)
    audit = th.audit_agent(prices=ar1(), reward=th.Reward(own=own), agent=agent)
    assert audit.terms["limit"].status == status


def _far(step):
    return abs(step.target) >= 80


def test_a_term_that_needs_one_bar_and_one_state_is_found(ar1):
    frame = ar1().assign(event=np.arange(3000) == 1000)
    term = th.RewardTerm("both", lambda s: s.columns["event"] * (s.position == 30), 0.01)
    keys = {"reward": {"own": [term]}, "agent": {"sizing": "step", "max_position": 100}}
    found = th.audit_agent(prices=frame.astype(float), **keys).terms["both"]
    assert (found.status, found.firings) == ("rare", 1)


@pytest.fixture(scope="module")
def planted(plain, ar1):
    """A run with sound terms, powerless ones, and one that only a script would reach."""
    own = [
        th.RewardTerm("habit", lambda step: step.share > 0.5, -1e-4),
        th.RewardTerm("rut", lambda step: step.drawdown > 0.04, -0.01),
        th.RewardTerm("tiny", lambda step: step.action == 0, 1e-12),
        th.RewardTerm("wage", lambda step: 1.0, 0.001),
        th.RewardTerm("weather", lambda step: abs(step.move)),
        th.RewardTerm("inventory", lambda step: step.position**2, -1e-5),
    ]
    spec = plain.replace(reward=th.Reward(diversity=1e-4, own=own))
    raised = []
    return th.train_agent(spec, prices=ar1(), alert=raised.append), raised


def test_negligible_and_constant_terms_are_named_and_sound_ones_are_not(planted):
    statuses = planted[0].audit.table()["status"].to_dict()
    assert statuses == dict.fromkeys(["pnl", "diversity", "habit", "inventory"], "ok") | {
        "rut": "rare",
        "tiny": "negligible",
        "wage": "constant",
        "weather": "constant",
    }


def test_the_final_terms_are_trainings_and_agree_with_every_alert(planted):
    run, raised = planted
    terms = run.summary()["terms"]
    assert (terms["rut"]["status"], terms["rut"]["activation"]) == ("dead", 0)
    assert terms["habit"]["activation"] == terms["habit"]["training"]["activation"] > 0.3
    faulty = {(term["status"], name) for name, term in terms.items() if term["status"] != "ok"}
    for alerts in run.alerts, raised:
        assert {alert.topic for alert in alerts if alert.kind in STATUSES} == faulty
    page = th.agent_report(run)
    for table in page["Verdict"].tables[-1], page["Audit"].tables[0]:
        assert table.frame()["status"].to_dict() == {n: t["status"] for n, t in terms.items()}
    assert "rut is rare" not in page.html()


def test_a_constant_term_does_not_reach_the_policy(planted, ar1):
    found = th.trace_agent(planted[0].spec, "wage", prices=ar1(), agent={"steps": 2000})
    assert found.lost_at == "greedy_action"
    assert "pays every action alike" in found.finding


def test_terms_see_columns_equity_and_drawdown(bars):
    frame = bars([100, 110, 99, 121] * 25, "D").assign(vix=np.arange(100.0))
    names = "equity", "drawdown", "exposure"
    own = [th.RewardTerm(name, operator.attrgetter(name)) for name in names]
    own.append(th.RewardTerm("vix", lambda step: step.columns["vix"]))
    env = TradingEnv(prices=frame, reward={"own": own})
    env.reset(seed=0)
    paid = [env.step(action)[4]["terms"] for action in (2, 0, 0)]
    assert [terms["equity"] for terms in paid] == pytest.approx([0.9, 1.01, 0.79])
    assert [terms["drawdown"] for terms in paid] == pytest.approx([0.1, 0, 0.22 / 1.01])
    assert [terms["exposure"] for terms in paid] == pytest.approx([-1, -1.1 / 0.9, -0.99 / 1.01])
    assert [terms["vix"] for terms in paid] == [0, 1, 2]
    with pytest.raises(InputError, match=r"'vix' is not a numeric column.*did you mean 'vixx'"):
        TradingEnv(prices=frame.rename(columns={"vix": "vixx"}), reward={"own": own})


def test_a_term_that_is_not_finite_or_takes_a_used_name_is_refused(ar1):
    with pytest.raises(InputError, match="'log' is NaN or infinite on 2024-01-01"):
        th.audit_agent(
            prices=ar1(), reward=th.Reward(own=[th.RewardTerm("log", lambda s: jnp.log(s.move))])
        )
    with pytest.raises(InputError, match="'pnl' is taken"):
        th.Reward(own=[th.RewardTerm("pnl", abs)])


def test_the_known_dead_penalty_on_real_bars(shared):
    spec = th.load_agent_spec(shared / "specs" / "agent-dead-penalty.toml")
    audit = th.audit_agent(spec)
    assert (audit.terms["hold_penalty"].firings, audit.dead) == (0, ["hold_penalty"])
    assert audit.suggested_weight == pytest.approx(0.0015, rel=0.02)
    revived = th.audit_agent(spec, reward={"movement_threshold": "auto"}).terms["hold_penalty"]
    assert 0.35 < revived.activation < 0.45
    assert revived.dominant


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (lambda step: step.pnl / step.pnl.std(), "elementwise"),
        (lambda step: step.target * jnp.roll(step.move, -1, axis=-1), "elementwise"),
        (lambda step: np.abs(step.move), "jax.numpy"),
        (lambda step: step.mov, "target, move"),
    ],
)
def test_a_term_that_mixes_decisions_or_cannot_be_compiled_is_refused(ar1, signal, message):
    with pytest.raises(InputError, match=f"'mine'.*{message}"):
        th.audit_agent(prices=ar1(), reward={"own": [th.RewardTerm("mine", signal)]})


def test_the_weight_of_a_term_of_ones_own_is_a_key():
    spec = th.AgentSpec(reward=th.Reward(own=[th.RewardTerm("mine", abs, 1.0)]))
    assert spec.changed({"reward.own.0.weight": 0.5, "seed": 3}).reward.terms[-1].weight == 0.5
