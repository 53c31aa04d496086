"""An edge must survive the count of trials, and a trend the noise of seeds."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kurtosis, norm, skew

import tailhedge as th
from tailhedge.agent.deflation import CONFIDENCE, SharpeTest, expected_best
from tailhedge.agent.trends import SeedNoise, find_trends
from tailhedge.agent.trial_log import FILE, Entry, TrialLog
from tailhedge.spec.files import to_toml


@pytest.mark.parametrize("trials", [5, 50, 1000])
def test_the_expected_best_is_that_of_simulated_draws(trials):
    draws = np.random.default_rng(0).normal(size=(4000, trials))
    assert expected_best(trials) == pytest.approx(draws.max(axis=1).mean(), abs=0.05)


def test_the_deflated_ratio_allows_for_skew_and_tails():
    gains = 1.1 - np.random.default_rng(0).exponential(size=900)
    sharpe = gains.mean() / gains.std()
    variance = 1 - skew(gains) * sharpe + (kurtosis(gains, fisher=False) - 1) / 4 * sharpe**2
    hurdle = expected_best(10) / np.sqrt(899)
    expected = norm.cdf((sharpe - hurdle) * np.sqrt(899 / variance))
    assert SharpeTest.of(gains).deflated(10) == pytest.approx(expected)


def test_fifty_skilless_trials_judged_as_they_come_seldom_pass():
    walks = np.random.default_rng(0).standard_t(5, size=(200, 50, 200))
    passed = [
        any(SharpeTest.of(x).deflated(count) > CONFIDENCE for count, x in enumerate(walk, 1))
        for walk in walks
    ]
    naive = [any(SharpeTest.of(x).deflated(1) > CONFIDENCE for x in walk) for walk in walks]
    assert np.mean(passed) < 0.15 < 0.8 < np.mean(naive)


def moves_of(frame):
    return np.log(frame["close"]).diff().dropna()


def test_the_same_bars_are_known_through_another_split_and_other_bars_are_not(ar1, tmp_path):
    log, moves = TrialLog(tmp_path), moves_of(ar1())
    assert log.tally(["a"], moves.iloc[-450:]) == ["a"]
    assert log.tally(["b"], moves.iloc[-600:-200].round(7)) == ["a", "b"]
    assert log.tally(["c"], moves_of(ar1(seed=1)).iloc[-450:]) == ["c"]
    assert log.tally(["d"], moves.iloc[:450]) == ["d"]
    assert log.tally(["a"], moves.iloc[-450:]) == ["a", "b"]
    assert len(log.entries()) == 4


def test_sweeps_seeds_and_runs_beside_each_other_are_counted_once(command, plain, ar1):
    ar1(0.5).to_csv("bars.csv")
    Path("a.toml").write_text(to_toml(plain.changed({"history.prices": "bars.csv"})))

    def count(*options):
        summary = json.loads(command("agent", "train", "a.toml", "--json", *options)[1])
        assert summary["edge"]
        return summary["trials"]["count"]

    assert (count(), count("--set=name=again"), count("--seeds=2")) == (1, 1, 2)
    command("agent", "sweep", "a.toml", "--over=agent.discount=0.5,0.9")
    assert (count("--set=agent.discount=0.5"), count("--out=elsewhere/run")) == (3, 1)
    with Path("runs", FILE).open("a") as file:
        file.write("{\n")
    code, _, errors = command("agent", "train", "a.toml")
    assert (code, f"{FILE}, line 4" in errors) == (2, True)


def test_an_edge_falls_to_the_trials_beside_the_folder_it_is_saved_to(plain, ar1, tmp_path):
    frame = ar1(0.3, seed=3)
    run = th.train_agent(plain, prices=frame, trials=tmp_path / "empty")
    assert (run.edge, run.trials.count) == (True, 1)
    TrialLog(tmp_path).add(Entry.of(map(str, range(9999)), moves_of(frame).iloc[-450:]))
    saved = th.load_agent(run.save(tmp_path / "run"))
    assert (saved.edge, saved.trials.count, run.edge) == (False, 10_000, False)
    assert "the best of 10,000 trials could lead as far" in th.agent_report(saved)["Verdict"].text


def test_runs_in_one_process_are_counted_though_only_the_last_is_saved(plain, ar1, tmp_path):
    keys = {"prices": ar1(seed=99), "agent": {"steps": 500}}
    runs = [th.train_agent(plain, seed=seed, **keys) for seed in range(3)]
    assert [run.trials.count for run in runs] == [1, 2, 3]
    runs[-1].save(tmp_path / "run")
    assert th.train_agent(plain, seed=3, trials=tmp_path, **keys).trials.count == 4


@pytest.mark.parametrize(
    ("figures", "std", "trend"),
    [
        ([[3, 1, 2], [0, -2, -1]], 0.1, "rises"),
        ([[3, 1, 2], [0, -2, -1]], 1, "noise"),
        ([[1, 2, 2]], 0.1, "falls"),
        ([[3, 1, 2], [1, 3, 2]], 0.1, "mixed"),
        ([[1, 1, 1]], 0, "constant"),
    ],
)
def test_a_trend_holds_across_the_grid_and_beyond_the_seeds(figures, std, trend):
    points = [{"a": a, "b": [b]} for b in range(len(figures)) for a in (30, 10, 20)]
    means = [{"q_spread": figure} for line in figures for figure in line]
    noise = SeedNoise({"q_spread": std}, 4)
    assert find_trends(points, means, noise, 1) == {"a": {"q_spread": trend}}


def test_the_seeds_noise_is_pooled_within_points():
    groups = [[{"net_return": x} for x in xs] for xs in ([1, 2, 3], [10, 14], [99])]
    noise = dataclasses.asdict(SeedNoise.pooled(groups))
    assert (noise["std"]["net_return"], noise["degrees_of_freedom"]) == (
        pytest.approx(np.sqrt(10 / 3)),
        3,
    )


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_change_smaller_than_the_seeds_make_is_no_trend(plain, ar1, seeds):
    over = {"agent.learning_rate": [0.0002, 0.00021]}
    sweep = th.sweep_agent(plain, over, prices=ar1(), evaluation={"seeds": seeds})
    trends = pd.Series(sweep.trends["agent.learning_rate"])
    assert trends.isin(["noise", "constant"]).all()
    assert trends["q_spread"] == "noise"
    assert "monotonically" not in th.agent_sweep_report(sweep)["Sweep"].text
