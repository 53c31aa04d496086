"""Runs that earlier releases saved keep their meaning."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import tailhedge as th

STORED = Path(__file__).parent / "stored"


def assert_old_positions(run, name):
    expected = json.loads((STORED / name / "expected.json").read_text())
    for strategy, held in expected["positions"].items():
        found = run.positions(expected["paths"], strategy)
        assert found == pytest.approx(np.array(held), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("name", ["comment-format-1", "historical-format-1", "legs-format-1"])
def test_an_old_run_gives_its_positions_and_still_does_once_saved_again(name, tmp_path):
    run = th.load(STORED / name / "run")
    assert_old_positions(run, name)
    assert_old_positions(th.load(run.save(tmp_path / "again")), name)


def test_an_old_run_takes_the_historical_market_that_it_was_given():
    implied = {"implied_volatility": {"sample": "vix"}, "implied_volatility_scale": 0.01}
    market = th.Historical(sample="sp500", **implied)
    run = th.load(STORED / "historical-format-1" / "run", market=market)
    assert_old_positions(run, "historical-format-1")


def test_the_lines_that_a_comment_once_hid_cannot_be_handed_back():
    formula = "max(prices[-1] - 100, 0)  # the call\n + max(100 - prices[-1], 0)"
    book = [th.PathPayoff(formula=formula, quantity=-1)]
    with pytest.raises(th.InputError, match=r"book\.0\.formula: the run was saved with"):
        th.load(STORED / "comment-format-1" / "run", book=book)


class Redrawn(th.GBM):
    def simulate(self, key, schedule, paths):
        return super().simulate(jax.random.fold_in(key, 1), schedule, paths)


class MyAsian(th.Asian):
    pass


def test_an_old_run_of_subclasses_keeps_the_formulas_that_it_was_trained_on(tmp_path):
    book = [MyAsian(k, quantity=-1, expiry=n) for k, n in [(98, 3), (100, 4), (102, 4)]]
    own = {"market": Redrawn(volatility=0.2), "book": book}
    run = th.load(STORED / "subclasses-format-1" / "run", **own)
    assert_old_positions(run, "subclasses-format-1")
    assert_old_positions(th.load(run.save(tmp_path / "again"), **own), "subclasses-format-1")
    assert not own["market"].lognormal
