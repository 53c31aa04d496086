"""Path generators. Importing this package makes each one known to spec files."""

from tailhedge.markets.base import Market
from tailhedge.markets.gbm import GBM

__all__ = ["GBM", "Market"]
