"""What trading costs."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import jax
import numpy as np
from pydantic import Field

from tailhedge.errors import SpecError
from tailhedge.spec.fields import NonNegative, fraction_below
from tailhedge.spec.part import Part
from tailhedge.spec.subclasses import simplified

Proportion = Annotated[float, Field(ge=0), fraction_below(0.25, "write 0.001 for 10 bp")]

_KINDS = ("proportional", "per_unit", "fixed", "impact", "volatility_spread")


class Costs(Part):
    """Charged on the opening trade, every rebalance and the closing trade. The kinds add up."""

    proportional: Proportion = 0.0
    """The share of the value traded."""
    unwind: bool = True
    """False waives the cost of the closing trade."""
    per_unit: NonNegative | None = None
    """Money for each unit traded."""
    fixed: NonNegative | None = None
    """Money for each trade, whatever its size."""
    impact: Proportion | None = None
    """The share by which a trade of one unit moves the price against it."""
    impact_exponent: Annotated[float, Field(gt=0, le=2)] = 0.5
    """Impact grows as the trade's size to this power."""
    volatility_spread: Annotated[float, Field(ge=0, le=1)] | None = None
    """Times the volatility, a further share of the value traded."""

    def charge(self, trade: Any, price: Any, volatility: Any = 0.0) -> Any:
        """The cost of trading `trade` units at `price`, elementwise."""
        units, price = abs(trade), abs(price)
        share = self.proportional
        if self.volatility_spread is not None:
            share = share + self.volatility_spread * volatility
        cost = share * units * price
        if self.impact is not None:
            cost = cost + self.impact * price * units ** (1 + self.impact_exponent)
        if self.per_unit is not None:
            cost = cost + self.per_unit * units
        if self.fixed is not None:
            cost = cost + self.fixed * (units > 0)
        return cost

    def scaled(self, factor: float) -> Self:
        """Every cost times a factor."""
        return self.replace(**{kind: factor * getattr(self, kind) for kind in self.kinds})

    @property
    def kinds(self) -> list[str]:
        """The kinds of cost that are set."""
        return [kind for kind in _KINDS if getattr(self, kind) is not None]

    @property
    def free(self) -> bool:
        return not any(getattr(self, kind) for kind in self.kinds)

    @classmethod
    def stack(cls, each: Sequence[Self]) -> Self:
        """One object whose numbers are columns, with a row for each instrument."""
        each = [simplified(costs) for costs in each]
        if len({type(costs) for costs in each}) > 1:
            raise SpecError("hedges", "every hedge needs costs of one class, if one has your own")
        kinds = {kind for costs in each for kind in costs.kinds}
        alike = [costs.replace(**dict.fromkeys(kinds - {*costs.kinds}, 0.0)) for costs in each]
        return jax.tree.map(lambda *values: np.array(values, float)[:, None], *alike)
