"""Each market's paths and formulas, against QuantLib or a closed form."""

import jax.numpy as jnp
import numpy as np
import pytest
import QuantLib as ql
from scipy import integrate, stats

import tailhedge as th

QUARTER = th.Schedule(10, 36.5)
"""A hundred days, in long steps that try a scheme."""
YEARS = QUARTER.horizon
FORWARD = 100 * np.exp(0.03 * YEARS)
PATHS = 2**17
STRIKES = np.array([85.0, 100, 112])
TODAY = ql.Date(1, 1, 2020)


def curves(market, spot=None):
    ql.Settings.instance().evaluationDate = TODAY
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, x, ql.Actual365Fixed()))
        for x in (market.rate, market.dividend)
    )
    return rate, dividend, ql.QuoteHandle(ql.SimpleQuote(spot or market.spot))


def quantlib_calls(engine, strikes=STRIKES, days=100):
    def call(strike):
        payoff = ql.PlainVanillaPayoff(ql.Option.Call, strike)
        option = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + days))
        option.setPricingEngine(engine)
        return option.NPV()

    return np.array([call(strike) for strike in strikes])


def heston_engine(market, spot=None, variance=None):
    terms = market.mean_reversion, market.long_run_variance, market.vol_of_vol, market.correlation
    process = ql.HestonProcess(*curves(market, spot), variance or market.variance, *terms)
    return ql.AnalyticHestonEngine(ql.HestonModel(process), 1e-9, 10**6)


def black_calls(volatility, forward=FORWARD):
    terms = forward, volatility * YEARS**0.5, np.exp(-0.05 * YEARS)
    return np.array([ql.blackFormula(ql.Option.Call, strike, *terms) for strike in STRIKES])


def payoffs(market, spots, strikes=STRIKES):
    return np.exp(-market.rate * YEARS) * np.maximum(spots[:, -1:] - strikes, 0)


@pytest.fixture
def assert_calls(draw, assert_mean):
    """The paths, and the formula if there is one, give these prices. Returns the paths."""

    def check(market, expected, strikes=STRIKES, slack=0.0, precision=2e-7):
        paths = draw(market, QUARTER, PATHS)
        assert_mean(payoffs(market, paths["spot"], strikes), expected, slack)
        forward = paths["spot"][:, -1]
        for strike, price in zip(strikes, expected, strict=True):
            if (call := market.vanilla_price(1, strike, 10, QUARTER)) is not None:
                assert call == pytest.approx(price, abs=precision * abs(market.spot))
                parity = call - market.vanilla_price(-1, strike, 10, QUARTER)
                assert_mean(np.exp(-market.rate * YEARS) * (forward - strike), parity)
        return paths

    return check


@pytest.mark.parametrize("volatility", [0.01, 0.2, 1.5])
def test_gbm(markets, assert_calls, volatility):
    assert_calls(markets["gbm"].replace(volatility=volatility), black_calls(volatility), slack=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"vol_of_vol": 0.3},
        {"vol_of_vol": 4.0, "variance": 0.3},
        {"variance": 1e-8, "vol_of_vol": 1.0},
        {"mean_reversion": 50.0, "variance": 0.2},
        {"mean_reversion": 1e-6, "vol_of_vol": 0.6},
        {"correlation": -0.999, "vol_of_vol": 0.6},
        {"correlation": 0.8, "vol_of_vol": 1.0},
    ],
    ids=str,
)
def test_heston(markets, assert_calls, assert_mean, changes):
    market = markets["heston"].replace(**changes)
    paths = assert_calls(market, quantlib_calls(heston_engine(market)), slack=1e-3)
    speed, gap = market.mean_reversion, market.variance - 0.04
    assert_mean(paths["variance"][:, -1], 0.04 + gap * np.exp(-speed * YEARS))
    assert_mean(paths["variance_swap"], 0.04 * YEARS - gap * np.expm1(-speed * YEARS) / speed)


def test_heston_of_the_deep_hedging_paper(markets):
    market = markets["heston"].replace(rate=0, dividend=0)
    price = market.vanilla_price(1, 100, 30, th.Schedule(30, 365))
    assert price == pytest.approx(1.691833, abs=2e-6)


@pytest.mark.parametrize("mean_reversion", [0.0, 1.0])
def test_heston_with_no_vol_of_vol_is_gbm(markets, assert_calls, mean_reversion):
    market = markets["heston"].replace(vol_of_vol=0, mean_reversion=mean_reversion)
    paths = assert_calls(market, black_calls(0.2))
    assert np.allclose(paths["variance"], 0.04)
    assert np.diff(np.log(paths["spot"])).std() == pytest.approx(0.2 / 36.5**0.5, rel=0.003)


