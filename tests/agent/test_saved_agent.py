import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tailhedge as th
from tailhedge.agent.migrations import upgrade_bars
from tailhedge.errors import InputError

STORED = Path(__file__).parent / "stored"


def test_a_saved_agent_comes_back_whole(plain_run, ar1, tmp_path):
    loaded = th.load_agent(plain_run.save(tmp_path))
    assert loaded.summary() == plain_run.summary()
    assert (loaded.spec, loaded.epochs) == (plain_run.spec, plain_run.epochs)
    assert loaded.bars.equals(plain_run.bars)
    # Nine bars are too few to fit the scaling again, so this shows that it was saved.
    assert loaded.act(ar1(0.5).tail(9), 1) == plain_run.act(ar1(0.5), 1)


@pytest.mark.parametrize(("last", "action", "trade"), [(100.3, "buy", 1), (99.7, "sell", -1)])
def test_it_follows_the_latest_bar(plain_run, bars, last, action, trade):
    decision = plain_run.act(bars([100] * 10 + [last]), position=np.float32(0))
    assert type(decision.trade) is float
    assert (decision.action, decision.trade) == (action, trade)
    assert decision.time == "2024-01-01T00:10:00"


@pytest.mark.parametrize(
    ("count", "step", "position", "message"),
    [
        (8, "min", 0, "needs 9 bars, and the frame has 8"),
        (20, "D", 0, "1 day apart, and this agent was trained on bars 1 minute apart"),
        (20, "min", 2, "outside this agent's range"),
        (20, "min", float("nan"), "outside this agent's range"),
    ],
)
def test_it_refuses_what_it_was_not_trained_for(plain_run, bars, count, step, position, message):
    with pytest.raises(InputError, match=message):
        plain_run.act(bars(range(100, 100 + count), step), position)


def test_changed_weights_are_refused(plain_run, tmp_path):
    weights = plain_run.save(tmp_path) / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match="has changed since it was saved"):
        th.load_agent(tmp_path)


def test_an_agent_saved_in_format_1_opens_acts_and_reports(bars):
    run = th.load_agent(STORED / "format-1")
    assert run.strategies["learned"].net_return == pytest.approx(0.0121274169)
    decision = run.act(bars([100, 100.1, 100.2] * 10), position=-1, recent=["sell"])
    assert (decision.action, decision.trade) == ("buy", 2)
    hold, buy = (pytest.approx(value, rel=1e-4) for value in (0.001161985, 0.001686040))
    assert decision.q_values == {"hold": hold, "buy": buy, "sell": None}
    assert "0.0121" in th.agent_report(run).html()


def test_a_leveraged_agent_of_0_2_0_acts_as_it_did_and_its_scores_are_no_returns(ledger, tmp_path):
    shocks = np.random.default_rng(3).normal(0, 0.03, 400)
    close = 100 * np.exp(lfilter([1], [1, -0.6], shocks).cumsum())
    days = pd.bdate_range("2020-01-01", periods=400)
    frame = pd.DataFrame({"close": close, "signal": np.cos(np.arange(400))}, days)
    run = th.load_agent(STORED / "0.2.0-leveraged")
    values = {"hold": 0.14381496, "buy": 0.01989180, "sell": 0.10734826}
    assert run.act(frame, 0).q_values == pytest.approx(values, rel=1e-4)
    assert list(run.bars.index) == list(days[339:-1])
    assert run.strategies["learned"].net_return == pytest.approx(1.7540531)
    made = ledger(close[339:], run.bars["position"].to_numpy(), 0.0005)[-1] - 1
    for each in run, th.load_agent(run.save(tmp_path / "again")):
        assert (each.compounded, each.edge) == (False, False)
        verdict = th.agent_report(each)["Verdict"]
        assert f"would have made {made:+.2%}" in verdict.blocks[0].text
        assert verdict.tables[0].frame()["return"].isna().all()


def test_old_bars_are_dated_by_their_decisions_where_those_are_known():
    ends = pd.Timestamp("2024-01-01") + pd.to_timedelta([1, 2, 3, 61, 62, 63], "min")
    bars = pd.DataFrame(0, ends, ["action", "position", "move"])
    summary = {"folds": [{"spans": {"validation": {"last": "2024-01-01T00:00:00"}}}]}
    spec = th.AgentSpec(agent=th.Agent(lag=1, gaps="close"))
    dated = upgrade_bars(bars, summary, spec)
    np.testing.assert_array_equal(dated.index.minute, [np.nan, 0, 1, 3, np.nan, 1])
    assert list(dated["end"]) == list(ends)


@pytest.mark.parametrize("name", ["sweep-format-1", "0.2.0-sweep"])
def test_a_sweep_saved_in_format_1_opens_whole_and_reports(name):
    sweep = th.load_agent_sweep(STORED / name)
    stored = json.loads((STORED / name / "summary.json").read_text())
    loaded = json.loads(json.dumps(sweep.summary()))
    assert not loaded.pop("compounded")
    assert loaded.pop("seed_noise") is None
    for row in loaded["rows"]:
        for term in row["terms"].values():
            assert (term.pop("follows_state"), term.pop("training")) == (False, None)
        assert row["alerts"].pop(0)["kind"] == "old_scores"
        for score in row["strategies"].values():
            assert score.pop("ruined") is None
    assert loaded == stored
    page = th.agent_sweep_report(sweep)["Sweep"]
    assert "which no account earns" in page.text
    assert "return, old score" in page.tables[0].header
