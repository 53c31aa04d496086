import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

SMALL = [
    *("--set", "schedule.steps=5", "--set", "training.effort=quick"),
    *("--set", "evaluation.paths=40000", "--set", "seed=1"),
]
SCORE = {"mean", "std", "cvar95", "cvar99", "cvar999", "worst", "risk", "trades"}


def test_run_prints_what_it_saves_and_agrees_with_python(command, tiny_run):
    code, out, _ = command("run", *SMALL, "--json", "--out", "here")
    summary = json.loads(out)
    assert code == 0
    assert summary == json.loads(Path("here/summary.json").read_text())
    assert summary["strategies"] == tiny_run.summary()["strategies"]
    assert all(set(summary["strategies"][k]) >= SCORE for k in ("none", "delta", "rule", "learned"))
    assert set(summary["seconds"]) == {"compile", "train", "total"}
    assert summary["device"] == jax.default_backend()


def test_init_writes_a_spec_that_runs(command, tiny_run):
    assert command("init", "reference")[0] == 0
    code, out, _ = command("run", "reference.toml", *SMALL)
    (row,) = (line for line in out.splitlines() if line.split()[:1] == ["learned"])
    assert code == 0
    assert f"{tiny_run.scores['learned'].cvar95:.3f}" in row
    assert len(list(Path("runs").glob("*/run.json"))) == 1
    code, _, error = command("init", "reference")
    assert (code, "exists" in error) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "market.volatility=-1"], "market.volatility"),
        (["--set", "evaluation.paths=1e13"], "evaluation.paths: this size needs about"),
        (["--set", "training.batch=1e11"], "training.batch: this size needs about"),
        (["--set", "training.paths=1e12"], "this size needs about"),
        (["missing.toml"], "cannot read the spec missing.toml"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(command, arguments, message):
    code, out, error = command("run", *arguments, "--json")
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not list(Path().iterdir())


def test_a_name_that_the_system_refuses_gives_one_message(command):
    code, _, error = command("run", "--out", "x" * 300)
    assert (code, error.count("\n"), "too long" in error) == (2, 1, True)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="there is a GPU")
def test_a_gpu_that_is_not_there_is_an_error(command):
    code, _, error = command("run", "--device", "gpu")
    assert (code, "finds no GPU" in error) == (2, True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"spot": [[100, 101, np.nan, 99, 98, 97]]}, "not a finite number on path 0, step 2: NaN"),
        ({"spot": [[100, 101, 0, 99, 98, 97]]}, "not above zero on path 0, step 2"),
        ({"spot": np.ones((3, 5))}, "shape (paths, 6), since 5 steps have 6 prices; got (3, 5)"),
        ({"prices": np.ones((3, 6))}, "one array named 'spot'; they hold: prices"),
        ({"spot": np.array([{}], object)}, "not an archive of numeric arrays"),
    ],
)
def test_positions_refuses_bad_paths(command, tiny_run, arrays, message):
    tiny_run.save("run")
    np.savez("paths.npz", **arrays)
    code, _, error = command("positions", "run", "paths.npz", "--out", "held.npy")
    assert (code, Path("held.npy").exists()) == (2, False)
    assert message in error


def test_positions_never_writes_over_its_input(command, tiny_run):
    tiny_run.save("run")
    np.save("paths.npy", np.full((2, 6), 100))
    assert command("positions", "run", "paths.npy", "--out", "paths.npy")[0] == 2
    assert command("positions", "run", "paths.npy", "--out", "held.npy")[0] == 0
    assert (np.load("paths.npy").shape, np.load("held.npy").shape) == ((2, 6), (2, 5, 1))


def test_positions_replaces_earlier_positions_and_no_other_array(command, tiny_run):
    tiny_run.save("run")
    np.savez("paths.npz", spot=np.full((2, 6), 100))
    np.save("prices.npy", np.ones((9, 6)))
    np.save("held.npy", np.ones((9, 30, 1)))
    Path("notes.npy").write_text("mine")
    for name, status in {"prices.npy": 2, "notes.npy": 2, "held.npy": 0}.items():
        assert command("positions", "run", "paths.npz", "--out", name)[0] == status
    assert (np.load("prices.npy").shape, np.load("held.npy").shape) == ((9, 6), (2, 5, 1))


def test_help_imports_nothing_heavy():
    script = "import sys, tailhedge.cli; print(*{'jax', 'numpy', 'pydantic'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
