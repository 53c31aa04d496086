"""Gymnasium environments, for learners of your own. They need the `gym` extra.

Importing this registers `tailhedge/Trading-v0` and `tailhedge/Hedging-v0`.
"""

import gymnasium

from tailhedge.gym.hedging import HedgingEnv
from tailhedge.gym.trading import TradingEnv

__all__ = ["HedgingEnv", "TradingEnv"]

gymnasium.register("tailhedge/Trading-v0", "tailhedge.gym:TradingEnv")
gymnasium.register("tailhedge/Hedging-v0", "tailhedge.gym:HedgingEnv")
