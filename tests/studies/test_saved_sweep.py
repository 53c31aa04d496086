import dataclasses
import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tailhedge as th
from tailhedge.spec.files import to_toml

STORED = Path(__file__).parent / "stored"
SPOTS = 100 * np.exp(np.outer([-0.01, 0.002, 0.015], np.arange(6)))


class Tilted(th.RiskMeasure):
    multiple: float = 1.0

    def of_worst(self, worst, size):
        return worst.mean() + self.multiple * worst.std()


@pytest.fixture
def untrained(tiny_spec):
    return tiny_spec.replace(policy=th.Delta(), evaluation=th.Evaluation(paths=200))


def test_a_loaded_sweep_is_whole(tiny_spec, tmp_path, opened_streams):
    swept = th.sweep(tiny_spec, "book", [[th.Call(100, quantity=-1)], [th.Call(102, quantity=-1)]])
    folder = swept.save(tmp_path / "sweep")
    opened_streams.clear()
    loaded = th.load_sweep(folder)
    assert not opened_streams
    assert loaded.summary() == swept.summary()
    assert th.sweep_report(loaded).html() == th.sweep_report(swept).html()
    for point, original in zip(loaded.points, swept.points, strict=True):
        assert point.comparison == original.comparison
        assert point.fit.summary() == original.fit.summary()
        assert (point.fit.positions(SPOTS) == original.fit.positions(SPOTS)).all()


@pytest.mark.parametrize("stored", ["sweep-format-1", "sweep-format-2"])
def test_sweeps_stored_by_earlier_releases_still_open(stored, command, opened_streams):
    folder = shutil.copytree(STORED / stored / "run", "run")
    swept = th.load_sweep(folder)
    assert swept.summary() == json.loads(Path("run/summary.json").read_text())
    expected = json.loads((STORED / stored / "expected.json").read_text())
    for point, known in zip(swept.points, expected, strict=True):
        assert point.fit.positions(SPOTS)[..., 0] == pytest.approx(
            np.array(known["held"]), abs=1e-4
        )
        assert point.fit.whalley_wilmott.aversion == pytest.approx(known["aversion"], rel=0.01)
        margins = {name: found["risk"].margin for name, found in point.comparison.items()}
        assert margins == pytest.approx(known["margins"], rel=0.01)
    assert command("report", folder)[0] == 0
    assert "CVaR 95% at 2 of 2 values" in Path("run/report.html").read_text(encoding="utf-8")
    assert "TEST" not in opened_streams
    assert th.load_sweep(swept.save("copy")).summary() == swept.summary()


def test_objects_of_your_own_are_handed_over_and_checked(untrained, tmp_path):
    swept = th.sweep(untrained, "risk.multiple", [1.0, 2.0], risk=Tilted())
    folder = swept.save(tmp_path / "keys")
    assert th.load_sweep(folder, risk=Tilted()).points[1].fit.spec.risk == Tilted(2.0)
    with pytest.raises(th.InputError, match="a class of your own"):
        th.load_sweep(folder)

    values = [th.CVaR(), Tilted(2.0)]
    folder = th.sweep(untrained, "risk", values).save(tmp_path / "values")
    assert [point.fit.spec.risk for point in th.load_sweep(folder, values).points] == values
    with pytest.raises(th.InputError, match=r"risk\.multiple: the run was saved with 2"):
        th.load_sweep(folder, [th.CVaR(), Tilted(3.0)])


@pytest.fixture
def paths(untrained):
    return th.simulate(untrained.market, untrained.schedule, 2000)["spot"]


def test_it_opens_without_the_arrays_that_were_its_paths(untrained, paths, tmp_path):
    swept = th.sweep(untrained, values=[0.001], market=th.StoredPaths(data=paths))
    assert th.load_sweep(swept.save(tmp_path / "sweep")).summary() == swept.summary()


def test_files_among_the_values_are_beside_the_spec(untrained, paths, command):
    Path("study").mkdir()
    np.save("study/a.npy", paths)
    spec = untrained.replace(market=th.StoredPaths(file="a.npy"))
    Path("study/spec.toml").write_text(to_toml(spec))
    assert command("sweep", "study/spec.toml", "--over", "market.file=a.npy", "--out", "s")[0] == 0
    assert th.load_sweep("s").points[0].fit.spec.market.file == Path("study/a.npy").resolve()


def test_a_run_from_python_finds_its_file_from_any_folder(untrained, paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", paths)
    run = th.run(untrained, market=th.StoredPaths(file="a.npy"))
    folder = run.save("run")
    assert th.run(th.load_spec(folder / "spec.toml")).scores == run.scores
    monkeypatch.chdir(folder)
    assert th.trace(th.load(folder).fit).after.shape[0] == 5


@pytest.mark.parametrize(
    ("value", "written"),
    [(datetime.date(2010, 1, 4), "2010-01-04"), (Path("a.csv"), "a.csv"), ((8, 8), [8, 8])],
)
def test_every_kind_of_value_can_be_saved(value, written, tmp_path):
    swept = th.load_sweep(STORED / "sweep-format-1" / "run")
    swept = dataclasses.replace(swept, points=[dataclasses.replace(swept.points[0], value=value)])
    assert th.load_sweep(swept.save(tmp_path / "sweep")).points[0].value == written
