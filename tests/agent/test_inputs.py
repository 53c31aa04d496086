"""The audit of the features."""

import json
from pathlib import Path

import numpy as np
import pytest

import tailhedge as th
from tailhedge.errors import InputError

NOISE = np.random.default_rng(7).normal(size=3000)
BAR = np.arange(3000)
AGENT = {"features": ["returns", "mine"]}


def next_return(frame):
    return np.log(frame["close"]).diff().shift(-1)


COLUMNS = {
    "ended": ("stale", lambda f: np.where(BAR < 1500, NOISE, np.nan)),
    "ended and filled in": ("stale", lambda f: NOISE[BAR.clip(max=1500)]),
    "ended lately": ("stale", lambda f: np.where(BAR < 2980, NOISE, np.nan)),
    "missing for a span": ("stale", lambda f: np.where(abs(BAR - 2300) < 190, np.nan, NOISE)),
    "monthly and ended": (
        "stale",
        lambda f: np.where((BAR % 21 == 0) & (BAR < 2800), NOISE, np.nan),
    ),
    "trending": ("clipped", lambda f: np.exp(BAR / 300)),
    "constant": ("constant", lambda f: 3.0),
    "the next return": ("leaking", next_return),
    "its sign": ("leaking", lambda f: np.sign(next_return(f))),
    "blurred": ("leaking", lambda f: -next_return(f) + 0.002 * NOISE),
    "the next close": ("leaking", lambda f: f["close"].shift(-1)),
    "the next five returns": ("leaking", lambda f: f["close"].pct_change(5).shift(-5)),
    "noise": ("ok", lambda f: NOISE),
    "monthly": ("ok", lambda f: np.where(BAR % 21 == 0, NOISE, np.nan)),
    "monthly and filled in": ("ok", lambda f: NOISE[BAR // 21]),
    "starts late": ("ok", lambda f: np.where(BAR > 1000, NOISE, np.nan)),
    "a flag": ("ok", lambda f: 1.0 * ((BAR % 100 < 50) & (BAR < 2000))),
    "the last return": ("ok", lambda f: f["close"].pct_change()),
    "a weak forecast": ("ok", lambda f: next_return(f) + 0.008 * NOISE),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_faulty_column_is_named_and_a_sound_one_is_not(plain, ar1, name):
    status, column = COLUMNS[name]
    frame = ar1(0.5 * (name == "the last return")).assign(mine=column)
    audit = th.audit_agent(plain, prices=frame, agent=AGENT)
    assert {key: each.status for key, each in audit.inputs.items()} == {
        "returns": "ok",
        "mine": status,
    }
    assert [a.topic for a in audit.alerts] == [(f"{status}_input", "mine")] * (status != "ok")


def test_statistics_are_by_span_and_before_scaling(plain, ar1):
    column = np.where(BAR % 2, np.nan, NOISE + 100 * (BAR > 2548))
    spans = (
        th.audit_agent(plain, prices=ar1().assign(mine=column), agent=AGENT).inputs["mine"].spans
    )
    assert (spans["validation"].missing, spans["validation"].clipped) == (0.5, 0)
    assert spans["test"].mean == pytest.approx(100, abs=0.5)
    assert spans["training"].std == pytest.approx(1, abs=0.05)
    assert spans["test"].clipped > 0.99


@pytest.mark.parametrize("leaks_from", [0, 2550])
def test_no_edge_is_claimed_on_a_leak_in_any_span(plain, ar1, leaks_from):
    frame = ar1(0.5)
    frame["mine"] = np.where(leaks_from <= BAR, next_return(frame), 0.001 * NOISE)
    run = th.train_agent(plain, prices=frame, agent=AGENT)
    assert ({lead.verdict for lead in run.against.values()}, run.edge) == ({"better"}, False)
    assert "fail the audit: mine" in th.agent_report(run)["Verdict"].text
    # The audit itself leaves the returns of the test span sealed.
    assert run.audit.inputs["mine"].status == ("ok" if leaks_from else "leaking")


def test_a_lag_that_outlasts_a_leak_cures_it(plain, ar1):
    audit = th.audit_agent(plain, prices=ar1().assign(mine=next_return), agent=AGENT | {"lag": 1})
    assert audit.alerts == []


def test_a_stale_column_stops_training_and_acting(command, ar1):
    fresh = ar1().assign(mine=NOISE)
    fresh.to_csv("fresh.csv")
    fresh.assign(mine=NOISE[BAR.clip(max=2950)]).to_csv("stale.csv")
    Path("a.toml").write_text(
        'history.prices = "stale.csv"\nagent = {steps = 1000, features = ["returns", "mine"]}'
    )
    code, out, _ = command("agent", "audit", "a.toml", "--json")
    assert (code, json.loads(out)["inputs"]["mine"]["status"]) == (1, "stale")
    for name in "train", "sweep":
        code, _, errors = command("agent", name, "a.toml", "--force")
        assert (code, "no new value for 49 bars, since 2024-01-03T01:10" in errors) == (2, True)
    assert not Path("runs").exists()
    assert command("agent", "audit", "a.toml", "--set=agent.stale_after=49")[0] == 0

    assert (
        command("agent", "train", "a.toml", "--set=history.prices=fresh.csv", "--out=run")[0] == 0
    )
    assert command("agent", "act", "run", "fresh.csv", "--position=0")[0] == 0
    assert "mine is stale" in command("agent", "act", "run", "stale.csv", "--position=0")[2]
    # These few bars cannot show that the column ever moved, so the saved agent must know.
    with pytest.raises(InputError, match="mine is stale"):
        th.load_agent("run").act(fresh.tail(20).assign(mine=1.0), 0)
