import json
from pathlib import Path

import numpy as np
import pytest

import tailhedge as th
from tailhedge.errors import InputError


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
    run = th.load_agent(Path(__file__).parent / "stored" / "format-1")
    assert run.strategies["learned"].net_return == pytest.approx(0.0121274169)
    decision = run.act(bars([100, 100.1, 100.2] * 10), position=-1, recent=["sell"])
    assert (decision.action, decision.trade) == ("buy", 2)
    hold, buy = (pytest.approx(value, rel=1e-4) for value in (0.001161985, 0.001686040))
    assert decision.q_values == {"hold": hold, "buy": buy, "sell": None}
    assert "0.0121" in th.agent_report(run).html()


def test_a_sweep_saved_in_format_1_opens_whole_and_reports():
    folder = Path(__file__).parent / "stored" / "sweep-format-1"
    sweep = th.load_agent_sweep(folder)
    stored = json.loads((folder / "summary.json").read_text())
    assert json.loads(json.dumps(sweep.summary())) == stored
    assert "HOLD share falls monotonically" in th.agent_sweep_report(sweep).html()
