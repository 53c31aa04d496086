"""Gymnasium environments, and the audit of anyone's. They need the `gym` extra.

Importing this registers `tailhedge/Trading-v0` and `tailhedge/Hedging-v0`.
"""

import gymnasium

lazy from tailhedge.agent.env_audit import EnvAudit
lazy from tailhedge.gym.auditing import audit_env
lazy from tailhedge.gym.hedging import HedgingEnv
lazy from tailhedge.gym.monitor import RewardMonitor, RewardWarning
lazy from tailhedge.gym.trading import TradingEnv
lazy from tailhedge.gym.wrappers import WatchRewards, WatchVectorRewards

__all__ = [
    "EnvAudit",
    "HedgingEnv",
    "RewardMonitor",
    "RewardWarning",
    "TradingEnv",
    "WatchRewards",
    "WatchVectorRewards",
    "audit_env",
]

gymnasium.register("tailhedge/Trading-v0", "tailhedge.gym.trading:TradingEnv")
gymnasium.register("tailhedge/Hedging-v0", "tailhedge.gym.hedging:HedgingEnv")
