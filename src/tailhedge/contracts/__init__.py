"""What is owed (the legs of a book) and what may be traded against it (hedge instruments)."""

from tailhedge.contracts.hedges import Hedge, Spot
from tailhedge.contracts.legs import Call, European, Leg, Put

__all__ = ["Call", "European", "Hedge", "Leg", "Put", "Spot"]