@pytest.mark.parametrize(
    "changes",
    [{"mean_reversion": 0}, {"correlation": 1}, {"variance": 0, "long_run_variance": 0}],
    ids=str,
)
def test_heston_has_valid_paths_at_the_ends_of_its_ranges(markets, draw, assert_mean, changes):
    market = markets["heston"].replace(**changes)
    paths = draw(market, QUARTER, PATHS)
    assert (paths["variance"] >= 0).all()
    assert_mean(paths["variance"][:, -1], market.variance)
    assert_mean(paths["spot"][:, -1], FORWARD)


def test_a_traded_heston_option_is_priced_in_any_state(markets):
    market = markets["heston"]
    pricer = market.option_pricer(1, 100.0, 10, th.Schedule(10, 122))
    spots, variances = np.array([[80.0, 99, 100, 101, 130], [0.5, 1e-5, 0.001, 0.04, 0.1]])
    for days in (4, 29):
        found = pricer(10 - days * 122 / 365, {"spot": spots, "variance": variances})
        engines = (heston_engine(market, *state) for state in zip(spots, variances, strict=True))
        expected = [quantlib_calls(engine, [100], days)[0] for engine in engines]
        assert np.asarray(found) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "changes",
    [{}, {"jump_intensity": 0}, {"jump_intensity": 200, "jump_mean": 0.01}, {"jump_std": 0}],
    ids=str,
)
def test_merton_is_a_poisson_mix_of_lognormals(markets, assert_calls, changes):
    market = markets["merton"].replace(**changes)
    expected, size = market.jump_intensity * YEARS, market.jump_mean + market.jump_std**2 / 2
    prices = sum(
        stats.poisson.pmf(count, expected)
        * black_calls(
            (0.15**2 + count * market.jump_std**2 / YEARS) ** 0.5,
            100 * np.exp(0.03 * YEARS + count * size - expected * np.expm1(size)),
        )
        for count in range(150)
    )
    assert_calls(market, prices)


@pytest.mark.parametrize(
    "changes", [{}, {"up_probability": 0}, {"up_probability": 1}, {"down_mean": 0.3}], ids=str
)
def test_kou_is_a_mix_of_lognormals(markets, assert_calls, changes):
    market = markets["kou"].replace(**changes)
    # The law of the sum of all jumps, on a grid, and then a lognormal for each sum.
    edges = (np.arange(2**15 + 1) - 2**14 - 0.5) * 5e-4
    up, down = stats.expon(scale=market.up_mean), stats.expon(scale=market.down_mean)
    below = market.up_probability * up.cdf(edges) + (1 - market.up_probability) * down.sf(-edges)
    one = np.fft.fft(np.fft.ifftshift(np.diff(below)))
    chances = np.fft.fftshift(np.fft.ifft(np.exp(5 * YEARS * (one - 1))).real)
    growth = np.exp(edges[1:] - 2.5e-4)
    forwards = (FORWARD * growth / (chances @ growth))[:, None]
    spread = 0.15 * YEARS**0.5
    d1 = np.log(forwards / STRIKES) / spread + spread / 2
    calls = forwards * stats.norm.cdf(d1) - STRIKES * stats.norm.cdf(d1 - spread)
    assert_calls(market, np.exp(-0.05 * YEARS) * chances @ calls, precision=1e-6)


@pytest.mark.parametrize("freedom", [None, 8.0, 3.0])
def test_garch_follows_its_recursion_with_shocks_of_the_stated_law(markets, draw, freedom):
    market = markets["garch"].replace(degrees_of_freedom=freedom)
    paths = {name: x.astype(float) for name, x in draw(market, th.Schedule(10), 20_000).items()}
    variance = paths["variance"]
    moves = paths["spot"][:, 1:] / paths["spot"][:, :-1] / np.exp(0.03 / 252) - 1
    square = 252 * moves**2
    following = 0.04 * 0.055 + (0.02 + 0.15 * (moves < 0)) * square + 0.85 * variance[:, :-1]
    uncut = abs(moves) < 0.94
    assert variance[:, 1:][uncut] == pytest.approx(following[uncut], rel=1e-3)
    law = stats.t(freedom, scale=(1 - 2 / freedom) ** 0.5) if freedom else stats.norm
    assert stats.kstest((moves / np.sqrt(variance[:, :-1] / 252)).ravel(), law.cdf).pvalue > 1e-3


