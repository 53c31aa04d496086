"""The user's own paths."""

import json

import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler

SCHEDULE = th.Schedule(5)
SPEC = """
market = { model = "paths", file = "paths.npz" }
schedule = { steps = 5 }
book = [{ type = "call", strike = 100, quantity = -1 }]
costs = { proportional = 0.001 }
training = { effort = "quick" }
"""


def prices(count=200, *assets):
    spread = 0.2 / 252**0.5
    returns = np.random.default_rng(0).normal(-(spread**2) / 2, spread, (count, 5, *assets))
    return 100 * np.exp(np.insert(returns, 0, 0, axis=1).cumsum(axis=1))


def resolved(**keys):
    return th.Spec(th.StoredPaths(**keys), SCHEDULE, []).resolved()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_split_keeps_the_order_whatever_the_seed(seed):
    spots = prices()
    sampler = Sampler(resolved(data=spots).market, SCHEDULE, seed)
    parts = {
        Stream.TRAIN: spots[:140],
        Stream.VALIDATION: spots[140:170],
        Stream.STUDY: spots[140:170],
        Stream.TEST: spots[170:],
    }
    for stream, part in parts.items():
        assert sampler.market.available(stream) == len(part)
        assert sampler.take(stream, 2 * len(part))["spot"] == pytest.approx(np.r_[part, part])


def test_a_sweep_counts_the_validation_paths_that_there_are(tiny_spec):
    market = th.StoredPaths(data=prices(1000), split=(0.6, 0.1, 0.3))
    found = th.sweep(tiny_spec, values=[0.001], market=market, evaluation={})
    assert found.summary()["rows"][0]["validation_paths"] == 100


def test_a_run_is_blind_to_its_test_part_and_reloads_without_the_file(command, tmp_path):
    spots = prices(10_000)
    (tmp_path / "spec.toml").write_text(SPEC)
    np.savez("paths.npz", spot=spots)
    code, out, _ = command("run", "spec.toml", "--json", "--out", "run")
    summary = json.loads(out)
    assert (code, summary["test_paths"]) == (0, 1500)
    unhedged = summary["premium"] - np.maximum(spots[8500:, -1] - 100, 0)
    assert summary["strategies"]["none"]["mean"] == pytest.approx(unhedged.mean(), abs=1e-5)
    assert summary["strategies"]["learned"]["risk"] < 0.5 * summary["strategies"]["none"]["risk"]

    wilder = np.r_[spots[:8500], spots[8500:] ** 3 / 100**2]
    np.savez("paths.npz", spot=wilder)
    other = th.run(th.load_spec("spec.toml"))
    assert other.premium == summary["premium"]
    assert other.scores["learned"].risk > 2 * summary["strategies"]["learned"]["risk"]
    with pytest.raises(th.InputError, match=r"market\.digest: these are not the paths"):
        th.load("run").fit.simulate(Stream.TEST, 10)

    (tmp_path / "paths.npz").unlink()
    np.savez("few.npz", spot=spots[:50])
    assert command("positions", "run", "few.npz", "--out", "held.npy")[0] == 0
    assert np.array_equal(np.load("held.npy"), other.positions(spots[:50]))


def test_paths_that_start_apart_are_scaled_only_on_request():
    spots = prices() * np.linspace(1, 30, 200)[:, None]
    with pytest.raises(th.InputError, match=r"market\.spot: the paths start at different"):
        resolved(data=spots)
    market = resolved(data=spots, spot=100).market
    assert th.simulate(market, SCHEDULE, 30)["spot"] == pytest.approx(prices()[140:170])


def test_several_assets_are_measured_on_the_training_part():
    spots = prices(2000, 2)
    spots[..., 1] *= spots[..., 0] / 200
    market = resolved(data=spots, spot=(100, 50)).market
    assert market.volatility == pytest.approx((0.2, 0.2 * 2**0.5), rel=0.03)
    assert market.correlations()[0, 1] == pytest.approx(0.5**0.5, abs=0.02)


def test_a_variance_swap_is_traded_only_at_the_prices_given():
    data = {"spot": prices(), "variance_swap": prices() / 1e5}
    assert resolved(data=data, observed=["variance_swap"]).market.prices_variance_swap
    for hedge in (th.VarianceSwapHedge(), th.CallHedge(100)):
        with pytest.raises(th.InputError, match=r"hedges\.0\.type.*market\.model = 'paths'"):
            th.run(resolved(data=data), hedges=[hedge])


@pytest.mark.parametrize(
    "save",
    [
        np.save,
        lambda file, x: np.save(file, np.asfortranarray(x)),
        lambda file, x: np.save(file, x.astype(">f4")),
        lambda file, x: np.savez_compressed(file, spot=x, dates=np.arange(6)),
        lambda file, x: np.savez(file, Spot=x),
        lambda file, x: np.savez(file, x),
    ],
)
def test_an_array_reads_however_it_was_saved(tmp_path, save):
    with (tmp_path / "paths").open("wb") as file:
        save(file, prices())
    market = resolved(file=tmp_path / "paths").market
    assert th.simulate(market, SCHEDULE, 30)["spot"] == pytest.approx(prices()[140:170])


def with_value(value):
    spots = prices()
    spots[7, 3] = value
    return spots


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"spot": with_value(np.nan)}, "path 7, step 3: NaN"),
        ({"spot": with_value(0)}, "not above zero on path 7, step 3"),
        ({"spot": prices().T}, r"shape \(paths, 6\)"),
        ({"spot": prices()[:, 1:]}, "5 steps have 6 prices"),
        ({"spot": prices(200, 2)}, "market.spot is a list"),
        ({"spot": prices()[0]}, r"shape \(paths, 6\)"),
        ({"spot": prices()[:0]}, r"shape \(paths, 6\)"),
        ({"spot": prices(5)}, "market.split: of 5 paths"),
        ({"spot": prices().astype(str)}, "real numbers"),
        ({"spot": prices().astype(object)}, "not an archive of numeric arrays"),
        ({"spot": np.full((200, 6), 100)}, "market.volatility: the training paths give"),
        ({"prices": prices()}, "named 'spot'; they hold: prices"),
        (b"", "truncated"),
        (b"PK\x03\x04 cut short", "truncated"),
        (b"100,101,102,101,100,99\n", "numpy.savez"),
        (None, "market.file: cannot read"),
    ],
)
def test_a_bad_file_exits_2_and_writes_nothing(command, tmp_path, arrays, message):
    (tmp_path / "spec.toml").write_text(SPEC)
    if isinstance(arrays, bytes):
        (tmp_path / "paths.npz").write_bytes(arrays)
    elif arrays:
        np.savez("paths.npz", **arrays)
    with pytest.raises(th.InputError, match=message):
        th.load_spec("spec.toml").resolved()
    assert command("run", "spec.toml", "--out", "run")[0] == 2
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"evaluation": {"paths": 31}}, "evaluation.paths"),
        ({"training": {"paths": 100}}, "training.paths"),
        ({"market": {"model": "paths"}}, "market.file"),
        ({"market": {"model": "paths", "file": "a", "split": [0.8, 0.2, 0.2]}}, "market.split"),
    ],
)
def test_keys_that_would_reuse_or_resplit_the_paths_are_refused(keys, named):
    problem = th.Problem(th.StoredPaths(data=prices()), SCHEDULE, [])
    with pytest.raises(th.InputError, match=named):
        th.run(problem, **keys)
