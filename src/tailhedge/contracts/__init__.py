"""What is owed (the legs of a book) and what may be traded against it (hedge instruments).

Importing this package makes each one known to spec files.
"""

from tailhedge.contracts.european import Call, European, Put
from tailhedge.contracts.hedges import CallHedge, Future, Hedge, PutHedge, Spot, VarianceSwapHedge
from tailhedge.contracts.legs import Leg

__all__ = [
    "Call",
    "CallHedge",
    "European",
    "Future",
    "Hedge",
    "Leg",
    "Put",
    "PutHedge",
    "Spot",
    "VarianceSwapHedge",
]
