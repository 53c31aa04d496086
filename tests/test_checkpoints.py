import jax
import numpy as np
import pytest

import tailhedge as th
from tailhedge import checkpoints
from tailhedge.errors import InputError, SpecError, TrainingError
from tailhedge.hedging.trainer import Trainer
from tailhedge.studies import batch

TINY = "--set=schedule.steps=5", "--set=training.effort=quick", "--set=evaluation.paths=9000"


@pytest.fixture
def steps(monkeypatch):
    """Counts gradient steps, and interrupts training once `limit` of them are done."""
    advance, counter = Trainer.advance, {"done": 0, "limit": np.inf}

    def counted(self, flat, state, lesson, count):
        if count and counter["done"] >= counter["limit"]:
            raise KeyboardInterrupt
        counter["done"] += count
        return advance(self, flat, state, lesson, count)

    monkeypatch.setattr(Trainer, "advance", counted)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    return counter


@pytest.mark.parametrize("training", [{}, {"paths": 30_000}])
def test_a_resumed_training_ends_with_the_same_weights(tiny_spec, steps, tmp_path, training):
    spec = tiny_spec.replace(training={"effort": "quick", "iterations": 96} | training)
    whole = th.run(spec)
    steps.update(done=0, limit=40)
    with pytest.raises(KeyboardInterrupt):
        th.run(spec, checkpoints=tmp_path)
    steps.update(limit=np.inf)
    resumed = th.run(spec, checkpoints=tmp_path)
    assert steps["done"] == 96
    assert resumed.fit.history == whole.fit.history
    jax.tree.map(np.testing.assert_array_equal, resumed.fit.policy, whole.fit.policy)


def test_an_interrupted_run_is_neither_finished_nor_lost(command, steps, tmp_path):
    steps.update(limit=40)
    code, _, errors = command("run", *TINY, "--out=a")
    assert (code, "--resume" in errors) == (130, True)
    steps.update(limit=np.inf)
    for arguments, message in [
        (["report", "a"], "not a finished run"),
        (["run", *TINY, "--out=a"], "add --resume"),
        (["run", *TINY, "--set=seed=5", "--out=a", "--resume"], "another spec"),
        (["run", *TINY, "--resume"], "needs --out"),
    ]:
        code, _, errors = command(*arguments)
        assert (code, message in errors) == (2, True)
    assert command("run", *TINY, "--out=a", "--resume")[0] == 0
    assert steps["done"] == th.load("a").spec.training.iterations
    assert not list(tmp_path.glob("a/unfinished*"))


def test_a_resumed_sweep_does_not_redo_finished_points(tiny_spec, tmp_path, monkeypatch):
    fit, fitted = batch.fit, []

    def spy(spec, *arguments, **options):
        fitted.append(spec.costs.proportional)
        return fit(spec, *arguments, **options)

    whole = th.sweep(tiny_spec, values=[0.001, 0.002])
    th.sweep(tiny_spec, values=[0.001], checkpoints=tmp_path)
    monkeypatch.setattr(batch, "fit", spy)
    resumed = th.sweep(tiny_spec, values=[0.001, 0.002], checkpoints=tmp_path)
    assert fitted == [0.002]
    assert resumed.summary()["rows"] == whole.summary()["rows"]


def test_a_batch_saves_each_spec_as_its_own_run(command):
    command("init", "reference", "--out=one.toml")
    command("init", "reference", "--out=two.toml")
    assert command("batch", "one.toml", "two.toml", *TINY, "--out=all")[0] == 0
    assert command("run", "one.toml", *TINY, "--out=alone")[0] == 0
    assert th.load("all/two").scores == th.load("alone").scores
    code, _, errors = command("batch", "one.toml", "one.toml", "--out=other")
    assert (code, "two specs are named one" in errors) == (2, True)


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        (InputError("cannot save"), True),
        (OSError(), True),
        (TrainingError("NaN"), False),
        (SpecError("key", "bad"), False),
    ],
)
def test_checkpoints_outlive_an_error_that_need_not_recur(tmp_path, capsys, error, kept):
    out = tmp_path / "my run"
    with pytest.raises(type(error)), checkpoints.unfinished(out, "job", False, False) as folder:
        checkpoints.Slot.within(folder, "training").keep([1.0])
        raise error
    assert out.exists() == kept
    assert (f"--out '{out}' --resume" in capsys.readouterr().err) == kept


def test_starting_afresh_removes_only_checkpoints(tmp_path):
    old, own = (tmp_path / f"unfinished-{end}" for end in (checkpoints.fingerprint("old"), "ideas"))
    old.mkdir()
    own.mkdir()
    with checkpoints.unfinished(tmp_path, "job", resume=False, overwrite=True):
        assert list(tmp_path.iterdir()) == [own]
