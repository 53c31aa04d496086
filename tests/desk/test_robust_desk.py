"""A desk with no history trains on markets that its model does not describe."""

import itertools

import numpy as np
import pytest

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.desk.sources import Source

SCHEDULE = th.Schedule(21)
LEG = th.DatedOption("call", 100, "2025-03-21", -1)


def blocks(**robust):
    spec = th.DeskSpec(th.GBM(volatility=0.2), [LEG], robust=robust)
    source = Source.of(spec, SCHEDULE, 4096, "2025-01-21", None)
    markets = itertools.islice(source.markets(Stream.TRAIN, 0), 32)
    return [source.block(Stream.TRAIN, index, market) for index, market in enumerate(markets)]


def test_realised_volatility_and_its_link_to_the_spot_vary_and_no_market_drifts():
    found = blocks()
    moves = [np.diff(np.log([x["spot"], x["volatility"]])).reshape(2, -1) for x in found]
    realised = [returns.std() * 252**0.5 for returns, _ in moves]
    assert min(realised) < 0.16 < 0.26 < max(realised)
    assert min(np.corrcoef(pair)[0, 1] for pair in moves if pair[1].any()) < -0.3
    assert np.mean([x["spot"][:, -1] for x in found]) == pytest.approx(100, abs=0.06)


def test_it_can_be_turned_off():
    realised = [np.diff(np.log(x["spot"])).std() * 252**0.5 for x in blocks(enabled=False)]
    assert realised == pytest.approx([0.2] * 32, rel=0.01)
