"""The audit and the wrappers, on Gymnasium's own environments with terms planted in them."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from tailhedge.errors import InputError
from tailhedge.gym import (
    RewardMonitor,
    RewardWarning,
    WatchRewards,
    WatchVectorRewards,
    audit_env,
)
from tailhedge.report.agent import env_report

SOUND = {
    "Pendulum-v1": lambda x, reward: {"task": reward, "upper": 2.0 * (x[1] > 0)},
    "CartPole-v1": lambda x, reward: {"tilt": -abs(x[2]), "left": 0.2 * (x[0] < 0)},
    "MountainCarContinuous-v0": lambda x, reward: {"fuel": reward, "speed": 5 * abs(x[1])},
    "Acrobot-v1": lambda x, reward: {
        "height": -x[0],
        "spin": -0.3 * x[4] ** 2,
        "tiny_ok": x[5] / 500,
    },
}
FAULTS = {
    "dead": lambda x: -5.0 * (abs(x[0]) > 1000),
    "negligible": lambda x: 1e-9 * x[1],
    "constant": lambda x: 0.05,
    "dominant": lambda x: 500 * (1 + abs(x[0])),
}


class Planted(gymnasium.Wrapper):
    def __init__(self, name, faults=(), extra=0.0):
        super().__init__(gymnasium.make(name))
        self.sound, self.faults, self.extra = SOUND[name], faults, extra

    def step(self, action):
        x, reward, *ends, info = self.env.step(action)
        terms = {name: FAULTS[name](x) for name in self.faults} | self.sound(x, reward)
        terms = {name: np.float32(amount) for name, amount in terms.items()}
        return x, float(sum(terms.values())) + self.extra, *ends, info | {"terms": terms}


@pytest.mark.filterwarnings("ignore::FutureWarning:gymnasium")
@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("faults", [[], *([fault] for fault in FAULTS), list(FAULTS)], ids=str)
def test_each_planted_fault_is_named_and_no_sound_term_is(name, faults):
    audit = audit_env(Planted(name, faults), steps=1500, seed=0)
    assert {alert.topic for alert in audit.alerts} == {(fault, fault) for fault in faults}
    table = audit.table()
    named = table["status"].mask(table["dominant"], "dominant")
    assert named.to_dict() == {term: term if term in faults else "ok" for term in table.index}
    assert audit.failed == ("dead" in faults)


def watched(steps, **options):
    monitor = RewardMonitor(alert=lambda alert: None, **options)
    for terms in steps:
        monitor.record(sum(terms.values()), {"terms": terms})
    return monitor.audit()


def test_rates_and_sizes_by_hand_where_a_term_is_only_sometimes_listed():
    steps = [
        {"a": (-1) ** n, "b": 1.0 * (n > 0)} | ({"c": 4} if n % 20 == 5 else {})
        for n in range(2000)
    ]
    audit = watched(steps, every=1500)
    assert audit.table()["status"].to_dict() == {"a": "ok", "b": "saturated", "c": "rare"}
    assert (audit.terms["c"].activation, audit.terms["c"].mean, audit.terms["a"].size) == (
        0.05,
        0.2,
        1,
    )
    assert audit.history == {
        1500: {"a": 1, "b": 1499 / 1500, "c": 0.05},
        2000: {"a": 1, "b": 1, "c": 0.05},
    }


@pytest.mark.parametrize(
    ("sizes", "objective", "topics"),
    [
        ((1, 1e-9), None, [("negligible", "b")]),
        ((1, 1e6), None, [("dominant", "b")]),
        ((1, 0.01), None, [("dominant", "a")]),
        ((1, 0.01), "a", []),
        ((1e-9, 1e-3), "a", [("dominant", "b")]),
    ],
)
def test_sizes_are_judged_against_the_objective(sizes, objective, topics):
    steps = [dict(zip("ab", np.multiply(sizes, n % 3 + 1), strict=True)) for n in range(30)]
    assert [alert.topic for alert in watched(steps, objective=objective).alerts] == topics


@pytest.mark.parametrize("others", [{}, {"dead": 0.0, "negligible": 1e-9}], ids=str)
@pytest.mark.parametrize(
    ("constant", "size", "dominant"), [(1, 50, True), (1, 2, False), (0.01, 1, False)]
)
def test_a_term_can_dominate_a_bonus_for_staying_alive(others, constant, size, dominant):
    varying = {"other": size} | others
    steps = [
        {"alive": constant} | {name: x * (n % 3 + 1) for name, x in varying.items()}
        for n in range(30)
    ]
    assert watched(steps).terms["other"].dominant == dominant


def test_terms_that_miss_the_reward_or_are_not_finite_fail():
    audit = audit_env(Planted("CartPole-v1", extra=0.01), steps=200)
    assert (audit.failed, audit.mismatches) == (True, 200)
    assert "by up to 0.01" in audit.alerts[0].message
    audit = watched([{"a": 1.0}, {"a": np.nan}, {"a": 2.0}])
    assert audit.failed
    assert "a is NaN or infinite on 1" in json.dumps(audit.summary(), allow_nan=False)


def test_the_same_seed_gives_the_same_audit_and_a_policy_is_followed():
    one, again, other = (audit_env(Planted("CartPole-v1"), 300, seed) for seed in (1, 1, 2))
    assert one == again != other
    pushed = audit_env(Planted("MountainCarContinuous-v0"), 50, policy=lambda _: np.zeros(1))
    assert pushed.dead == ["fuel"]


def test_the_wrapper_changes_nothing_warns_once_and_has_a_page():
    bare = Planted("Pendulum-v1", ["dead"])
    env = WatchRewards(Planted("Pendulum-v1", ["dead"]), RewardMonitor(every=50))
    bare.reset(seed=0), env.reset(seed=0)
    with pytest.warns(RewardWarning) as caught:
        np.testing.assert_equal(*([each.step([1.0]) for _ in range(150)] for each in (bare, env)))
    assert [str(warning.message)[:12] for warning in caught].count("dead is dead") == 1
    page = env_report(env.monitor.audit())
    assert "dead is dead" in page.alarms[0]
    assert "Firing rates" in page.html()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_gives_the_audit_of_its_members(mode):
    inner = RewardMonitor(alert=lambda alert: None)
    members = [lambda: WatchRewards(Planted("CartPole-v1", FAULTS), inner)] * 3
    audit = audit_env(SyncVectorEnv(members, autoreset_mode=mode), steps=600)
    assert audit.steps == inner.audit().steps
    assert (audit.table()["status"] == inner.audit().table()["status"]).all()
    np.testing.assert_allclose(audit.table()["mean"], inner.audit().table()["mean"])
    assert (audit.terms["constant"].status, audit.mismatches) == ("constant", 0)


class Fined(gymnasium.Wrapper):
    def step(self, action):
        x, reward, *ends, info = self.env.step(action)
        terms = {"task": reward, "fine": -0.5 if action else 0}
        return x, sum(terms.values()), *ends, info | {"terms": terms}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_whole_zero_in_one_member_does_not_round_the_terms_of_the_next(mode):
    members = SyncVectorEnv([lambda: Fined(gymnasium.make("CartPole-v1"))] * 2, autoreset_mode=mode)
    audit = audit_env(members, steps=200, policy=lambda _: np.array([0, 1]))
    assert (audit.mismatches, audit.failed) == (0, False)
    assert audit.terms["fine"].mean == pytest.approx(-0.25, abs=0.02)


def test_infos_as_a_list_and_a_learners_callback_are_read():
    members = SyncVectorEnv([lambda: Planted("CartPole-v1", ["dead"])] * 2)
    env, callback = (
        WatchVectorRewards(gymnasium.wrappers.vector.DictInfoToList(members)),
        RewardMonitor(),
    )
    env.reset(seed=0)
    _, rewards, _, _, infos = env.step(np.array([0, 1]))
    normaliser = SimpleNamespace(get_original_reward=lambda: rewards)
    learner = SimpleNamespace(get_vec_normalize_env=lambda: normaliser)
    assert callback({"self": learner, "rewards": rewards / 7, "infos": infos}, {})
    assert callback.audit() == env.monitor.audit()
    assert (callback.audit().steps, callback.audit().mismatches) == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: audit_env("CartPole-v1", 10), r'info\["terms"\]'),
        (lambda: audit_env("CartPol-v1"), "Did you mean"),
        (lambda: audit_env("CartPole-v1", 0), "steps should be"),
        (lambda: audit_env(Planted("CartPole-v1"), objective="tlit"), "did you mean 'tilt'"),
        (lambda: watched([{"a": np.ones(2)}]), "one number"),
        (lambda: RewardMonitor().record(0, {"terms": [1]}), "name: amount"),
        (lambda: RewardMonitor().audit(), "no step"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_audit_is_reached_from_a_bare_import_that_needs_no_gymnasium():
    script = "import sys, tailhedge; assert 'gymnasium' not in sys.modules; tailhedge.gym.audit_env"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


MODULE = """
import gymnasium

class Fenced(gymnasium.Wrapper):
    def __init__(self, fence=9.0):
        super().__init__(gymnasium.make("Pendulum-v1"))
        self.fence = fence
        print("chatter")

    def step(self, action):
        x, reward, *ends, info = self.env.step(action)
        terms = {"task": reward, "fence": -5.0 * (abs(x[2]) > self.fence)}
        return x, sum(terms.values()), *ends, {"terms": terms}

gymnasium.register("Fenced-v0", lambda **arguments: Fenced(**arguments))
"""


def test_the_command_exits_1_on_a_dead_term_of_a_module_in_this_folder(command, monkeypatch):
    monkeypatch.syspath_prepend("nowhere")  # This restores the path afterwards.
    Path("fenced.py").write_text(MODULE)
    audit = "agent", "audit", "--env=fenced:Fenced-v0", "--steps=1000"
    code, out, errors = command(*audit, "--json")
    assert (code, json.loads(out)["terms"]["fence"]["status"]) == (1, "dead")
    assert "fence is dead" in errors
    assert command(*audit, "--set=fence=2")[0] == 0
    for bad in ["--env=nothing:Nothing-v0"], [], [*audit[2:], "--set=fense=2"]:
        assert command("agent", "audit", *bad)[0] == 2
