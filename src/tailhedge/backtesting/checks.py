"""Slips in a backtest's inputs that would give plausible figures, and wrong ones."""

import numpy as np
import pandas as pd

from tailhedge.errors import SpecError
from tailhedge.hedging.problem import Problem
from tailhedge.markets.timeline import Timeline

_FARTHEST = 4
_AT_THE_MONEY = 0.005
"""A strike counts as at the money if it is within this share of the spot or of the forward."""
_EARLY = 0.3
"""A rank correlation of changes in volatility with the next return that no market leaves open."""


def check_levels(problem: Problem) -> None:
    """Strikes and barriers that were written at the price's real level."""
    spot = problem.market.spot
    for table, parts in (("book", problem.book), ("hedges", problem.hedges)):
        for index, part in enumerate(parts):
            for key in ("strike", "barrier"):
                level = getattr(part, key, None) or spot
                if not 1 / _FARTHEST < level / spot < _FARTHEST:
                    raise SpecError(
                        f"{table}.{index}.{key}",
                        f"every episode is rescaled to start at {spot:g}, so that {key} is at "
                        f"the money; {level:g} is too far from it to be meant",
                    )


def check_smile(problem: Problem, line: Timeline) -> None:
    """Refuse to trade an option away from the money at the one volatility of a history.

    A book's own legs may be anywhere: every strategy deals them once, at the same premium.
    """
    if line.basis != "implied":
        return  # No option is traded at a forecast, whatever its strike.
    market, schedule = problem.market, problem.schedule
    for index, hedge in enumerate(problem.hedges):
        if hedge.linear or (strike := getattr(hedge, "strike", None)) is None:
            continue
        carry = (market.rate - market.income(0)) * hedge.last_step(schedule) * schedule.dt
        if np.abs(np.log(strike / market.spot) - [0, carry]).min() > _AT_THE_MONEY:
            raise SpecError(
                f"hedges.{index}.strike",
                f"this history has one at-the-money volatility and no smile, so a {hedge.tag} "
                f"struck at {strike:g} would be traded at a price that no market offered. Strike "
                f"it at {market.spot:g}, or remove it. Other strikes need a history with a surface "
                "or quotes: with history.chains, an option in [[book]] is dealt at its real quote",
            )


def check_timing(line: Timeline) -> None:
    """An implied volatility that is dated a bar early tells a hedge the next return."""
    if line.basis != "implied":
        return
    logs = pd.DataFrame({"volatility": line.volatility, "price": line.price}).apply(np.log)
    moves = logs.diff().assign(price=lambda frame: frame["price"].shift(-1))
    link = moves.corr("spearman").to_numpy()[0, 1]
    if abs(link) > max(_EARLY, 5 / len(line) ** 0.5):
        raise SpecError(
            "implied_volatility",
            f"its changes foretell the next bar's return (a correlation of {link:.2f}), so it is "
            "dated earlier than it was known. Check both files' dates and time zones",
        )
