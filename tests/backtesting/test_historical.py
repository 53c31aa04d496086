import jax
import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets.timeline import WARM_UP, Timeline

SCHEDULE = th.Schedule(steps=5)


@pytest.fixture(scope="module")
def line(result):
    return result.line


def simulate(market, paths=8192):
    sampler = Sampler(market, SCHEDULE, seed=0)
    series = sampler.take(Stream.TRAIN, paths)
    return (np.asarray(series[name], float) for name in ("spot", "volatility"))


@pytest.fixture(scope="module")
def market(line):
    return th.Historical(random_start=True).fitted(line, SCHEDULE.dt)


def test_the_drift_of_history_is_gone_and_carry_takes_its_place(market, line):
    assert (np.diff(line.price) / line.price[:-1]).mean() * 5 > 0.003
    for rate in (0.0, 0.25):
        spot, _ = simulate(market.replace(rate=rate), 100_000)
        assert spot[:, -1].mean() == pytest.approx(100 * np.exp(rate * 5 / 252), abs=0.04)


def test_returns_keep_their_size_and_their_link_with_volatility(market):
    spot, volatility = simulate(market)
    moves = (np.diff(spot) / spot[:, :-1] / volatility[:, :-1] * 252**0.5).ravel()
    link = np.corrcoef(moves, np.diff(np.log(volatility)).ravel())[0, 1]
    assert (moves.std(), link) == pytest.approx((1, -0.857), abs=0.04)


@pytest.mark.parametrize("block", [1, 4, 1e6])
def test_bars_follow_each_other_in_blocks(line, block):
    prices = 100 * np.cumprod(np.resize([1.01, 1 / 1.01], 1001))
    alternating = Timeline(line.times[:1001], prices, np.full(1001, 0.2), "implied")
    market = th.Historical(random_start=True, block=block).fitted(alternating, SCHEDULE.dt)
    signs = np.sign(np.diff(next(simulate(market))))
    assert (signs[:, 1:] * signs[:, :-1]).mean() == pytest.approx(1 / block - 1, abs=0.02)


def test_the_forecast_of_steady_moves_is_their_size(history):
    prices = history["price"] * 0 + np.resize([100, 100 * np.exp(0.01)], len(history))
    line = Timeline.read(th.Historical(), 252, prices)
    assert (len(line), line.basis) == (len(history) - WARM_UP, "forecast")
    assert line.volatility == pytest.approx(0.01 * 252**0.5)


def test_only_dates_in_both_files_are_used(spec, history):
    implied = history["implied"].drop(history.index[[3, 700]])
    line = Timeline.read(spec.history, 252, history["price"].iloc[:-10], implied)
    assert list(line.times) == list(implied.index[:-10])
    assert line.volatility == pytest.approx(implied.iloc[:-10] / 100)
    assert line.price == pytest.approx(history["price"][implied.index[:-10]])


def test_daily_bars_join_by_date_whatever_their_time_of_day(spec, history):
    stamped = history["price"].set_axis(history.index + np.timedelta64(16, "h"))
    assert list(Timeline.read(spec.history, 252, stamped).times) == list(history.index)


def test_a_run_on_history_starts_from_its_last_day_and_knows_its_prices(spec, history, tmp_path):
    file = tmp_path / "prices.csv"
    history["price"].to_csv(file)
    problem = th.Problem(th.Historical(prices=file), SCHEDULE, spec.book, spec.costs)
    run = th.run(
        problem, policy=th.Rule.plain(spec), training=spec.training, evaluation={"paths": 8000}
    )
    today = Timeline.read(problem.market, 252).volatility[-1]
    assert run.spec.market.volatility == today

    folder = run.save(tmp_path / "run")
    assert jax.tree.all(jax.tree.map(np.array_equal, th.load(folder).spec.market, run.spec.market))
    history["price"].iloc[1:].to_csv(file)
    with pytest.raises(th.InputError, match="not the prices that the run was fitted to"):
        th.trace(th.run(th.load_spec(folder / "spec.toml")).fit)


def test_a_run_that_trades_options_opens_whole_without_its_files(spec, history, tmp_path):
    file, hedges = tmp_path / "prices.csv", [th.Spot(), th.PutHedge(98)]
    history["price"].to_csv(file)
    problem = th.Problem(th.Historical(prices=file), SCHEDULE, spec.book, hedges=hedges)
    run = th.run(problem, policy=th.Delta(), training=spec.training, evaluation={"paths": 500})
    folder = run.save(tmp_path / "run")
    file.unlink()
    again = th.load(th.load(folder).save(tmp_path / "again"))
    for name, replayed in again.fit.simulate(Stream.TEST, 500).items():
        assert replayed.pnl == pytest.approx(run.results[name].pnl, abs=1e-5), name


def test_a_market_that_was_read_does_not_keep_its_history_when_its_span_changes():
    read = th.Historical(sample="sp500", start="2005-01-03").resolved(SCHEDULE)
    assert read.resolved(SCHEDULE) is read
    later = read.replace(start="2012-01-03")
    with pytest.raises(th.InputError, match="not the prices that the run was fitted to"):
        later.resolved(SCHEDULE)
    assert later.replace(digest=None).resolved(SCHEDULE).shocks.count < 0.6 * read.shocks.count
