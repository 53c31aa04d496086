"""The robust hedge: what it trains on, what it gains, and which hedge a run advises."""

import collections
import dataclasses
import itertools
import json

import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.policies.robust import Robust
from tailhedge.markets.overlays import Scaled
from tailhedge.report.hedge.advice import advice_texts
from tailhedge.report.hedge.seeds import seeds_section
from tailhedge.spread import spread
from tailhedge.studies.advice import FACTORS, Advice
from tailhedge.studies.fit import fit as fitted
from tailhedge.studies.mixed_markets import mixed_marks

MERTON = th.Merton(volatility=0.15, jump_intensity=4, jump_mean=-0.05, jump_std=0.04)


@pytest.fixture(scope="module")
def run(small_run):
    return th.run(small_run.spec, training={"iterations": 600}, evaluation={"paths": 40_000})


def drawn(table, market=MERTON, count=400):
    table = th.Robustness(**table).resolved(0.5, lambda factor: factor > 1)
    return list(itertools.islice(table.alternatives(market, np.random.default_rng(0)), count))


def test_the_default_set_covers_each_doubt_and_keeps_its_weights():
    def kind(each):
        return each and type(getattr(each.overlay, "overlays", [each.overlay])[-1]).__name__

    found = drawn({})
    assert collections.Counter(map(kind, found)) == {
        None: 200,
        "Scaled": 100,
        "Jumps": 50,
        "Clustering": 50,
    }
    factors = [x.overlay.factor for x in found if x and isinstance(x.overlay, Scaled)]
    assert 0.85 <= min(factors) < 0.9 < 1.5 < max(factors) <= 1.6


def test_the_table_narrows_the_set_to_markets_of_your_own():
    own = {"volatility": [1, 1], "jumps": 0, "clustering": 0, "stated_weight": 0.25}
    found = drawn(own | {"markets": [{"volatility": 0.3}]})
    assert found.count(None) == 100
    assert {x.market.volatility for x in found if x} == {0.3}
    with pytest.raises(th.InputError, match="no other market"):
        th.Robustness(**own)


def test_each_batch_is_one_market_and_its_marks_do_not_tell_which(small_run):
    table = th.Robustness(True, 0.5, (1, 1), 0, 0, [th.GBM(spot=7, volatility=0.4)])
    spec = small_run.spec.replace(robust=table)
    marks = next(mixed_marks(spec, Marker.of(spec), Stream.TRAIN))
    returns = np.reshape(marks.last_return[1:], (12, -1, spec.training.batch))
    assert returns.std(axis=(0, 2)) * 252**0.5 == pytest.approx([0.2, 0.4] * 4, rel=0.03)
    assert np.unique(marks.volatility) == pytest.approx([0.2])
    assert np.unique(marks.spot[0]) == pytest.approx([100])


def test_it_gives_up_part_of_the_lead_and_keeps_the_rest_under_stress(run):
    risks = {name: score.risk for name, score in run.scores.items()}
    assert risks["learned"] < risks["robust"] < risks["rule"]
    found = th.stress(run, against=[th.GBM(volatility=0.27), MERTON], paths=40_000)
    assert (found.table().loc["robust"] < 1.01 * found.table().loc["rule"]).all()
    assert found.table()["gbm"]["learned"] > 1.03 * found.table()["gbm"]["rule"]
    assert found.trained_on == {"as trained": True, "gbm": False, "merton": False}


def test_learned_is_the_same_with_it_and_without(run):
    alone = th.run(run.spec, robust={"enabled": False})
    assert "robust" not in alone.scores
    assert alone.advice is None
    assert alone.scores["learned"] == run.scores["learned"]


def test_quick_effort_trains_it_on_request_and_on_no_test_path(small_run, opened_streams):
    assert "robust" not in small_run.scores
    long = small_run.spec.replace(book=[th.Call(100, quantity=1)], robust={"enabled": True})
    fit = fitted(long)
    assert opened_streams == {"TRAIN", "VALIDATION"}
    # A bought option is hurt by calm, so its range leans that way.
    assert fit.robust.markets.volatility == pytest.approx((0.625, 1 / 0.85))


def test_a_network_that_does_not_validate_leaves_the_rule(small_run, monkeypatch):
    def spoilt(self, start):
        policy = build(self, start)
        policy.layers[-1].bias[0] = 50
        return policy

    build = Robust.build
    monkeypatch.setattr(Robust, "build", spoilt)
    run = th.run(small_run.spec, robust={"enabled": True})
    assert run.fit.robust.kept == "fallback"
    assert run.scores["robust"].risk == pytest.approx(run.scores["rule"].risk, rel=1e-5)
    assert "so it is the rule" in th.hedge_report(run, full=False)["Verdict"].text