def test_garch_variance_reverts_at_its_persistence(markets, draw, assert_mean):
    paths = draw(markets["garch"], th.Schedule(10), PATHS)
    expected = 0.04 + 0.02 * 0.945 ** np.arange(11)
    assert_mean(paths["variance"], expected)
    assert_mean(paths["variance_swap"], expected[:-1].sum() / 252)


def test_garch_with_very_fat_tails_has_no_variance_swap(markets):
    assert not markets["garch"].replace(degrees_of_freedom=2.5).prices_variance_swap


@pytest.mark.parametrize(("hurst", "vol_of_vol"), [(0.1, 1.9), (0.02, 1.0), (0.5, 2.0)])
def test_rough_variance_keeps_its_mean(markets, draw, assert_mean, hurst, vol_of_vol):
    market = markets["rough_bergomi"].replace(hurst=hurst, vol_of_vol=vol_of_vol)
    paths = draw(market, QUARTER, PATHS)
    assert_mean(paths["variance"], 0.04)
    assert_mean(paths["variance_swap"], 0.04 * YEARS)
    assert_mean(paths["spot"][:, -1], FORWARD)
    logs, times = np.log(paths["variance"][:, 1:], dtype=float), np.arange(1, 11) * QUARTER.dt
    assert logs.var(axis=0) == pytest.approx(vol_of_vol**2 * times ** (2 * hurst), rel=0.02)
    # The covariance of the Volterra process, between the middle date and the last.
    power = hurst - 0.5
    shared = integrate.quad(lambda s: ((YEARS / 2 - s) * (YEARS - s)) ** power, 0, YEARS / 2)[0]
    expected = vol_of_vol**2 * 2 * hurst * shared
    assert np.cov(logs[:, 4], logs[:, 9])[0, 1] == pytest.approx(expected, rel=0.05)
    returns = np.diff(np.log(paths["spot"], dtype=float))
    assert (returns**2).sum(axis=1).mean() == pytest.approx(0.04 * YEARS, rel=0.03)


def test_rough_bergomi_has_the_skew_of_the_continuous_model(markets, draw, assert_mean):
    """Against the plain hybrid scheme on a grid ten times as fine, which is within about 2%."""
    steps, hurst, eta, rho = 300, 0.1, 1.9, -0.9
    market = markets["rough_bergomi"].replace(hurst=hurst, vol_of_vol=eta, correlation=rho)
    dt, lags = YEARS / steps, np.arange(steps)
    shocks, fresh = np.random.default_rng(0).standard_normal((2, steps, 20_000), np.float32)
    spread = eta**2 * (lags * dt) ** (2 * hurst)
    weights, shared = np.sqrt(np.diff(spread, prepend=0)), (2 * hurst) ** 0.5 / (hurst + 0.5)
    fresh *= weights[1] * (1 - shared**2) ** 0.5 * (lags > 0)[:, None]
    weights[1] *= shared
    logs = weights[np.maximum(lags[:, None] - lags, 0)] @ shocks + fresh
    accrued = 0.04 * dt * np.exp(logs - spread[:, None] / 2)
    forward = FORWARD * np.exp((rho * accrued**0.5 * shocks - rho**2 * accrued / 2).sum(axis=0))
    total = ((1 - rho**2) * accrued.sum(axis=0)) ** 0.5
    final = draw(market, QUARTER, PATHS)["spot"][:, -1]
    for strike in (101, 113):
        d1 = np.log(forward / strike) / total + total / 2
        calls = forward * stats.norm.cdf(d1) - strike * stats.norm.cdf(d1 - total)
        slack = 3 * calls.std() / len(calls) ** 0.5 + 0.02 * calls.mean()
        assert_mean(np.maximum(final - strike, 0), calls.mean(), slack)


def test_rough_bergomi_with_no_vol_of_vol_is_gbm(markets, assert_calls):
    assert_calls(markets["rough_bergomi"].replace(vol_of_vol=0), black_calls(0.2))


@pytest.mark.parametrize("skew", [-0.5, -2.0])
def test_local_volatility_with_a_skew_is_cev(markets, assert_calls, skew):
    market = markets["local_volatility"].replace(skew=skew, smile=0, dividend=0.05)
    engine = ql.AnalyticCEVEngine(100, 0.2 * 100**-skew, 1 + skew, curves(market)[0])
    assert_calls(market, quantlib_calls(engine), slack=0.003)


def test_local_volatility_by_date_from_a_grid_or_a_function(assert_calls):
    carry = {"rate": 0.05, "dividend": 0.02}
    grid = {"prices": (50, 200), "times": (0, YEARS), "volatilities": ((0.1, 0.1), (0.4, 0.4))}
    expected = black_calls((0.1**2 + 0.1 * 0.3 + 0.3**2 / 3) ** 0.5)
    for form in (grid, {"function": lambda years, prices: 0.1 + 0.3 * years / YEARS}):
        assert_calls(th.LocalVolatility(**form, **carry), expected)


