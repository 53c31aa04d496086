"""Splits and bad ticks stop every job until they are declared, and real crashes do not."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailhedge as th
from tailhedge.cli import app
from tailhedge.cli.init import EXAMPLES
from tailhedge.data import read_prices
from tailhedge.data.bad_bars import find_suspects

DAY = "2024-04-09"
DAYS = pd.bdate_range("2024-01-02", periods=400)
AT = DAYS.get_loc(DAY)


def walk(seed=0, volatility=0.25, index=DAYS):
    moves = np.random.default_rng(seed).standard_t(6, len(index)) * volatility / (252 * 1.5) ** 0.5
    return pd.Series(200 * np.exp(moves.cumsum()), index, name="close")


def scaled(prices, factor, bars=None, at=AT):
    prices = prices.copy()
    prices.iloc[at : bars and at + bars] *= factor
    return prices


@pytest.mark.parametrize("ratio", ["2:1", "3:2", "3:1", "10:1", "1:2", "1:10", "1:50"])
@pytest.mark.parametrize("seed", range(8))
def test_a_split_stops_until_declared_and_then_leaves_the_true_returns(ratio, seed):
    new, old = map(int, ratio.split(":"))
    true = walk(seed, volatility=0.15 + 0.05 * seed)
    quoted = scaled(true, old / new)
    with pytest.raises(th.InputError, match=rf"on {DAY} .*splits = .*real_moves = \[{DAY}\]"):
        th.History().read(quoted)
    bars = th.History(splits={DAY: ratio}).read(quoted)
    np.testing.assert_allclose(bars.log_returns(), np.diff(np.log(true)), atol=1e-12)
    assert bars.price.iloc[-1] == quoted.iloc[-1]
    assert not bars.adjusted


@pytest.mark.parametrize(("factor", "ratio"), [(1 / 2, "2:1"), (2 / 3, "3:2"), (0.8, "5:4")])
def test_the_likely_ratio_is_suggested(factor, ratio):
    (suspect,) = find_suspects(read_prices(scaled(walk(), factor)))
    assert (suspect.kind, suspect.times, suspect.ratio) == ("split", (DAY,), ratio)


@pytest.mark.parametrize("bars", [1, 3])
@pytest.mark.parametrize("factor", [10, 0.1, 0.5, 1.25, 0.85])
def test_a_spike_that_comes_back_is_a_bad_tick(factor, bars):
    quoted = scaled(walk(), factor, bars)
    days = [str(day.date()) for day in DAYS[AT : AT + bars]]
    with pytest.raises(th.InputError, match=rf"bad_ticks = \[{', '.join(days)}\]"):
        th.History().read(quoted)
    kept = th.History(bad_ticks=days).read(quoted).price
    assert kept.tolist() == walk().drop(DAYS[AT : AT + bars]).tolist()
    assert th.History(real_moves=[DAY]).read(quoted).price.tolist() == quoted.tolist()


@pytest.mark.parametrize("at", [1, len(DAYS) - 1])
@pytest.mark.parametrize("factor", [100, 0.37])
def test_a_jump_at_either_end_is_caught(at, factor):
    with pytest.raises(th.InputError, match=str(DAYS[at].date())):
        th.History().read(scaled(walk(), factor, at=at))


def test_intraday_bars_are_named_by_their_time():
    times = pd.date_range("2024-04-08 22:00", periods=400, freq="min")
    true = walk(volatility=0.01, index=times)
    with pytest.raises(th.InputError, match=r"bad_ticks = \[2024-04-09T00:30:00\]"):
        th.History().read(scaled(true, 1.03, 1, at=150))
    history = th.History(bad_ticks=[dt.datetime(2024, 4, 9, 0, 30)], splits={DAY: 4})
    bars = history.read(scaled(scaled(true, 1.03, 1, at=150), 1 / 4, at=200))
    np.testing.assert_allclose(4 * bars.price, true.drop(times[150]))


def test_only_the_span_in_use_counts():
    quoted = scaled(walk(), 0.5)
    for span in ({"start": DAY}, {"end": "2024-04-08"}):
        plain = th.History(**span).read(quoted).price
        assert th.History(**span, splits={DAY: 2}).read(quoted).price.equals(plain)
    assert len(th.History().read(quoted, last=30)) == len(quoted)
    with pytest.raises(th.InputError, match=DAY):
        th.History().read(quoted, last=len(quoted) - AT + 1)


def test_declared_bars_can_be_read_again():
    history = th.History(splits={DAY: "2:1"}, real_moves=DAYS[200].date())
    bars = history.read(scaled(scaled(walk(), 0.5), 0.5, at=200))
    for again in (history, th.History(), th.History.from_table(history.to_table())):
        assert again.read(bars).price.equals(bars.price)
    assert hash(history) == hash(history.replace())


def test_each_suspect_needs_its_own_declaration():
    quoted = scaled(scaled(walk(), 0.5), 1 / 3, at=200)
    with pytest.raises(th.InputError, match=rf"Also suspect: {DAYS[200].date()} \(3:1\)"):
        th.History().read(quoted)
    with pytest.raises(th.InputError, match=f"on {DAYS[200].date()}"):
        th.History(real_moves=[DAY]).read(quoted)
    assert th.History(real_moves="all").read(quoted).price.tolist() == quoted.tolist()


@pytest.mark.parametrize("splits", [{DAY: "1:2"}, {"2024-04-10": "2:1"}, {DAY: 10}])
def test_a_split_that_the_prices_do_not_show_is_refused(splits):
    with pytest.raises(th.InputError, match="shows no"):
        th.History(splits=splits).read(scaled(walk(), 0.5))


@pytest.mark.parametrize(
    "keys",
    [
        {"splits": [DAY]},
        {"splits": {DAY: 0}},
        {"splits": {"April": 2}},
        {"real_moves": [2024]},
        {"bad_ticks": "all"},
    ],
)
def test_a_bad_declaration_names_its_key(keys):
    with pytest.raises(th.InputError, match=f"^{next(iter(keys))}: .*as in"):
        th.History(**keys)


def candles(close):
    opens = close.shift().bfill()
    high, low = np.maximum(opens, close) * 1.002, np.minimum(opens, close) * 0.998
    return pd.DataFrame({"open": opens, "high": high, "low": low, "close": close, "volume": 1e3})


def test_a_split_restates_the_whole_bar():
    true = candles(walk())
    quoted = true.copy()
    quoted.iloc[:AT] *= [2, 2, 2, 2, 0.5]
    with pytest.raises(th.InputError, match="2:1 split"):
        th.History().read(quoted)
    np.testing.assert_allclose(th.History(splits={DAY: 2}).read(quoted).frame, true)
    assert th.History().read(quoted.assign(adj_close=true["close"])).adjusted


def test_a_crash_is_told_by_its_range_or_its_volume():
    within_the_day = candles(scaled(walk(volatility=0.7), 0.5))
    on_news = scaled(candles(walk()), [0.5, 0.5, 0.5, 0.5, 1])
    on_news.loc[DAY, "volume"] *= 20
    for frame in (within_the_day, on_news):
        assert th.History().read(frame).log_returns().min() < -0.6


@pytest.mark.parametrize("bars", [1, None])
def test_a_range_does_not_excuse_a_quiet_market_that_halves(bars):
    with pytest.raises(th.InputError, match=f"on {DAY} "):
        th.History().read(candles(scaled(walk(), 0.5, bars)))


@pytest.mark.parametrize(("at", "factor"), [(0, 0.75), (len(DAYS) - 1, 1.3)])
def test_a_bad_first_or_last_bar(at, factor):
    with pytest.raises(th.InputError, match="bad_ticks = "):
        th.History().read(scaled(walk(volatility=0.2), factor, 1, at))


@pytest.mark.parametrize("sample", ["sp500", "nasdaq", "vix"])
def test_the_samples_need_no_key(sample):
    assert len(th.History(sample=sample).read()) > 1000


@pytest.mark.parametrize("seed", range(10))
def test_wild_or_penny_prices_need_no_key(seed):
    pennies = (walk(seed, 0.3) / 5000).round(2)
    for prices in (walk(seed, 0.7), pennies):
        assert not find_suspects(read_prices(prices))


def test_real_files_need_no_key(shared):
    files = [
        f for name in ("history", "intraday", "vendors") for f in shared.glob(f"data/{name}/*")
    ]
    stopped = {f.name for f in files if find_suspects(read_prices(f, duplicates="last"))}
    assert len(files) > 20
    assert not stopped


def test_every_job_stops_and_calibrate_recovers_the_volatility(tmp_path):
    path = tmp_path / "split.csv"
    scaled(walk(), 0.5).rename_axis("date").to_csv(path)
    keys = {"history.prices": str(path), "history.test_start": "2025-01-02"}
    jobs = [
        lambda: th.calibrate(path, "gbm"),
        lambda: th.Historical(prices=path).resolved(th.Schedule(steps=5)),
        lambda: th.backtest(th.load_backtest_spec(EXAMPLES["backtest"], keys)),
        lambda: th.train_agent(prices=path),
    ]
    for job in jobs:
        with pytest.raises(th.InputError, match=rf"{DAY}.*splits"):
            job()
    fitted = th.calibrate(path, "gbm", splits={DAY: 2}, steps_per_year=252).market
    assert fitted.volatility == pytest.approx(np.diff(np.log(walk())).std() * 252**0.5, rel=0.01)

    def run(*arguments):
        result = CliRunner().invoke(app, [*arguments, str(path), "--json"])
        return json.loads(result.stdout)

    assert [each["times"] for each in run("inspect")["suspects"]] == [[DAY]]
    assert run("inspect", "--splits", f"{DAY}=2:1")["suspects"] == []
    for flags in (["--splits", f"{DAY}=2:1"], ["--set", f"splits.{DAY}=2"]):
        market = run("calibrate", "--model", "gbm", *flags)["market"]
        assert market["volatility"] == pytest.approx(fitted.volatility)


@pytest.mark.parametrize("scale", [1e9, 1])
def test_databento_prices_are_billionths_only_when_whole_and_huge(read, scale):
    rows = [f"{1741046400 + 86400 * n}000000000,35,{(50 + n) * scale:.0f},7" for n in range(3)]
    frame = read("\n".join(["ts_event,rtype,close,volume", *rows])).frame
    assert (frame["close"].tolist(), frame["volume"].tolist()) == ([50, 51, 52], [7, 7, 7])


def test_a_lone_adjusted_close_takes_no_dividend():
    keys = {"history.test_start": "2025-01-02", "market.dividend": 0.02}
    with pytest.raises(th.InputError, match=r"market\.dividend: adjusted closes"):
        th.backtest(th.load_backtest_spec(EXAMPLES["backtest"], keys), walk().rename("Adj Close"))


def test_a_saved_market_replays_bars_that_would_now_be_stopped(tmp_path):
    scaled(walk(), 0.5).rename_axis("date").to_csv(path := tmp_path / "split.csv")
    schedule = th.Schedule(steps=5)
    digest = th.Historical(prices=path, real_moves="all").resolved(schedule).digest
    assert th.Historical(prices=path, digest=digest).resolved(schedule).shocks is not None


def test_an_adjusted_close_is_known_even_when_alone():
    assert read_prices(walk().rename("Adj Close")).adjusted
    assert not read_prices(walk()).adjusted
    both = walk().to_frame().assign(adj_close=walk() * 0.9)
    assert read_prices(both, close_column="adj_close").adjusted
    assert not read_prices(both, adjusted=False).adjusted
