import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.backtesting import learning
from tailhedge.backtesting.episodes import within
from tailhedge.hedging.marker import Marker
from tailhedge.markets.timeline import Timeline
from tailhedge.report.backtest.verdict import verdict_section
from tailhedge.storage import named_arrays


@pytest.fixture
def trusting(monkeypatch):
    """The network is used whatever validation finds."""
    monkeypatch.setattr(learning.Validation, "trust", 1.0)


def delta_hedge(prices, volatilities, cost):
    """The P&L of one short at-the-money call, by hand."""
    spot, years = 100 * prices / prices[0], np.arange(len(prices) - 1, 0, -1) / 252
    spread = volatilities[:-1] * np.sqrt(years)
    d1 = np.log(spot[:-1] / 100) / spread + spread / 2
    held, premium = norm.cdf(d1), 100 * (norm.cdf(d1[0]) - norm.cdf(d1[0] - spread[0]))
    costs = cost * np.abs(np.diff(np.r_[0, held, 0])) @ spot
    return premium - max(spot[-1] - 100, 0) + held @ np.diff(spot) - costs


def test_delta_is_the_hand_worked_hedge_from_every_later_day(result, history):
    later, pnl = history.loc["2004-07-01":], th.pnl_frame(result)
    windows = (later.iloc[first : first + 6].to_numpy().T for first in range(len(later) - 5))
    expected = [delta_hedge(prices, points / 100, 0.001) for prices, points in windows]
    assert pnl["delta"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert list(pnl.index) == list(later.index[:-5])
    assert list(pnl["end"]) == list(later.index[5:])


def test_the_reference_figures_of_delta(shared):
    spec = th.load_backtest_spec(shared / "specs" / "backtest-sp500.toml")
    line = Timeline.read(spec.history, 252)
    first = line.first_from(spec.history.test_start)
    run = spec.on(line[:first], len(line))
    episodes = within(run, Marker.of(run), line[first:])
    for cost, figures in [(1e-4, (1.4276, 0.1996, 0.5793)), (1e-3, (1.6020, -0.0221, 0.5682))]:
        frictions = run.replace(costs=th.Costs(cost)).frictions
        losses = dataclasses.replace(episodes, frictions=frictions).losses(th.Rule.plain(run))
        assert len(losses) == 3753
        assert (th.cvar(losses), -losses.mean(), losses.std()) == pytest.approx(figures, abs=1e-4)


@pytest.mark.parametrize("implied", [True, False])
def test_later_prices_change_no_earlier_fit_or_position(spec, history, trusting, implied):
    keys = {} if implied else {"implied_volatility": None}
    spec = spec.replace(history=spec.history.replace(refit="yearly", **keys))
    rewritten = history.copy()
    later = rewritten.index > "2004-10-15"
    rewritten[later] *= np.exp(np.random.default_rng(1).normal(0, 0.05, (later.sum(), 2)))
    before, after = (
        th.backtest(spec, frame["price"], frame["implied"] if implied else None)
        for frame in (history, rewritten)
    )

    def fitted(result, index):
        weights = named_arrays(list(result.fits.values())[index].fit.policy)
        return result.summary()["fits"][index], jax.tree.map(np.ndarray.tolist, weights)

    assert fitted(before, 0) == fitted(after, 0)
    assert fitted(before, 1) != fitted(after, 1)
    known = before.line.times[before.episodes.starts[:, None] + np.arange(5)] <= np.datetime64(
        "2004-10-15"
    )
    assert not np.array_equal(before.held["learned"][known], before.held["rule"][known])
    for name, held in before.held.items():
        assert np.array_equal(held[known], after.held[name][known])
        assert not np.array_equal(held[~known], after.held[name][~known])


def test_no_training_or_validation_episode_crosses_a_boundary(spec, result, monkeypatch):
    spans, episodes = set(), Timeline.episodes

    def spy(self, starts, steps, spot):
        spans.add((self.times[starts.min()], self.times[starts.max() + steps]))
        return episodes(self, starts, steps, spot)

    monkeypatch.setattr(Timeline, "episodes", spy)
    ((period, learned),) = th.backtest(spec).fits.items()
    split, times = learned.validation.first, result.line.times
    bars = [(0, split - 1), (split, period.first - 1), (0, period.first - 1), (period.first, -1)]
    assert spans == {(times[first], times[last]) for first, last in bars}


def test_refits_and_seeds_compile_nothing(spec, result, caplog):
    yearly = spec.replace(history=spec.history.replace(refit="yearly"))
    jax.config.update("jax_log_compiles", True)
    try:
        again = th.backtest(yearly, seeds=2)
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" not in caplog.text
    assert [fit["last_date"] for fit in again.summary()["fits"]] == ["2004-06-30", "2004-12-31"]
    assert [row["seed"] for row in again.seeds["rows"]] == [3, 4]
    assert again.seeds["spread"]["delta"]["risk"]["std"] == 0
    first_year = again.dates["start"] < np.datetime64("2005")
    own, once = (each.results["learned"].pnl for each in (again, result))
    assert np.array_equal(own[first_year], once[first_year])
    assert not np.array_equal(own, once)


def test_the_rule_holds_less_than_delta_where_volatility_rises_in_falls(result):
    (learned,) = result.fits.values()
    assert learned.shrinkage.correlation == pytest.approx(-0.05 / np.hypot(0.05, 0.03), abs=0.03)
    assert learned.fit.rule.shift[0] < 0


def test_the_learned_hedge_stays_within_its_bound_of_the_rule(spec, trusting):
    found = th.backtest(spec)
    assert 0 < np.abs(found.held["learned"] - found.held["rule"]).max() < 0.1


def test_a_past_too_short_to_validate_on_leaves_the_rule(spec):
    found = th.backtest(spec.replace(history=spec.history.replace(start="2003-07-01")))
    assert np.array_equal(found.results["learned"].pnl, found.results["rule"].pnl)
    assert found.verdict["rule"] == "inconclusive"
    assert "too short to validate" in th.backtest_report(found)["Verdict"].text


def test_limits_bind_in_every_episode(spec):
    limits = th.Limits(max_position=0.6, max_trade=0.25)
    held = th.backtest(spec.replace(limits=limits, policy=th.Rule.plain(spec))).held["learned"]
    assert held.max() == pytest.approx(0.6)
    assert np.abs(np.diff(held, axis=1, prepend=0)).max() == pytest.approx(0.25)


def test_a_saved_backtest_opens_without_its_files(command, spec_file, result, tmp_path):
    code, printed, _ = command("backtest", spec_file, "--out", "run", "--json")
    summary = json.loads(printed)
    assert code == 0
    assert summary == json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["strategies"] == result.figures()
    assert summary["verdict"].keys() == {"delta", "rule"}

    paths = result.line.episodes(result.episodes.starts[:3], 5, 100.0)
    np.savez("paths.npz", **paths)
    moved = spec_file.with_name("prices.csv").rename(tmp_path / "moved.csv")
    try:
        assert command("positions", "run", "paths.npz", "--out", "held.npy")[0] == 0
        assert command("export", "run", "--out", "pnl.csv")[0] == 0
        assert command("report", "run", "--out", "again.html")[0] == 0
    finally:
        moved.rename(spec_file.with_name("prices.csv"))
    assert np.load("held.npy") == pytest.approx(result.held["learned"][:3], abs=1e-6)
    assert pd.read_csv("pnl.csv").iloc[0, :2].tolist() == ["2004-07-01", "2004-07-08"]
    assert Path("again.html").read_text() == Path("run/report.html").read_text()


def test_a_backtest_of_the_first_format_opens():
    folder = Path(__file__).parent / "stored" / "format-1"
    saved, summary = th.load_backtest(folder), json.loads((folder / "summary.json").read_text())
    with pytest.raises(th.InputError, match=r"book\.0\.strike"):
        th.load_backtest(folder, book=[saved.spec.book[0].replace(strike=101)])
    assert saved.scores["learned"].risk == pytest.approx(summary["strategies"]["learned"]["risk"])
    held = saved.positions(saved.line.episodes(saved.episodes.starts, 5, 100.0))
    assert held == pytest.approx(saved.held["learned"], abs=1e-5)
    assert np.abs(held - saved.held["rule"]).max() > 1e-3
    assert "Worst episodes" in th.backtest_report(saved).html()


def test_the_report_gives_years_and_worst_episodes_from_the_pnl(result):
    page, pnl = th.backtest_report(result), th.pnl_frame(result)
    years = page["By year"].tables[0].frame()
    assert years.loc["2005", "CVaR 95%, delta"] == th.cvar(-pnl.loc["2005", "delta"])
    assert years["episodes"].sum() == len(pnl)
    worst = page["Worst episodes"].tables[0].frame()
    assert pd.Timestamp(worst.index[0]) == pnl[["delta", "learned"]].min(axis=1).idxmin()
    ordered = worst.sort_index()
    assert (ordered.index[1:] >= ordered["end"].iloc[:-1]).all()
    assert "marks are a model's" in page["Verdict"].text


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("history.test_start=2000-06-01", "history.test_start: too little history"),
        ("history.test_start=2005-12-27", "too little history after 2005-12-27"),
        ("history.start=2005-01-01", "leaves no history to fit on"),
        ("history.implied_volatility_scale=1", "in points: set this key to 0.01"),
        ("history.implied_volatility_scale=0.0001", "implied_volatility_scale: at 0.0001"),
        ("history.implied_volatility={tmp}/later.csv", "share no dates"),
        ("history.implied_volatility={tmp}/gap.csv", "gap of 123 days in the dates that"),
        ("history.implied_volatility={tmp}/zero.csv", "is 0 on 2003-03-03"),
        ("history.prices={tmp}/gap.csv", "gap of 123 days"),
        ("history.prices={tmp}/zero.csv", "is 0 on 2003-03-03"),
        ("schedule.steps_per_year=52", "the bars come 261 a year"),
        ("history.refit=monthly", "history.refit: should be 'never' or 'yearly'"),
        ("history.test_start=2004", "should be a valid date, such as"),
        ("history.test_start=01/07/2004", "should be a valid date, such as"),
        ("book.0.strike=5000", "book.0.strike: every episode is rescaled"),
        ("hedges=[{{type='put', strike=4500}}]", "hedges.0.strike: every episode is rescaled"),
        ("book.0={{type='one_touch', barrier=5e3, direction='up', quantity=1}}", "0.barrier: "),
        ("history.implied_volatility={tmp}/early.csv", "implied_volatility: its changes foretell"),
        ("market.model=gbm", "builds its market from [history]"),
        ("market.volatility=0.2", "market.volatility: in a backtest"),
    ],
)
def test_bad_input_is_refused_by_its_cause(command, spec_file, history, tmp_path, setting, message):
    closes = history["implied"].rename("close")
    closes.shift(4000, "D").to_csv("later.csv")
    closes.shift(-1).to_csv("early.csv")
    closes.drop(closes["2002-03":"2002-06"].index).to_csv("gap.csv")
    closes.mask(closes.index == "2003-03-03", 0).to_csv("zero.csv")
    code, printed, error = command("backtest", spec_file, "--set", setting.format(tmp=tmp_path))
    assert (code, printed) == (2, "")
    assert message in error
    assert not (tmp_path / "runs").exists()


def test_the_verdict_names_a_simple_hedge_that_won(result):
    assert "The lowest" not in verdict_section(result).text
    own = result.results["learned"]
    better = result.results | {"whalley_wilmott": dataclasses.replace(own, pnl=own.pnl + 0.1)}
    text = verdict_section(dataclasses.replace(result, results=better)).text
    assert "The lowest CVaR 95% is that of whalley_wilmott" in text


def test_dividends_are_never_counted_twice(spec, history):
    closes = pd.DataFrame({"close": 2 * history["price"], "adj close": history["price"]})
    with pytest.raises(th.InputError, match=r"market.dividend: adjusted closes"):
        th.backtest(spec.replace(market={"dividend": 0.02}), closes)


def test_no_option_is_traded_at_a_forecast(spec):
    forecast = spec.history.replace(implied_volatility=None)
    with pytest.raises(th.InputError, match=r"hedges.0.type: .* no true price"):
        th.backtest(spec.replace(history=forecast, hedges=[th.PutHedge(strike=95)]))
