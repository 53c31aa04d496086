"""Checking that a user's paths start where a problem's own do."""

import numpy as np

from tailhedge.errors import InputError
from tailhedge.hedging.today import Today, opening_state
from tailhedge.markets.base import Market
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule

_SAME_LEVEL = 0.10
"""A path may start this share away from the market's opening price."""


def check_level(paths: Paths, market: Market, schedule: Schedule) -> None:
    """Strikes and barriers are prices, so at another level they describe another book."""
    state = opening_state(market, schedule)
    spot = state["spot"].ravel()
    room = _SAME_LEVEL * abs(spot)
    if not market.positive:
        # A share of a rate near zero is no distance, so its standard deviation counts too.
        today = Today(market, schedule.dt, 0, state)
        now = today.markable(today.conditions(0, schedule.steps), european=True, struck=True)
        room = np.maximum(room, np.ravel(now.spot * now.spread))
    starts = paths["spot"][:, 0].reshape(-1, len(spot))
    if (far := abs(starts - spot) > room * (1 + 1e-6)).any():
        path, asset = np.argwhere(far)[0]
        raise InputError(
            f"path {path} starts at {starts[path, asset]:,.6g}, and the policy was trained on "
            f"paths that start at {spot[asset]:,.6g}, with its strikes at that level. Rescale each "
            f"path, as in spot / spot[:, :1] * {spot[0] if len(spot) == 1 else spot.tolist()}, or "
            "train with market.spot and the strikes at the level of your paths"
        )
