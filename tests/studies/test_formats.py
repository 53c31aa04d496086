"""What was saved in the formats of 0.3 opens whole, and every strategy hedges as it did."""

import json
from pathlib import Path

import numpy as np
import pytest

import tailhedge as th

STORED = Path(__file__).parent / "stored"
OPENERS = {
    "run-format-2": lambda folder: th.load(folder).fit,
    "sweep-format-3": lambda folder: th.load_sweep(folder).points[1].fit,
    "backtest-format-2": th.load_backtest,
}


@pytest.mark.parametrize("name", OPENERS)
def test_every_strategy_gives_the_positions_that_it_gave(name):
    expected = json.loads((STORED / name / "expected.json").read_text())
    saved = OPENERS[name](STORED / name / "run")
    paths = {series: np.array(values) for series, values in expected["paths"].items()}
    for strategy, held in expected["held"].items():
        assert saved.positions(paths, strategy) == pytest.approx(np.array(held), abs=5e-4), strategy
