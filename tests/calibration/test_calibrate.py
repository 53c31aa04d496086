import datetime
import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import tailhedge as th
from tailhedge.calibration.facts import LAGS, _measure
from tailhedge.calibration.returns import fit_garch, fit_merton

BARS = 10_000
HESTON = {
    "variance": 0.03,
    "mean_reversion": 1.2,
    "long_run_variance": 0.06,
    "vol_of_vol": 0.7,
    "correlation": -0.65,
}


def prices(log_returns, frequency="B"):
    dates = pd.date_range("1980-01-01", periods=len(log_returns) + 1, freq=frequency)
    return pd.DataFrame({"date": dates, "close": 50 * np.exp(np.r_[0, np.cumsum(log_returns)])})


@pytest.fixture(scope="module")
def normal():
    return np.random.default_rng(0).normal(0.0008, 0.3 / 252**0.5, BARS)


@pytest.fixture(scope="module")
def chain():
    """Priced by QuantLib, at a rate of 4% and a yield of 1.5%, with two useless quotes."""
    today = ql.Date(15, 3, 2024)
    ql.Settings.instance().evaluationDate = today
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(today, x, ql.Actual365Fixed()))
        for x in (0.04, 0.015)
    )
    process = ql.HestonProcess(
        rate, dividend, ql.QuoteHandle(ql.SimpleQuote(200)), *HESTON.values()
    )
    engine, rows = ql.AnalyticHestonEngine(ql.HestonModel(process)), []
    for days in (30, 91, 365, 730):
        for strike in range(160, 241, 10):
            for kind in ("Call", "Put"):
                payoff = ql.PlainVanillaPayoff(getattr(ql.Option, kind), strike)
                option = ql.VanillaOption(payoff, ql.EuropeanExercise(today + days))
                option.setPricingEngine(engine)
                value = max(option.NPV(), 0)
                rows.append(((today + days).ISO(), strike, kind, 0.99 * value, 1.01 * value))
    rows += [("2024-04-14", 205, "Call", 0, 30), ("2024-04-14", 195, "Put", 0, 30)]
    return pd.DataFrame(rows, columns=["expiry", "strike", "type", "bid", "ask"]).assign(spot=200)


def test_gbm_has_the_sample_volatility_and_no_drift(normal):
    result = th.calibrate(prices(normal), "gbm")
    assert result.market.volatility == pytest.approx(normal.std(ddof=1) * 252**0.5, rel=1e-5)
    assert result.market.spot == pytest.approx(50 * np.exp(normal.sum()))
    assert result.market.drift is None
    assert result.facts.figures["volatility"].matched


def test_the_drift_is_kept_only_if_asked_for(normal):
    market = th.calibrate(prices(normal), "gbm", keep_drift=True).market
    assert market.drift == pytest.approx(252 * (normal.mean() + normal.var() / 2), rel=1e-3)


def test_a_market_open_every_day_has_365_steps_a_year(normal):
    result = th.calibrate(prices(normal, "D"), "gbm")
    assert result.data["steps_per_year"] == 365
    assert result.market.volatility == pytest.approx(normal.std() * 365**0.5, rel=1e-3)


def test_a_return_across_a_long_gap_is_left_out(normal):
    frame = prices(np.r_[normal[:500], 3.0, normal[500:]])
    frame.loc[501:, "date"] += pd.Timedelta(weeks=20)
    result = th.calibrate(frame, "gbm")
    assert result.market.volatility == pytest.approx(normal.std(ddof=1) * 252**0.5, rel=1e-5)
    assert "gaps" in result.notes[0]


def test_a_split_stops_the_fit_until_it_is_declared(normal):
    frame = prices(normal[:300])
    frame.loc[200:, "close"] /= 2
    day = str(frame["date"][200].date())
    with pytest.raises(th.InputError, match=day):
        th.calibrate(frame, "gbm")
    market = th.calibrate(frame, "gbm", splits={day: "2:1"}).market
    assert market.volatility == pytest.approx(normal[:300].std(ddof=1) * 252**0.5, rel=1e-5)


