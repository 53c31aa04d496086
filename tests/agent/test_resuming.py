import errno
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from distributed import LocalCluster

import tailhedge as th
from tailhedge import checkpoints
from tailhedge.agent import training
from tailhedge.spec.files import to_toml

ROUNDS = 79  # of 256 steps, in the plain spec's 20,000
COSTS = {"costs.proportional": [0.0, 0.0001, 0.0002]}


@pytest.fixture
def rounds(monkeypatch):
    """Counts rounds, in several stretches an epoch, and calls `then` once `limit` are done."""

    def interrupt(result):
        raise KeyboardInterrupt

    run, counter = training.run_rounds, {"done": 0, "limit": np.inf, "then": interrupt}

    def counted(dqn, loop, first, stop):
        result = run(dqn, loop, first, stop)
        if counter["done"] >= counter["limit"]:
            return counter["then"](result)
        counter["done"] += int(stop - first)
        return result

    monkeypatch.setattr(training, "run_rounds", counted)
    monkeypatch.setattr(training, "_EXACT_STEPS", 7 * 256)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    return counter


@pytest.fixture
def agent(command, plain, ar1):
    ar1(0.5).to_csv("bars.csv")
    Path("a.toml").write_text(to_toml(plain.changed({"history.prices": "bars.csv"})))
    return lambda name, *options: command("agent", name, "a.toml", "--out=run", *options)


@pytest.mark.parametrize(("limit", "seeds"), [(10, 1), (50, 1), (70, 1), (ROUNDS + 30, 2)])
def test_a_resumed_training_ends_with_the_same_weights(plain, ar1, rounds, tmp_path, limit, seeds):
    options = {"prices": ar1(0.5), "evaluation": {"seeds": seeds}}
    whole = th.train_agent(plain, **options)
    rounds.update(done=0, limit=limit)
    with pytest.raises(KeyboardInterrupt):
        th.train_agent(plain, checkpoints=tmp_path, **options)
    rounds.update(limit=np.inf)
    resumed = th.train_agent(plain, checkpoints=tmp_path, **options)
    # The stretch that was being validated is the only one trained twice.
    assert rounds["done"] <= seeds * ROUNDS + 7
    jax.tree.map(np.testing.assert_array_equal, resumed.trader.network, whole.trader.network)
    for name in ("epochs", "kept_epoch", "strategies", "seeds", "alerts"):
        assert getattr(resumed, name) == getattr(whole, name)
    lines = (tmp_path / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["epoch"] for line in lines] == [1, 2, 3, 4]


def test_a_checkpoint_of_other_bars_is_not_used(plain, plain_run, ar1, tmp_path):
    th.train_agent(plain, prices=-ar1(0.5) + 200, checkpoints=tmp_path)
    assert th.train_agent(plain, prices=ar1(0.5), checkpoints=tmp_path).epochs == plain_run.epochs


def test_an_interrupted_run_has_its_metrics_and_does_not_look_finished(agent, command, rounds):
    rounds.update(limit=50)
    code, _, errors = agent("train")
    assert (code, "--resume" in errors) == (130, True)
    (live,) = Path("run").glob("unfinished-*/metrics.jsonl")
    assert len(live.read_text().splitlines()) == 2
    assert len(list(Path("run").iterdir())) == 1
    assert "not a finished run" in command("agent", "act", "run", "bars.csv", "--position=0")[2]
    rounds.update(limit=np.inf)
    assert "add --resume" in agent("train")[2]
    assert "another spec" in agent("train", "--resume", "--set=seed=1")[2]
    assert agent("train", "--resume")[0] == 0
    assert len(th.load_agent("run").epochs) == 4
    assert not list(Path("run").glob("unfinished*"))


def test_a_network_with_more_work_in_a_round_reports_more_often(plain, ar1, monkeypatch):
    weights, told = 10 * 64 + 65 * 64 + 65 * 3, []
    monkeypatch.setattr(training, "_WORK", 10 * 64 * plain.agent.batch * weights)
    th.train_agent(plain, prices=ar1(), progress=lambda _, done: told.append(round(done * ROUNDS)))
    assert max(np.diff(told)) == 10


def test_a_sweep_that_could_not_be_saved_resumes_without_training(agent, rounds, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("tailhedge.storage.write_json", full_disk)
        code, _, errors = agent("sweep", "--over=seed=1")
    assert (code, "No space" in errors, "--resume" in errors) == (2, True, True)
    assert agent("sweep", "--over=seed=1", "--resume")[0] == 0
    assert rounds["done"] == ROUNDS


@pytest.mark.parametrize(("limit", "epochs"), [(5, 0), (40, 2)])
def test_the_metrics_outlive_a_stop_on_nan(agent, rounds, limit, epochs):
    rounds.update(limit=limit, then=lambda got: (*got[:2], got[2]._replace(loss=np.nan)))
    code, _, errors = agent("train")
    assert (code, f"stopped in epoch {epochs + 1}" in errors) == (2, True)
    assert Path("run").exists() == bool(epochs)
    if epochs:
        assert len(Path(errors.split()[-1]).read_text().splitlines()) == epochs


def test_a_resumed_sweep_does_not_redo_finished_trials(agent, rounds, monkeypatch):
    monkeypatch.setattr("tailhedge.compute.devices.Workers.__init__.__defaults__", (1,))
    options = "--over=costs.proportional=0,0.0001,0.0002", "--json"
    rounds.update(limit=2 * ROUNDS)
    assert agent("sweep", *options)[0] == 130
    rounds.update(done=0, limit=np.inf)
    resumed = json.loads(agent("sweep", *options, "--resume")[1])
    # Of seven trainings, four only measure the seeds' noise at the ends.
    assert rounds["done"] == 5 * ROUNDS
    assert resumed["rows"] == json.loads(agent("sweep", *options, "--overwrite")[1])["rows"]


def test_a_cluster_gives_the_local_rows_and_its_trials_are_kept(plain, ar1, tmp_path, monkeypatch):
    options = {"prices": ar1(0.5), "over": COSTS}
    local = th.sweep_agent(plain, **options)
    monkeypatch.setattr(training, "run_rounds", None)  # from here, only a worker can train
    with LocalCluster(1, host="127.0.0.1", threads_per_worker=1, dashboard_address=None) as cluster:
        options |= {"cluster": cluster.scheduler_address, "checkpoints": tmp_path}
        assert th.sweep_agent(plain, **options).rows == local.rows
    assert th.sweep_agent(plain, **options).rows == local.rows
