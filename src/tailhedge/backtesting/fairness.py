"""A past with its volatility premium taken out, for fits that may trade options."""

import dataclasses

import numpy as np

from tailhedge.hedging.problem import Problem
from tailhedge.markets.garch import LARGEST_MOVE
from tailhedge.markets.timeline import Timeline


def fairly_priced(line: Timeline, problem: Problem) -> Timeline:
    """Where options are hedges, with returns as large on average as their volatility implied.

    Options that cost more than they paid are a drift too: they would teach a hedge to stay short.
    """
    if all(hedge.linear for hedge in problem.hedges):
        return line
    returns = np.diff(line.price) / line.price[:-1] / (line.moves(problem.schedule.dt).std() or 1)
    growth = np.r_[1, 1 + np.maximum(returns, -LARGEST_MOVE)]
    return dataclasses.replace(line, price=line.price[0] * growth.cumprod())
