import dataclasses

import numpy as np
import pytest

import tailhedge as th
from tailhedge.report.hedge.inaction import inaction_section


def by_hand(run, scale=1.0):
    before = np.array([0.49, 0.485, 0.47, 0.0, 1.1])
    after = np.array([0.49, 0.5, 0.475, 0.4, 0.5])
    delta, before, after = (scale * x.reshape(1, 1, -1) for x in (np.full(5, 0.5), before, after))
    watched = th.trace(run.fit)
    return dataclasses.replace(watched, delta=delta, before=before, after=after, units=[scale])


@pytest.mark.parametrize("scale", [1.0, 1000.0])
def test_bins_worked_by_hand(small_run, scale):
    found = th.inaction(by_hand(small_run, scale))["spot"]
    assert found.min_trade == 0.01 * scale
    assert [one.decisions for one in found.bins] == [2, 1, 0, 0, 0, 2]
    assert [one.idle for one in found.bins] == [0.5, 1.0, None, None, None, 0.0]
    means = [one.adjustment / scale for one in found.bins if one.decisions]
    assert means == pytest.approx([0.0075, 0.005, 0.5])


def test_the_threshold_is_adjustable(small_run):
    watched = by_hand(small_run)
    assert th.inaction(watched, min_trade=0.45)["spot"].bins[-1].idle == 0.5
    with pytest.raises(th.InputError, match="minimum trade"):
        th.inaction(watched, min_trade=float("nan"))


def test_an_empty_bin_is_shown_as_empty(small_run):
    section = inaction_section(th.inaction(by_hand(small_run)))
    label, count, *figures = section.tables[0].cells[2]
    assert ("empty" in label, count, figures) == (True, "0", ["\N{EN DASH}"] * 2)
    assert section.charts[0].to_dict()["data"][0]["y"] == [0.5, 1, None, None, None, 0]


def test_delta_trades_away_its_whole_gap(small_run):
    watched = th.trace(small_run.fit, "delta")
    bins = th.inaction(watched)["spot"].bins
    assert sum(one.decisions for one in bins) == watched.after.size
    assert all(one.low <= one.adjustment < one.high for one in bins)
    assert [one.idle for one in bins[1:]] == [0] * 5
