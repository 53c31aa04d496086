import json
import shutil
from pathlib import Path

import pytest

import tailhedge as th
from tailhedge.spec.files import to_toml


@pytest.fixture
def agent(command, dead, ar1):
    """`tailhedge agent`, beside a spec whose penalty is dead."""
    Path("specs").mkdir()
    ar1().to_csv("specs/bars.csv")
    Path("specs/a.toml").write_text(to_toml(dead.changed({"history.prices": "bars.csv"})))
    return lambda name, *options: command("agent", name, "specs/a.toml", *options)


AUTO = "--set", "reward.movement_threshold=auto"
BRIEF = "--set", "agent.steps=2000"


def test_audit_exits_1_on_a_dead_term_and_0_on_a_dominant_one(agent):
    code, out, errors = agent("audit", "--json")
    term = json.loads(out)["terms"]["hold_penalty"]
    assert (code, term["status"], term["activation"], term["threshold"]) == (1, "dead", 0, 0.02)
    assert "CRITICAL" in errors
    code, out, _ = agent("audit", *AUTO)
    assert code == 0
    assert "hold_penalty is dominant" in out


@pytest.mark.parametrize("name", ["train", "sweep"])
def test_a_dead_term_is_refused_and_nothing_is_written(agent, name):
    code, out, errors = agent(name, "--json")
    assert (code, json.loads(out)["refused"]) == (1, True)
    assert "--force" in errors
    assert not Path("runs").exists()


def test_train_saves_a_run_that_reports_and_acts(agent, command, forced_run):
    code, out, errors = agent("train", "--force", "--json", "--out", "run")
    summary = json.loads(out)
    assert code == 0
    assert summary == json.loads(Path("run/summary.json").read_text())
    assert summary["actions"] == forced_run.actions
    assert errors.count("hold_penalty is dead") == 1
    lines = Path("run/metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["epoch"] for line in lines] == [1, 2, 3, 4]
    assert agent("train", "--force", "--out", "run")[0] == 2

    first = Path("run/report.html").read_text()
    assert "hold_penalty is dead" in json.loads(command("report", "run", "--json")[1])["alarms"][0]
    assert Path("run/report.html").read_text() == first
    _, out, _ = command("agent", "act", "run", "specs/bars.csv", "--position", "1", "--json")
    decision = json.loads(out)
    assert (decision["action"], decision["trade"], decision["q_values"]["buy"]) == ("hold", 0, None)


def test_the_default_sweep_is_around_the_suggested_weight_and_reports_again(agent, command):
    code, out, _ = agent("sweep", *AUTO, *BRIEF, "--seeds", "2", "--json", "--out", "sweep")
    rows = json.loads(out)["rows"]
    assert code == 0
    assert [row["value"] for row in rows] == pytest.approx([0.0015, 0.003, 0.006, 0.012], rel=0.01)
    assert {"strategies", "actions", "terms", "q_spread"} <= set(rows[0])
    page = Path("sweep/report.html").read_text()
    assert "as means over seeds" in page
    assert command("report", "sweep", "--out=again.html")[0] == 0
    assert Path("again.html").read_text() == page


def test_swept_files_are_relative_to_the_spec(agent):
    shutil.copy("specs/bars.csv", "specs/same.csv")
    _, out, _ = agent(
        "sweep", *AUTO, *BRIEF, "--over", "history.prices=bars.csv,same.csv", "--json"
    )
    one, other = json.loads(out)["rows"]
    assert one["strategies"] == other["strategies"]


def test_trace_exits_1_where_the_signal_is_lost(agent):
    code, out, _ = agent("trace", *BRIEF)
    assert code == 1
    assert "lost at the reward" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--set", "reward.hold_penality=1"], "did you mean 'hold_penalty'"),
        (["train", "--set", "history.prices=none.csv"], "none.csv"),
        (["audit", "--set", "reward.movement_threshold=p95"], "half-p95"),
        (["sweep", "--over", "agent.discount=0.5,1.5"], "agent.discount"),
        (["sweep", "--over", "seed=1", "--over", "seed=2"], "twice"),
        (["trace", "--term", "diversity"], "no term 'diversity'"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(agent, arguments, message):
    code, out, errors = agent(*arguments)
    assert (code, out) == (2, "")
    assert message in errors
    assert not Path("runs").exists()


def test_the_example_spec_is_sound(command):
    command("init", "agent")
    assert command("agent", "audit", "agent.toml")[0] == 0


def test_the_report_leads_with_a_dead_term(forced_run):
    page = th.agent_report(forced_run)
    assert page["Verdict"].blocks[0].text.startswith("CRITICAL: hold_penalty is dead")
    assert page.charts["Moves met in training"].panels[0].marks == [(0.02, "threshold")]
    curves = {
        t["name"]: t["y"] for t in page.charts["Net return over the test span"].to_dict()["data"]
    }
    assert curves["long"][-1] == pytest.approx(forced_run.strategies["long"].net_return)
