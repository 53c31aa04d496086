"""What every market must do."""

import tomllib

import jax
import numpy as np
import pytest
import tomli_w
from scipy.stats import ks_2samp

import tailhedge as th
from tailhedge.compute.streams import Stream

SCHEDULE = th.Schedule(10, 122)
PATHS = 2**16


def test_every_simulated_model_is_covered(markets):
    from_data = {"paths", "historical"}
    assert {market.tag for market in markets.values()} == th.Market.members().keys() - from_data


def test_paths_start_at_the_opening_and_grow_to_the_forward(market, draw, assert_mean):
    paths = draw(market, SCHEDULE, PATHS)
    assets = (market.assets,) * (market.assets > 1)
    for name in market.series:
        assert paths[name].shape == (PATHS, 11, *assets)
        assert np.isfinite(paths[name]).all()
        assert np.allclose(paths[name][:, 0], market.opening()[name])
    assert (paths.get("variance", np.zeros(1)) >= 0).all()
    assert (paths["spot"] > 0).all() == market.positive
    for step, spots in enumerate(np.moveaxis(paths["spot"], 1, 0)):
        years = step * SCHEDULE.dt
        if market.positive:
            forward = market.spot * np.exp((market.rate - np.array(market.dividend)) * years)
        else:
            forward = 0.04 - 0.01 * np.exp(-3 * years)
        assert_mean(spots, forward)


def test_a_drift_moves_the_mean_and_not_the_pricing_law(markets, draw, assert_mean):
    for market in (markets[name] for name in ("merton", "local_volatility")):
        drifting = market.replace(drift=0.5)
        assert_mean(draw(drifting, SCHEDULE, PATHS)["spot"][:, -1], 100 * np.exp(0.5 * 10 / 122))
        assert drifting.risk_neutral() == market


def test_a_seed_gives_its_own_paths_again(market, draw):
    first, more, other = (
        draw(market, SCHEDULE, *terms)["spot"] for terms in ((100, 1), (9000, 1), (100, 2))
    )
    assert np.array_equal(first, more[:100])
    assert not np.allclose(first, other)
    assert not np.allclose(first, more[8192:8292])


def test_the_law_is_the_same_in_batches_of_ten(market, draw):
    keys = jax.random.split(Stream.TRAIN.key(5), 1000)
    tens = jax.jit(
        lambda keys: jax.lax.map(lambda k: market.simulate(k, SCHEDULE, 10)["spot"], keys)
    )
    small = np.asarray(tens(keys)).reshape(1000, 10, 11, -1)[..., -1]
    large = draw(market, SCHEDULE, 10_000)["spot"].reshape(10_000, 11, -1)[..., -1]
    for date in (1, 10):
        assert ks_2samp(small[..., date].ravel(), large[:, date]).pvalue > 1e-3
    assert abs(np.corrcoef(small[:, :-1, -1].ravel(), small[:, 1:, -1].ravel())[0, 1]) < 0.04


def test_stress_scales_the_moves(market, draw):
    usual, stressed = (
        np.diff(draw(each, SCHEDULE, PATHS)["spot"][:, :2], axis=1).std()
        for each in (market, market.stressed(1.25))
    )
    assert stressed / usual == pytest.approx(1.25, rel=0.02)


def test_a_market_survives_its_spec_table(market):
    assert th.Market.from_table(tomllib.loads(tomli_w.dumps(market.to_table()))) == market


def test_simulate_refuses_what_it_cannot_give(markets):
    for keys, named in [
        ({"paths": 0}, "paths"),
        ({"paths": 10**13}, "paths.*memory"),
        ({"paths": 5, "seed": -1}, "seed"),
        ({"paths": 5, "variance_swap": True}, "variance_swap"),
    ]:
        with pytest.raises(th.InputError, match=named):
            th.simulate(markets["cir"], SCHEDULE, **keys)


THREE = {"spot": [100, 50, 20], "dividend": 0.0}
GRID = {"volatility": None, "skew": 0, "smile": 0, "prices": [90, 110]}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gbm", {"volatility": 20}, r"volatility: .*0\.20"),
        ("gbm", {"rate": 5}, r"rate: .*0\.05"),
        ("gbm", THREE, "asset_correlation: several assets need"),
        ("gbm", {"asset_correlation": 0.5}, "asset_correlation: this is for several"),
        ("gbm", THREE | {"asset_correlation": 1.2}, "asset_correlation: .*1.2"),
        ("gbm", THREE | {"asset_correlation": -0.6}, "asset_correlation: .*not positive definite"),
        (
            "gbm",
            THREE | {"asset_correlation": [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]},
            "asset_correlation: .*not positive definite",
        ),
        ("gbm", THREE | {"asset_correlation": [[1, 0], [0, 1]]}, "asset_correlation: .*3 rows"),
        ("gbm", THREE | {"volatility": [0.2, 0.3]}, "volatility: .*each of 3 assets"),
        ("two_hestons", {"asset_correlation": [[1, 0.2], [0.3, 1]]}, "asset_correlation: .*symm"),
        ("two_hestons", {"correlation": [0.5, 1.2]}, r"correlation\.1: .*1\.2"),
        ("heston", {"correlation": 1.2}, r"correlation: .*1\.2"),
        ("heston", {"variance": -0.04}, "variance: "),
        ("heston", {"variance": 20}, r"variance: .*0\.04"),
        ("heston", {"kappa": 1}, "kappa: unknown key"),
        ("merton", {"jump_intensity": -1}, "jump_intensity: "),
        ("merton", {"jump_intensity": 1e9}, "jump_intensity: .*jumps on each path"),
        ("merton", {"jump_mean": -5}, r"jump_mean: .*0\.05"),
        ("kou", {"up_mean": 1}, "up_mean: .*no finite mean"),
        ("kou", {"up_probability": 30}, "up_probability: "),
        ("garch", {"beta": 0.95}, "beta: .*under 1"),
        ("garch", {"gamma": -0.1}, "gamma: .*negative"),
        ("garch", {"degrees_of_freedom": 2}, "degrees_of_freedom: "),
        ("rough_bergomi", {"hurst": 0.7}, "hurst: "),
        ("rough_bergomi", {"correlation": -1.2}, "correlation: "),
        ("rough_bergomi", {"substeps": 1000}, "substeps: .*the most is"),
        ("local_volatility", {"volatility": None}, "volatility: give just one"),
        ("local_volatility", GRID | {"volatilities": [[0.2]]}, "volatilities: .*a row for each"),
        ("local_volatility", GRID | {"volatilities": [[20, 20]]}, r"volatilities\.0\.0: "),
        ("vasicek", {"volatility": 1}, "volatility: .*500%"),
        ("vasicek", {"dividend": 0.02}, "dividend: "),
        ("vasicek", {"mean_reversion": 900}, "mean_reversion: "),
        ("cir", {"spot": -0.01}, "spot: "),
    ],
)
def test_an_impossible_parameter_is_named(markets, name, changes, message):
    table = {"market": markets[name].to_table() | changes, "schedule": SCHEDULE, "book": []}
    with pytest.raises(th.InputError, match=rf"^market\.{message}"):
        th.Spec.from_table(table).resolved()
