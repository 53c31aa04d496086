"""Path generators. Importing this package makes each one known to spec files."""

from tailhedge.markets.base import Market
from tailhedge.markets.garch import GARCH
from tailhedge.markets.gbm import GBM
from tailhedge.markets.heston import Heston
from tailhedge.markets.historical import Historical
from tailhedge.markets.jumps import Kou, Merton
from tailhedge.markets.local_volatility import LocalVolatility
from tailhedge.markets.reverting import CIR, Vasicek
from tailhedge.markets.rough_bergomi import RoughBergomi
from tailhedge.markets.stored import StoredPaths

__all__ = [
    "CIR",
    "GARCH",
    "GBM",
    "Heston",
    "Historical",
    "Kou",
    "LocalVolatility",
    "Market",
    "Merton",
    "RoughBergomi",
    "StoredPaths",
    "Vasicek",
]
