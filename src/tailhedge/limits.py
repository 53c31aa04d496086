"""Hard limits on positions and trades. They sit outside every policy."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.spec.fields import NonNegative
from tailhedge.spec.part import Part


class Limits(Part):
    """In units of the instrument. Each key is a number, or one per hedge instrument."""

    max_position: NonNegative | tuple[NonNegative, ...] | None = None
    max_trade: NonNegative | tuple[NonNegative, ...] | None = None
    """On each decision. The close at the horizon is not a decision, and is never cut."""

    def constrain(self, wanted: Any, position: Array, lot: Array | None = None) -> Array:
        """The allowed position nearest to `wanted`. `lot` is a column, 0 where any size goes.

        The trade cap comes last, so a position already over its limit is only ever reduced.
        """
        target = wanted if lot is None else _whole_lots(wanted, lot, jnp.round)
        if self.max_position is not None:
            cap = _cap(self.max_position, lot)
            target = jnp.clip(target, -cap, cap)
        if self.max_trade is not None:
            cap = _cap(self.max_trade, lot)
            target = jnp.clip(target, position - cap, position + cap)
            # Sums of lots such as 0.1 drift, and a drifted position would pay for a trade.
            target = target if lot is None else _whole_lots(target, lot, jnp.round)
        return target


def column(values: Any) -> Array:
    """A number, or one per hedge instrument, shaped to go with (instruments, paths)."""
    return jnp.asarray(values).reshape(-1, 1)


def _cap(limit: Any, lot: Array | None) -> Array:
    if lot is None:
        return column(limit)
    return _whole_lots(column(limit), lot, lambda lots: jnp.floor(lots * (1 + 3e-7)))


def _whole_lots(units: Any, lot: Array, rounding: Any) -> Array:
    """Exact in value. The gradient is that of no rounding, since rounding itself has none."""
    whole = jnp.where(lot > 0, lot * rounding(units / jnp.where(lot > 0, lot, 1)), units)
    return jax.lax.stop_gradient(whole) + (units - jax.lax.stop_gradient(units))