def test_merton_recovers_its_jumps_and_invents_none(normal):
    generator = np.random.default_rng(1)
    jumps = generator.poisson(5 / 252, 50_000)
    returns = generator.normal(-0.05 * jumps, np.sqrt(0.15**2 / 252 + 0.03**2 * jumps))
    market = fit_merton(returns, 1 / 252).market
    found = market.volatility, market.jump_intensity, market.jump_mean, market.jump_std
    assert found == pytest.approx((0.15, 5, -0.05, 0.03), rel=0.1)
    assert fit_merton(normal, 1 / 252).market.jump_intensity == 0


def test_garch_recovers_its_parameters_and_todays_variance():
    variance, returns = 0.04, []
    for shock in np.random.default_rng(2).standard_t(7, BARS) * (5 / 7) ** 0.5:
        returns.append(np.log1p((variance / 252) ** 0.5 * shock))
        variance = 0.04 * 0.03 + variance * (0.88 + (0.02 + 0.14 * (shock < 0)) * shock**2)
    result = th.calibrate(prices(returns), "GJR-GARCH")
    market = result.market
    assert (market.alpha, market.gamma, market.beta) == pytest.approx((0.02, 0.14, 0.88), abs=0.025)
    found = market.long_run_variance, market.degrees_of_freedom, market.variance
    assert found == pytest.approx((0.04, 7, variance), rel=0.2)
    assert result.facts.figures["clustering_1"].matched
    assert not th.calibrate(prices(returns), "gbm").facts.figures["clustering_1"].matched


@pytest.mark.parametrize("price", [0.5, 1, 2, 3, 5])
@pytest.mark.parametrize("fit", [fit_garch, fit_merton])
def test_rounded_prices_give_the_samples_variance_or_a_refusal(normal, fit, price):
    returns = np.diff(np.log(np.round(price * np.exp(0.3 * normal[:400].cumsum()), 2)))
    if np.mean(returns == 0) > 0.5:
        with pytest.raises(th.InputError, match="stale or rounded too coarsely"):
            fit(returns, 1 / 252)
    else:
        market = fit(returns, 1 / 252).market
        variance = market.variance if fit is fit_garch else market.volatility**2
        assert variance == pytest.approx(252 * returns.var(), rel=0.4)


def test_garch_keeps_the_variance_where_students_t_collapses_onto_stale_bars(normal):
    returns = np.where(np.random.default_rng(0).random(1000) < 0.7, 1e-4, 1) * normal[:1000]
    fitted = fit_garch(returns, 1 / 252)
    assert fitted.market.variance == pytest.approx(252 * returns.var(), rel=0.4)
    assert "normal likelihood" in fitted.notes[0]
    assert fit_merton(returns, 1 / 252).at_bound == ("volatility",)
    with pytest.raises(th.InputError, match="unchanged on the last 60 bars"):
        fit_garch(np.r_[normal[:400], np.zeros(60)], 1 / 252)


def test_a_fit_on_a_bound_says_so_before_anything_else(normal):
    result = th.calibrate(prices(normal[:1500] * np.geomspace(0.1, 2, 1500)), "garch")
    assert result.summary()["at_bound"] == ("long_run_variance",)
    assert th.calibration_report(result)["Fit"].text.startswith("This is not a good fit")
    assert not th.calibrate(prices(normal[:1500]), "gbm").at_bound


def test_the_statistics_agree_with_pandas(normal):
    series, found = pd.Series(normal**3), _measure(normal[None] ** 3, 252)
    assert found["skewness"] == pytest.approx(series.skew(), rel=1e-3)
    assert found["excess_kurtosis"] == pytest.approx(series.kurt(), rel=1e-3)
    sizes = series.abs()
    assert found["clustering"][0] == pytest.approx([sizes.autocorr(k) for k in LAGS], abs=1e-3)
    assert found["leverage_1"] == pytest.approx(series.shift().corr(sizes), abs=1e-3)


