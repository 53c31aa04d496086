import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest

import tailhedge as th
from tailhedge.compute.jit import compiled
from tailhedge.hedging.frictions import Envelope
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.rollout import rollout
from tailhedge.markets.historical import Historical

FEBRUARY_2018 = {"like": "2018-01-26", "options": {"implied_volatility_scale": 0.01}}


@compiled
def record(policy, frictions, marks):
    return rollout(policy, frictions, marks, lambda view, held: (held, view.pnl / view.growth))[1]


@pytest.mark.parametrize(
    ("losses", "widest", "causes"),
    [
        ({"stop_loss": 1e9, "daily_loss": 1e9}, 2.0, {"max_trade"}),
        ({"stop_loss": 1e9, "daily_loss": 1e9}, 0.36, {"volatility", "max_trade"}),
        ({"stop_loss": 800_000, "daily_loss": 300_000}, 0.36, {"daily_loss", "stop_loss"}),
    ],
)
def test_february_2018_is_hedged_as_the_engine_would(open_desk, losses, widest, causes):
    limits = {"max_position": 50, "max_trade": 15, **losses}
    envelope = Envelope((3000.0, 7000.0), (0.09, widest))
    desk = open_desk({"book.1.volatility": 0.18, "limits": limits}, envelope=envelope, skews={})
    days = th.rehearse(desk, "sp500", "vix", **FEBRUARY_2018).decisions
    assert {cause for day in days for cause in day.causes} >= causes
    assert desk.status()["decisions"] == 0

    problem = th.Problem(
        Historical(spot=5000, volatility=0.18, rate=0.04, dividend=0.015, basis="implied"),
        th.Schedule(47),
        [th.Call(5100, quantity=-5000, expiry=24), th.Put(4800, quantity=-3000)],
        th.Costs(0.00003, per_unit=2),
        hedges=[th.Future(multiplier=50, lot=1)],
        limits=th.Limits(**limits),
    )
    frictions = dataclasses.replace(problem.frictions, envelope=envelope)
    path = {name: np.array([[getattr(day, name) for day in days]]) for name in problem.series}
    with jax.enable_x64():
        marks = Marker.of(problem)(path)
        held, pnl = jax.device_get(record(desk.policy.network, frictions, marks))
    assert [day.target for day in days[:-1]] == held.ravel().tolist()
    assert [day.pnl["total"] for day in days[:-1]] == pytest.approx(pnl.ravel(), abs=1e-4)


def test_a_file_is_played_on_its_own_dates_and_the_future_is_rolled(open_desk, tmp_path):
    desk = open_desk({"hedges.0.expiry": "2026-04-17"})
    prices = pd.DataFrame(
        {"close": np.arange(4990.0, 5002)}, pd.date_range("2026-04-10", periods=12)
    )
    days = th.rehearse(desk, prices, position=20, out=tmp_path).table()
    assert list(days["spot"]) == [4993, 4994, 4995, 4996, 4997, 5000, 5001]
    assert list(days["position"]) == [20, *days["target"][:-1]]
    kept = th.Desk(tmp_path)
    assert kept.status()["future_expiry"] == "2026-06-18"
    assert (kept.replay().ok, kept.replay().decisions) == (True, 7)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "--like"),
        ({"like": "2024-01-02"}, "outside the prices"),
        ({"like": "2018-01-26", "implied_volatility": "vix"}, "in points"),
    ],
)
def test_prices_that_do_not_fit(desk, keys, message):
    with pytest.raises(th.InputError, match=message):
        th.rehearse(desk, "sp500", **keys)
