"""Path generators. Importing this package makes each one known to spec files."""

from tailhedge.markets.base import Market
from tailhedge.markets.gbm import GBM
from tailhedge.markets.heston import Heston

__all__ = ["GBM", "Heston", "Market"]
