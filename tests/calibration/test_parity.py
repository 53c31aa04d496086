"""Chains priced by Black-Scholes, then spoilt as vendors' files are."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from scipy.stats import norm, siegelslopes

import tailhedge as th
from tailhedge.calibration.surface import Surface
from tailhedge.data.robust import Groups

TODAY, PRICES = pd.Timestamp("2025-03-03"), ["bid", "ask"]
STRIKES = np.linspace(0.88, 1.12, 13)


def priced(days=(45, 109), spot=5000, rate=0.04, dividend=0.01, volatility=0.2, centre=None):
    centre = centre or spot
    left, strike, sign = (x.ravel() for x in np.meshgrid(days, centre * STRIKES, [1, -1]))
    years, half = left / 365, 6e-5 * centre
    forward, spread = spot * np.exp((rate - dividend) * years), volatility * np.sqrt(years)
    d1 = np.log(forward / strike) / spread + spread / 2
    value = sign * (forward * norm.cdf(sign * d1) - strike * norm.cdf(sign * (d1 - spread)))
    value *= np.exp(-rate * years)
    columns = {"expiry": TODAY + pd.to_timedelta(left, "D"), "type": np.where(sign > 0, "C", "P")}
    quotes = {"strike": strike, "bid": np.maximum(value - half, 0), "ask": value + half}
    return pd.DataFrame(columns | quotes).assign(date=TODAY, spot=spot)


def times(frame, factor, *columns):
    return frame.assign(**{column: frame[column] * factor for column in columns})


def surface(frame, rate=None):
    return Surface.of(th.read_chain(frame), None, rate)


def carry(frame, rate=None):
    found = surface(frame, rate).carry
    return found.spot, found.rate, found.dividend


def test_median_slopes_agree_with_scipy():
    generator, sizes = np.random.default_rng(0), [2, 3, 8, 15]
    groups = Groups.of(np.repeat(np.arange(4), sizes))
    x, y = generator.standard_normal((2, sum(sizes)))
    expected = [siegelslopes(y[groups.id == n], x[groups.id == n]).slope for n in range(4)]
    assert groups.median_slope(x, y) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_stale_quotes_are_found_and_move_no_forward(seed):
    generator = np.random.default_rng(seed)
    frame = priced((109, 382), rate=0.045).sort_values(["expiry", "strike", "type"])
    rows = [26 * n + 2 * generator.choice(13, 4, replace=False) for n in (0, 1)]
    old = frame.index[np.concatenate(rows) + generator.integers(2, size=8)]
    frame.loc[old, PRICES] += generator.uniform(10, 200, (8, 1))
    chain = th.read_chain(frame.drop(columns="spot"))
    forwards = chain.parity.forwards
    assert forwards["forward"].tolist() == pytest.approx(5000 * np.exp(0.035 * forwards["years"]))
    assert not chain.two_sided()["bid"].isin(frame.loc[old, "bid"]).any()
    assert chain.parity.stale.sum() <= 12
    assert carry(frame.drop(columns="spot")) == pytest.approx((5000, 0.045, 0.01))


def test_each_day_is_read_alone():
    later = priced(spot=4000, rate=0.01).assign(date=TODAY + pd.Timedelta(days=1))
    alone, both = (
        th.read_chain(x).parity.forwards for x in (priced(), pd.concat([later, priced()]))
    )
    assert both.loc[[TODAY]].equals(alone)


def test_one_expiry_in_other_units_is_left_out():
    frame = priced((20, 45, 70, 109, 200))
    frame.loc[frame["expiry"] == frame["expiry"].max(), PRICES] *= 100
    assert th.read_chain(frame).two_sided()["expiry"].nunique() == 4


def test_one_expiry_quoted_at_another_time_does_not_set_the_spot():
    frame = pd.concat([priced((30,), 4900, centre=5000), priced((60, 109, 382))]).assign(spot=5000)
    assert carry(frame) == pytest.approx((5000, 0.04, 0.01), rel=1e-9, abs=0.002)


@pytest.mark.parametrize("factor", [0.97, 0.996, 1.01])
def test_a_stale_spot_gives_way_to_parity(factor):
    found = surface(times(priced(), factor, "spot")).carry
    assert (found.spot, found.rate, found.dividend) == pytest.approx((5000, 0.04, 0.01))
    assert "by put-call parity" in found.notes[0]


@pytest.mark.parametrize("days", [8, 14, 23, 45])
@pytest.mark.parametrize("factor", [0.993, 1, 1.007])
def test_one_short_expiry_gives_its_forward_and_plausible_rates(days, factor):
    spot, rate, dividend = carry(times(priced((days,)), factor, "spot"))
    assert 0 <= rate < 0.05
    assert 0 <= dividend < 0.05
    forward = spot * np.exp((rate - dividend) * days / 365)
    assert forward == pytest.approx(5000 * np.exp(0.03 * days / 365))


@pytest.mark.parametrize(("rate", "dividend"), [(-0.005, 0.03), (0.12, 0.0), (0.01, 0.09)])
def test_unusual_rates_are_read_where_the_quotes_show_them(rate, dividend):
    found = carry(priced((45, 365), rate=rate, dividend=dividend))
    assert found == pytest.approx((5000, rate, dividend), abs=1e-6)


COINS = times(priced(spot=2600, rate=0, dividend=0, volatility=0.6), 1 / 2600, *PRICES)
NAMED = COINS.assign(
    instrument_name=[
        f"ETH-{x.expiry:%d%b%y}-{x.strike:.0f}-{x.type}".upper() for x in COINS.itertuples()
    ]
)
THOUSANDTHS = times(priced(), 1000, "strike").drop(columns="spot")
OPTIONMETRICS = {"strike": "strike_price", "type": "cp_flag", "expiry": "exdate"}


@pytest.mark.parametrize(
    ("frame", "spot", "volatility"),
    [
        (THOUSANDTHS.rename(columns=OPTIONMETRICS), 5000, 0.2),
        (priced().rename(columns=OPTIONMETRICS), 5000, 0.2),
        (times(priced(), 1e9, *PRICES).rename(columns={"bid": "bid_px_00"}), 5000, 0.2),
        (COINS, 2600, 0.6),
        (times(COINS, 40, "strike", "spot"), 104_000, 0.6),
        (NAMED.drop(columns=["spot", "strike", "type", "expiry"]), 2600, 0.6),
        (NAMED[NAMED["type"] == "C"], 2600, 0.6),
        (times(NAMED, 2600, *PRICES), 2600, 0.6),
    ],
)
def test_known_vendors_units_are_read_right(frame, spot, volatility):
    found = surface(frame)
    assert found.carry.spot == pytest.approx(spot)
    assert found.quotes["market"].to_numpy() == pytest.approx(volatility, abs=1e-5)


CALLS = priced().query("type == 'C'")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        *((times(priced(), x, *PRICES), "breaks put-call parity") for x in (100, 50, 1.3, 0.01)),
        *((times(priced(), x, *PRICES), "another currency") for x in (1.1, 0.92)),
        (times(priced(spot=100), 0.01, *PRICES), "breaks put-call parity"),
        (THOUSANDTHS, "falls by 0.00099"),
        (times(priced(), 100, "strike", *PRICES), "underlying at 5000 .* a forward of 50"),
        (times(priced(), 1.3, "spot"), "correct the underlying's price"),
        (times(CALLS, 100, *PRICES), "where 1 is the most"),
        (times(CALLS, 0.01, *PRICES), "exercising them"),
        (times(CALLS, 1000, "strike"), "but strikes of"),
        (priced(volatility=2.5), "volatility of 250.0% at the money"),
    ],
)
def test_any_other_mismatch_is_refused(frame, message):
    with pytest.raises(th.InputError, match=message):
        th.calibrate(frame, "heston")


def test_a_heston_fit_that_ends_on_a_bound_is_not_called_good():
    """Total variance that falls with time is beyond any Heston market."""
    result = th.calibrate(pd.concat([priced((10,), volatility=1.2), priced((40, 80))]), "heston")
    assert result.at_bound
    assert result.notes[0].startswith("This is not a good fit")


@pytest.mark.parametrize("cash", [0.7, 1.7])
def test_american_quotes_before_a_dividend_are_not_taken_for_wrong_units(cash):
    today, count = ql.Date(3, 3, 2025), ql.Actual365Fixed()
    ql.Settings.instance().evaluationDate = today
    process = ql.BlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(100)),
        ql.YieldTermStructureHandle(ql.FlatForward(today, 0.05, count)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), 0.2, count)),
    )
    engine = ql.FdBlackScholesVanillaEngine(process, ql.DividendVector([today + 15], [cash]), 50)
    frame, values = priced((18, 46), 100).query("93 < strike < 107"), []
    for row in frame.itertuples():
        payoff = ql.PlainVanillaPayoff(1 if row.type == "C" else -1, row.strike)
        option = ql.VanillaOption(
            payoff, ql.AmericanExercise(today, today + (row.expiry - TODAY).days)
        )
        option.setPricingEngine(engine)
        values.append(option.NPV())
    found = surface(frame.assign(bid=np.array(values) - 0.02, ask=np.array(values) + 0.02))
    assert found.quotes["market"].median() == pytest.approx(0.2, abs=0.01)
    assert 0 <= found.carry.rate < 0.06


def test_the_command_takes_a_chains_columns_and_expiry(command):
    frame = priced((45,)).drop(columns="expiry").rename(columns={"ask": "brief"})
    frame.to_csv("chain.csv", index=False)
    flags = ["--model", "heston", "--expiry", "2025-04-17", "--ask-column", "brief"]
    code, printed, _ = command("calibrate", "chain.csv", *flags)
    assert code == 0
    assert "rate = 0.04\n" in printed


@pytest.mark.parametrize(
    ("name", "spot", "volatility"),
    [
        ("strikes-in-thousandths", 5000, 0.2),
        ("coin-premiums", 80_000, 0.6),
        ("coin-premiums-deribit", 80_000, 0.6),
        ("stale-quotes", 5000, 0.2),
        ("terms-in-symbol-yfinance", 5000, 0.2),
        ("ivolatility", 5000, 0.2),
        ("day-order", 5000, 0.2),
        ("option-chain-ED-NIFTY-27-Mar-2025", 22_000, 0.14),
    ],
)
def test_vendors_exports(shared, name, spot, volatility):
    given = {"date": "2025-03-03", "expiry": "2025-03-27"} if "NIFTY" in name else {}
    result = th.calibrate(shared / "cases" / "chains" / f"{name}.csv", "heston", **given)
    assert result.market.spot == pytest.approx(spot, rel=1e-3)
    assert result.market.variance**0.5 == pytest.approx(volatility, rel=0.02)


def test_every_real_day_with_one_expiry_has_plausible_rates(shared):
    chain = th.read_chain(shared / "data" / "chains" / "spx_daily_chains_2018_jan_feb.csv")
    for date, _ in chain.parity.forwards.index:
        found = Surface.of(chain, date.date(), None).carry
        assert 0 <= found.rate < 0.05
        assert -0.003 < found.dividend < 0.05


@pytest.mark.parametrize("days", [45, 109, 382])
def test_one_flat_smile_gives_its_own_volatility(days):
    market = th.calibrate(priced((days,)), "heston").market
    assert np.sqrt([market.variance, market.long_run_variance]) == pytest.approx(0.2, abs=0.005)


def test_quotes_that_were_stamped_on_the_day_of_their_download():
    late = priced().assign(date=TODAY + pd.Timedelta(days=1))
    assert th.read_chain(late, date=TODAY).frame.equals(th.read_chain(priced()).frame)
    assert "though the file has 2025-03-04" in th.read_chain(late, date=TODAY).notes[0]
    for day in ("2025-02-27", "2025-03-05"):
        with pytest.raises(th.InputError, match=f"no quotes on {day}"):
            th.calibrate(late, "heston", date=day)


def test_an_odd_yield_that_one_expiry_cannot_check_is_named():
    assert "rests on the file's spot" in surface(priced((109,), dividend=0.11)).carry.notes[0]
    assert not surface(priced((109,))).carry.notes