def test_with_no_iterations_it_is_the_rule(small_run):
    training = {"effort": "quick", "iterations": 0}
    run = th.run(small_run.spec, robust={"enabled": True}, training=training)
    assert run.scores["robust"].risk == pytest.approx(run.scores["rule"].risk, rel=1e-5)
    assert run.advice.trade == "rule"
    assert "sure of the market model" not in th.hedge_report(run, full=False)["Verdict"].text


def test_advice_warns_of_a_robust_hedge_that_loses_as_stated(run):
    robust = RULE + 0.01 - (np.array(FACTORS) - 1)
    advice = Advice.from_risks({"rule": [*RULE], "learned": [*RULE + 1], "robust": [*robust]})
    choice, _ = advice_texts(dataclasses.replace(run, advice=advice))
    assert choice.tone == "warning"
    assert choice.text.startswith("Trade the robust hedge: it does not always beat the rule")
    assert "sure of the market model" not in choice.text


def test_the_spread_across_seeds_covers_it(run):
    figures = run.summary()["strategies"]
    worse = figures | {"robust": figures["robust"] | {"risk": 9.0}}
    text = seeds_section(run, spread({0: figures, 1: worse})).text
    assert f"The robust hedge ranges from {run.scores['robust'].risk:.3f} to 9.000" in text


def test_a_saved_run_gives_its_positions_and_its_advice(run, command):
    folder, spot = run.save("run"), th.simulate(MERTON, run.spec.schedule, 16)["spot"]
    np.savez("paths.npz", spot=spot)
    for name in ("robust", "rule"):
        assert command("positions", folder, "paths.npz", "--out=x.npy", "--strategy", name)[0] == 0
        assert np.load("x.npy") == pytest.approx(run.positions(spot, name))
    status, _, errors = command("positions", folder, "paths.npz", "--out=x.npy", "--strategy=robst")
    assert status == 2
    assert "did you mean 'robust'" in errors
    assert json.dumps(th.load(folder).summary()) == json.dumps(run.summary())


def test_no_position_depends_on_a_later_price(run):
    spot = th.simulate(MERTON, run.spec.schedule, 16)["spot"]
    changed = spot * np.where(np.arange(13) > 6, 1.1, 1)
    before, after = (run.positions(paths, "robust") for paths in (spot, changed))
    assert (before[:, :7] == after[:, :7]).all()
    assert (before[:, 7] != after[:, 7]).any()


def test_the_report_says_which_to_trade_and_what_was_not_trained_on(run):
    page = th.hedge_report(run)
    assert "Trade the robust hedge: it beats the rule as stated" in page["Verdict"].text
    assert "To beat rule on CVaR 95%, the robust hedge" in page["Verdict"].text
    scores, _, own = page["Verdict"].tables
    assert scores.highlight == "robust"
    lead = run.scores["robust"].risk - run.scores["rule"].risk
    assert {row[0]: row[1] for row in own.rows}["CVaR 95%"].estimate == pytest.approx(lead)
    assert "beats every baseline" in page["Verdict"].text
    assert "with the robust one" in page["Distribution"].text
    cases = [row[0] for row in page["Stress"].tables[0].rows]
    assert {"jumps", "Student's t *", "volatility and spreads \N{MULTIPLICATION SIGN} 1.5 *"} <= {
        *cases
    }


RULE = np.array(FACTORS) * 2 - 1


@pytest.mark.parametrize(
    ("learned", "robust", "trade"),
    [
        (4 * abs(np.array(FACTORS) - 1) - 0.2, -0.05, "robust"),
        (-0.1, -0.05, "learned"),
        (4 * abs(np.array(FACTORS) - 1) - 0.2, 0.0, "rule"),
    ],
)
def test_advice_follows_the_harsher_markets(learned, robust, trade):
    risks = {"rule": RULE, "learned": RULE + learned, "robust": RULE + robust}
    advice = Advice.from_risks({name: risk.tolist() for name, risk in risks.items()})
    assert advice.trade == trade
    assert advice.beats_rule["learned"] == pytest.approx(
        (0.95, 1.05) if np.ndim(learned) else (0.6, 2)
    )
    assert advice.beats_rule["robust"] == ((0.6, 2) if robust else None)


def test_rounding_is_no_lead():
    risks = {"rule": RULE, "learned": RULE * (1 - 2e-7), "robust": RULE * (1 - 1e-7)}
    advice = Advice.from_risks({name: risk.tolist() for name, risk in risks.items()})
    assert (advice.trade, advice.beats_rule) == ("rule", {"learned": None, "robust": None})