def test_heston_recovers_quantlibs_parameters_and_carry(chain):
    result = th.calibrate(chain, "heston", date=datetime.date(2024, 3, 15))
    found = {key: getattr(result.market, key) for key in (*HESTON, "rate", "dividend")}
    assert found == pytest.approx(HESTON | {"rate": 0.04, "dividend": 0.015}, rel=0.002)
    assert result.summary()["fit"]["rmse"] < 1e-5
    assert not result.at_bound
    assert not result.smiles["strike"].isin([195, 205]).any()
    assert len(th.calibration_report(result).charts["Smiles"].panels) == 4


def test_a_chain_with_no_spot_takes_it_from_parity(chain):
    market = th.calibrate(chain.drop(columns="spot"), "heston", date="2024-03-15").market
    assert market.spot == pytest.approx(200, rel=1e-6)


def test_the_command_prints_a_table_that_a_spec_takes(command, normal, tmp_path):
    prices(normal).to_csv("prices.csv", index=False)
    code, printed, _ = command("calibrate", "prices.csv", "--model", "gbm", "--out", "fit")
    table = tomllib.loads(printed)
    assert code == 0
    assert th.Market.from_table(table["market"]) == th.calibrate("prices.csv", "gbm").market
    assert json.loads((tmp_path / "fit" / "summary.json").read_text())["market"] == table["market"]
    assert "Tails, clustering and leverage" in (tmp_path / "fit" / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prices.csv --model garsh", "did you mean 'garch'"),
        ("prices.csv --model heston", "not an option chain"),
        ("prices.csv --model gbm --end 1980-03-01", "too little history"),
        ("prices.csv --model gbm --start yesterday", "start: should be a valid date"),
        ("prices.csv --model gbm --date 2024-03-15", "date: this does not apply"),
        ("prices.csv --model gbm --rate 5", "write 0.05 for 5%"),
        ("prices.csv --model gbm --bid-column b", "bid_column: this does not apply"),
        ("chain.csv --model gbm", "is an option chain"),
        ("chain.csv --model heston", "--date"),
        ("chain.csv --model heston --date 2026-03-15", "0 usable quotes"),
    ],
)
def test_bad_input_is_refused_by_its_cause(command, normal, chain, tmp_path, arguments, message):
    prices(normal[:300]).to_csv("prices.csv", index=False)
    chain.to_csv("chain.csv", index=False)
    code, printed, error = command("calibrate", *arguments.split(), "--out", "fit")
    assert (code, printed) == (2, "")
    assert message in error
    assert not (tmp_path / "fit").exists()


def test_a_real_chain_is_fitted_within_a_point(shared):
    file = shared / "data" / "chains" / "spx_full_chain_2025_01_29.csv"
    result = th.calibrate(file, "heston", date="2025-01-29")
    assert result.summary()["fit"]["rmse"] < 0.01
    assert result.market.spot == pytest.approx(6061, abs=1)
    assert -0.9 < result.market.correlation < -0.5


def test_a_historical_fit_speaks_of_the_bars_that_have_an_implied_volatility(tmp_path):
    frame = prices(0.01 * np.random.default_rng(0).standard_normal(500))
    frame[200:400].assign(close=0.16).to_csv(tmp_path / "implied.csv", index=False)
    fitted = th.calibrate(frame, "historical", implied_volatility=tmp_path / "implied.csv")
    assert fitted.data["returns"] == 199
    assert fitted.data["last_date"] == str(frame["date"][399].date())
    assert fitted.market.spot == pytest.approx(frame["close"][399])
    assert "301" in fitted.notes[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [("--set=model=garch", "model: unknown key"), ("--keep-drift", "keep_drift: .*too much")],
)
def test_an_option_that_cannot_be_met_is_named(command, option, message):
    prices(0.01 + 0.01 * np.random.default_rng(0).standard_normal(200)).to_csv("up.csv")
    code, _, error = command("calibrate", "up.csv", "--model=gbm", option)
    assert code == 2
    assert re.search(message, error)