def test_a_grid_is_linear_inside_and_flat_beyond():
    market = th.LocalVolatility(
        prices=(90, 110), times=(0, 1), volatilities=((0.3, 0.1), (0.5, 0.3))
    )
    assert market.at(0.5, np.array([50, 95, 200])) == pytest.approx([0.4, 0.35, 0.2])
    assert market.at(3.0, jnp.array([100.0])) == pytest.approx(0.4)


@pytest.mark.parametrize("function", [lambda t, s: np.sqrt(s) / 50, lambda t, s: 20.0])
def test_a_function_that_cannot_serve_is_named(function):
    with pytest.raises(th.InputError, match="function"):
        th.LocalVolatility(function=function)


@pytest.mark.parametrize(("spot", "speed"), [(0.03, 3.0), (-0.01, 60.0), (0.03, 0.0)])
def test_vasicek_is_normal(markets, assert_calls, spot, speed):
    market, strikes = markets["vasicek"].replace(spot=spot, mean_reversion=speed), [0.01, 0.05]
    process = ql.OrnsteinUhlenbeckProcess(speed, 0.1, spot, 0.04)
    law = process.expectation(0, spot, YEARS), process.stdDeviation(0, spot, YEARS)
    discount = np.exp(-0.05 * YEARS)
    prices = [ql.bachelierBlackFormula(ql.Option.Call, k, *law, discount) for k in strikes]
    paths = assert_calls(market, prices, np.array(strikes))
    assert stats.kstest(paths["spot"][:, -1], stats.norm(*law).cdf).pvalue > 1e-3


@pytest.mark.parametrize("volatility", [0.1, 1.0])
def test_cir_is_noncentral_chi_square_even_where_it_touches_zero(markets, assert_calls, volatility):
    market, strikes = markets["cir"].replace(volatility=volatility), np.array([0.02, 0.04])
    unit = volatility**2 * -np.expm1(-3 * YEARS) / 12
    law = stats.ncx2(12 * 0.04 / volatility**2, 0.03 * np.exp(-3 * YEARS) / unit, scale=unit)
    prices = [
        np.exp(-0.05 * YEARS) * integrate.quad(law.sf, k, 5, points=[0.1])[0] for k in strikes
    ]
    paths = assert_calls(market, prices, strikes)
    assert paths["spot"].min() >= 0
    assert paths["spot"][:, -1].std() == pytest.approx(law.std(), rel=0.02)


def test_lognormal_assets_have_their_own_volatilities_and_the_matrix(draw, assert_mean):
    matrix = [[1, 0.8, -0.3], [0.8, 1, 0.1], [-0.3, 0.1, 1]]
    market = th.GBM(
        (100, 95, 5), 0.05, (0.02, 0, 0), volatility=(0.2, 0.4, 0.1), asset_correlation=matrix
    )
    spots = draw(market, QUARTER, PATHS)["spot"]
    returns = np.diff(np.log(spots), axis=1).reshape(-1, 3).astype(float)
    assert np.corrcoef(returns.T) == pytest.approx(np.array(matrix), abs=0.004)
    assert returns.std(axis=0) * 36.5**0.5 == pytest.approx([0.2, 0.4, 0.1], rel=0.003)
    # Margrabe's option to exchange the second asset for the first.
    spread = (YEARS * (0.2**2 + 0.4**2 - 2 * 0.8 * 0.2 * 0.4)) ** 0.5
    price = ql.blackFormula(ql.Option.Call, 95, 100 * np.exp(-0.02 * YEARS), spread)
    assert_mean(np.exp(-0.05 * YEARS) * np.maximum(spots[:, -1, 0] - spots[:, -1, 1], 0), price)


def test_each_of_several_heston_assets_keeps_its_own_law(markets, draw, assert_mean):
    market = markets["two_hestons"]
    spots = draw(market, QUARTER, PATHS)["spot"]
    for asset, strikes in enumerate([STRIKES, STRIKES / 2]):
        prices = quantlib_calls(heston_engine(market.alone(asset)), strikes)
        assert_mean(payoffs(market, spots[..., asset], strikes), prices, slack=1e-3)
    first = draw(market, th.Schedule(10, 10_000), PATHS)["spot"][:, 1]
    assert np.corrcoef(first.T)[0, 1] == pytest.approx(0.6, abs=0.01)
