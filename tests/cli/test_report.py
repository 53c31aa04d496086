import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import tailhedge as th
from tailhedge.cli import app
from tailhedge.spec.files import to_toml


@pytest.fixture
def spec(small_run, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILHEDGE_NO_CACHE", "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.toml").write_text(to_toml(small_run.spec))
    return tmp_path / "spec.toml"


def command(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_a_quick_run_writes_the_verdict_and_report_the_rest(spec):
    assert "of 2 seeds" in command("run spec.toml --out a --seeds 2").stdout
    file = spec.parent / "a" / "report.html"
    assert "Verdict" in file.read_text() and "<script" not in file.read_text()
    assert json.loads(command("report a --min-trade 0.03 --json").stdout)["alarms"] == []
    assert "no trade above 0.03 units" in file.read_text(encoding="utf-8")
    assert "across 2 training seeds" in file.read_text(encoding="utf-8")
    command("export a --out pnl.csv")
    assert len((spec.parent / "pnl.csv").read_text().splitlines()) == 16_001


def test_a_default_run_writes_it_all_and_announces_a_saturated_term(spec):
    line = (
        "run spec.toml --out a --json --set training.effort=default --set training.clip_norm=1e-9"
    )
    result = command(line)
    assert "gradient clipping is saturated" in result.stderr
    assert json.loads(result.stdout) == json.loads((spec.parent / "a/summary.json").read_text())
    assert "No-trade band" in (spec.parent / "a/report.html").read_text(encoding="utf-8")


def test_a_failing_report_leaves_the_run(spec, small_run, monkeypatch):
    monkeypatch.setattr(th, "hedge_report", lambda *args: 1 / 0)
    assert "report was not written: ZeroDivisionError" in command("run spec.toml --out a").stderr
    assert th.load("a").scores == small_run.scores


def test_sweep(spec):
    result = command("sweep spec.toml --over book.0.strike=100,105 --out a --json")
    assert [row["value"] for row in json.loads(result.stdout)["rows"]] == [100, 105]
    assert "never opened" in (spec.parent / "a/report.html").read_text(encoding="utf-8")
    assert "delta trades" in command("sweep spec.toml --over costs.proportional=0 --out b").stdout


def test_the_report_imports_neither_plotly_nor_pandas():
    script = "import sys, tailhedge.report.hedge.run; print({'plotly', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
