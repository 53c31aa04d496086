"""What is owed (the legs of a book) and what may be traded against it (hedge instruments).

Importing this package makes each one known to spec files.
"""

from tailhedge.contracts.asian import Asian
from tailhedge.contracts.barriers import Barrier, OneTouch
from tailhedge.contracts.basket import Basket
from tailhedge.contracts.european import Call, Digital, European, Put
from tailhedge.contracts.forward_start import ForwardStart
from tailhedge.contracts.hedges import CallHedge, Future, Hedge, PutHedge, Spot, VarianceSwapHedge
from tailhedge.contracts.legs import FormulaLeg, Leg
from tailhedge.contracts.lookback import Lookback
from tailhedge.contracts.path_payoff import PathPayoff
from tailhedge.contracts.variance_swap import VarianceSwap

__all__ = [
    "Asian",
    "Barrier",
    "Basket",
    "Call",
    "CallHedge",
    "Digital",
    "European",
    "FormulaLeg",
    "ForwardStart",
    "Future",
    "Hedge",
    "Leg",
    "Lookback",
    "OneTouch",
    "PathPayoff",
    "Put",
    "PutHedge",
    "Spot",
    "VarianceSwap",
    "VarianceSwapHedge",
]
