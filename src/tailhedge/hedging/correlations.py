"""The correlations between a market's assets, measured where the market does not state them."""

import numpy as np

from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets.base import Market
from tailhedge.schedule import Schedule
from tailhedge.spec.subclasses import owner


def correlations_of(market: Market, schedule: Schedule) -> np.ndarray:
    """The paths are the same for every seed, so that a saved run is marked as it was trained."""
    if market.assets == 1 or owner(type(market), {"correlations"}) is not Market:
        return np.asarray(market.correlations(), float)
    spot = np.asarray(Sampler(market, schedule, seed=0).block(Stream.VALUATION, 0)["spot"], float)
    moves = np.diff(np.log(spot) if market.positive else spot, axis=1)
    moves = (moves - moves.mean(axis=0)).reshape(-1, market.assets)
    # An asset that never moves is correlated with nothing.
    moves /= np.maximum(np.linalg.norm(moves, axis=0), 1e-30)
    return np.where(np.eye(market.assets, dtype=bool), 1.0, moves.T @ moves)
