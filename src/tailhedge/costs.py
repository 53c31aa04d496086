"""What trading costs."""

from typing import Annotated, Any, Self

from pydantic import Field

from tailhedge.spec.fields import fraction_below
from tailhedge.spec.part import Part

Proportion = Annotated[float, Field(ge=0), fraction_below(0.25, "write 0.001 for 10 bp")]


class Costs(Part):
    """Charged on the opening trade, every rebalance and the closing trade."""

    proportional: Proportion = 0.0
    """The share of the value traded."""
    unwind: bool = True
    """False waives the cost of the closing trade."""

    def charge(self, trade: Any, price: Any) -> Any:
        """The cost of trading `trade` units at `price`, elementwise."""
        return self.proportional * abs(trade * price)

    def scaled(self, factor: float) -> Self:
        """Every cost times a factor."""
        return self.replace(proportional=factor * self.proportional)
