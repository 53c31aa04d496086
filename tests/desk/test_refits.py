import numpy as np
import pandas as pd
import pytest

import tailhedge as th
from tailhedge.cli.init import EXAMPLES
from tailhedge.desk import training

QUICK = {"training.effort": "quick", "training.iterations": 12, "evaluation.paths": 8192}
SESSIONS = [f"2026-04-{day}" for day in (13, 14, 15, 16, 17, 20, 21)]


def fired(desk):
    return [name for name, trigger in desk.status()["triggers"].items() if trigger["fired"]]


def test_days_out_of_range_trigger_a_refit_and_the_old_policy_stays_for_replay(open_desk):
    desk = open_desk(QUICK | {"limits.stop_loss": 1e9, "limits.daily_loss": 1e9})
    for day, volatility in zip(SESSIONS, [0.5, 0.5, 0.3, 0.5, 0.5], strict=False):
        old = desk.decide(day, 5000, volatility, 20).policy
    desk.decide("2026-04-17T17:00", 5000, 0.5, 20)
    assert desk.refit() == {"id": None, "triggers": [], "replaced": False, "policy": old}
    desk.decide("2026-04-20", 5000, 0.5, 20)
    assert fired(desk) == ["volatility"]
    result = desk.refit()
    risk = result["validation"]["risk"]
    assert result["replaced"]
    assert risk[result["validation"]["kept"]] <= min(risk["incumbent"], risk["delta"])
    decision = desk.decide("2026-04-21", 5000, 0.5, 20)
    assert (decision.source, decision.policy) == ("learned", result["policy"])
    assert desk.status()["triggers"]["volatility"]["refits"] == 1
    assert not fired(desk)
    assert th.Desk(desk.folder).replay().ok


@pytest.mark.parametrize(("move", "fires"), [(55, False), (260, True)])
def test_hedging_error_is_judged_against_validation(open_desk, move, fires):
    desk, held = open_desk({"limits": {}}), 0
    for index, day in enumerate(SESSIONS[:6]):
        assert not fired(desk)
        held = desk.decide(day, 4900 + move * (index % 2), 0.18, held).target
    assert fired(desk) == ["hedging_error"] * fires


def test_a_worse_policy_never_goes_live(open_desk, monkeypatch, tmp_path):
    desk = open_desk(QUICK)
    old = desk.status()["policy"]
    monkeypatch.setattr(training, "tune_rule", lambda risk, plain, *_: plain.replace(shift=(1.0,)))
    result = desk.refit("A trial")
    assert (result["triggers"], result["replaced"]) == (["manual"], False)
    assert desk.status()["policy"] == old
    new = th.Desk.open(tmp_path, th.load_desk_spec(EXAMPLES["desk"], QUICK), SESSIONS[0])
    decision = new.decide(SESSIONS[0], 5000, 0.18, 0)
    assert (decision.causes, decision.proposed) == (["not_valid"], decision.delta)
    assert fired(new) == ["not_valid"]


def test_a_changed_book_is_learned_after_a_refit(open_desk):
    desk = open_desk(QUICK)
    desk.decide("2026-05-18", 5000, 0.18, 0)
    desk.add([th.DatedOption("call", 5200, "2026-12-18", -20, 100)])
    assert desk.refit()["triggers"] == ["book_changed"]
    assert desk.decide("2026-05-19", 5000, 0.18, 0).source == "learned"
    with pytest.raises(th.InputError, match="a refit can set only"):
        desk.refit("Looser", {"limits.max_trade": 99})


def test_the_policy_beats_delta_on_unseen_paths(tmp_path, opened_streams):
    spec = th.load_desk_spec(EXAMPLES["desk"], {"training.effort": "quick", "seed": 7})
    validation = th.Desk.open(tmp_path, spec, SESSIONS[0]).status()["validation"]
    assert (validation["on"], validation["passed"]) == ("simulated", True)
    assert validation["risk"]["learned"] < 0.98 * validation["risk"]["delta"]
    assert opened_streams == {"TRAIN", "VALIDATION", "TEST"}


def test_later_history_validates_and_changes_no_weight(tmp_path, monkeypatch):
    candidates, validate = [], training.validate

    def spy(candidate, *others):
        candidates.append(candidate.to_document())
        return validate(candidate, *others)

    monkeypatch.setattr(training, "validate", spy)
    days = pd.bdate_range("2023-01-02", "2026-06-30")
    returns = np.random.default_rng(0).normal(0, 0.011, len(days))

    def opened(name, scale):
        closes = pd.DataFrame({"close": 100 * np.exp((returns * scale).cumsum())}, days)
        closes.to_csv(tmp_path / "prices.csv", index_label="date")
        history = {"prices": str(tmp_path / "prices.csv"), "test_start": "2025-06-02"}
        spec = th.load_desk_spec(EXAMPLES["desk"], QUICK | {"history": history})
        return th.Desk.open(tmp_path / name, spec, SESSIONS[0]).policy

    plain = opened("plain", 1)
    assert plain.validation["fitted"][1] == "2025-05-30"
    assert plain.validation["span"] == ["2025-06-02", "2026-04-10"]
    rewritten = opened("rewritten", np.where(days >= "2025-06-02", -2, 1))
    assert candidates[0] == candidates[1]
    assert rewritten.validation["risk"] != plain.validation["risk"]
    assert opened("future", np.where(days >= SESSIONS[0], 3, 1)).validation == plain.validation
