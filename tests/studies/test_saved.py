import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tailhedge as th
from tailhedge import storage

SPOTS = 100 * np.exp(np.outer([-0.01, 0.002, 0.015], np.arange(6)))
FILES = ["run.json", "spec.toml", "summary.json", "weights.safetensors", "pnl.safetensors"]


@pytest.fixture
def folder(tiny_run, tmp_path):
    return tiny_run.save(tmp_path / "run")


def test_a_new_process_gives_the_same_positions(tiny_run, folder, tmp_path):
    np.savez(tmp_path / "paths.npz", spot=SPOTS)
    arguments = ["positions", folder, tmp_path / "paths.npz", "--out", tmp_path / "held.npy"]
    subprocess.run([sys.executable, "-m", "tailhedge", *arguments], check=True)
    assert (np.load(tmp_path / "held.npy") == tiny_run.positions(SPOTS)).all()


def test_a_loaded_run_is_whole(tiny_run, folder):
    loaded = th.load(folder)
    assert loaded.summary() == tiny_run.summary()
    assert th.load_spec(folder / "spec.toml").to_table() == tiny_run.spec.to_table()


@pytest.mark.parametrize(
    ("own", "key"),
    [
        ({"book": [th.Call(105, quantity=-1)]}, "book.0.strike"),
        ({"book": [th.Put(100, quantity=-1)]}, "book.0.type"),
        ({"book": [th.Call(100, quantity=-1, expiry=3)]}, "book.0.expiry"),
        ({"book": []}, "book"),
        ({"market": th.GBM(volatility=0.2)}, "market.drift"),
        ({"limits": th.Limits(max_position=0.5)}, "limits.max_position"),
        ({"policy": th.Shared(max_correction=0.1)}, "policy.max_correction"),
        ({"seed": 2}, "seed"),
    ],
)
def test_parts_that_are_handed_over_must_be_the_saved_ones(folder, own, key):
    with pytest.raises(th.InputError, match=f"^{key}: the run was saved with"):
        th.load(folder, **own)


def test_the_same_parts_may_be_handed_over_without_their_defaults(tiny_spec, tiny_run, folder):
    assert th.load(folder, **vars(tiny_spec)).spec == tiny_run.spec


@pytest.mark.parametrize("stored", ["gbm-format-1", "heston-format-1"])
def test_runs_stored_by_earlier_releases_still_open(stored):
    stored = Path(__file__).parent / "stored" / stored
    run, expected = th.load(stored / "run"), json.loads((stored / "expected.json").read_text())
    assert run.positions(expected["paths"]) == pytest.approx(np.array(expected["held"]), 1e-3, 1e-4)
    assert run.scores["learned"].risk == pytest.approx(expected["risk"])


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_or_missing_file_is_named(folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(th.InputError, match=f"{name} is truncated"):
        th.load(folder)
    (folder / name).unlink()
    with pytest.raises(th.InputError, match=name):
        th.load(folder)


def test_a_later_format_asks_for_an_upgrade(folder):
    header = json.loads((folder / "run.json").read_text())
    storage.write_json(folder / "run.json", header | {"format": 99})
    with pytest.raises(th.InputError, match=r"format 99.*upgrade"):
        th.load(folder)


def test_nothing_is_overwritten_unasked(tiny_run, folder, tmp_path):
    with pytest.raises(th.InputError, match="holds a finished run"):
        tiny_run.save(folder)
    with pytest.raises(th.InputError, match="is not a run"):
        tiny_run.save(tmp_path, overwrite=True)


def test_overwriting_drops_the_old_report_and_keeps_the_users_files(tiny_run, folder):
    (folder / "notes.txt").write_text("mine")
    (folder / "report.html").write_text("of the old run")
    tiny_run.save(folder, overwrite=True)
    assert {path.name for path in folder.iterdir()} == {*FILES, "notes.txt"}


def test_an_interrupted_save_leaves_the_old_run_and_no_new_one(tiny_run, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(storage, "write_arrays", interrupt)
    for out in (folder, folder.parent / "new"):
        with pytest.raises(KeyboardInterrupt):
            tiny_run.save(out, overwrite=True)
    assert list(folder.parent.iterdir()) == [folder]
    assert th.load(folder).scores == tiny_run.scores


def test_a_run_of_format_1_opens_and_hedges_as_it_did():
    run = th.load(Path(__file__).parent / "stored" / "format-1")
    held = [
        [0.5183, 0.4199, 0.2975, 0.1614, 0.0525],
        [0.5183, 0.5379, 0.5586, 0.582, 0.6228],
        [0.5183, 0.6793, 0.835, 0.9557, 0.9728],
    ]
    assert run.positions(SPOTS)[..., 0] == pytest.approx(np.array(held), abs=2e-4)
    assert run.scores["learned"].cvar95 < run.scores["none"].cvar95


@pytest.mark.parametrize("level", [2626, 1, 120, 80])
def test_paths_at_another_price_level_are_refused(tiny_run, folder, command, level):
    spots = SPOTS * np.array([[1], [1], [level / 100]])
    with pytest.raises(th.InputError, match=rf"path 2 starts at {level:,}, .* start at 100"):
        tiny_run.positions(spots)
    np.savez("paths.npz", spot=spots)
    code, _, errors = command("positions", folder, "paths.npz", "--out", "held.npy")
    assert (code, "Rescale each path" in errors, Path("held.npy").exists()) == (2, True, False)


def test_the_level_is_checked_for_each_asset_and_for_a_rate():
    pair = th.GBM(spot=[100, 50], volatility=0.2, asset_correlation=0.0)
    rates = th.Vasicek(spot=0.001, level=0.03, mean_reversion=1, volatility=0.02)
    for market, near, far in ((pair, [104, 48], [100, 100]), (rates, -0.001, 0.1)):
        problem = th.Problem(market, th.Schedule(5), [])
        problem.check_paths(np.array([[near] * 6]))
        with pytest.raises(th.InputError, match="path 0 starts at"):
            problem.check_paths(np.array([[far] * 6]))
