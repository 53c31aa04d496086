"""The three actions, and what each does to a position."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

ACTIONS = ("hold", "buy", "sell")
HOLD, BUY, SELL = range(3)
"""HOLD is first, so that a tie trades nothing."""


class Sizing(eqx.Module):
    """BUY and SELL move the position by `stride`, as far as `limit` either way."""

    limit: float
    stride: float

    def targets(self, position: Any) -> Array:
        """The position after each action, with a leading axis of actions."""
        moved = jnp.stack([position, position + self.stride, position - self.stride])
        return jnp.clip(moved, -self.limit, self.limit)

    def allowed(self, position: Any) -> Array:
        """An action that would trade nothing is masked, so HOLD is the only way not to trade."""
        always = jnp.ones_like(position, bool)
        return jnp.stack([always, position < self.limit, position > -self.limit])


def best(values: Array, allowed: Array) -> Array:
    """The allowed action of highest value. Actions are the first axis."""
    hold, buy, sell = jnp.where(allowed, values, -jnp.inf)
    return jnp.where(hold >= jnp.maximum(buy, sell), HOLD, jnp.where(buy >= sell, BUY, SELL))


def chosen(values: Array, action: Array) -> Array:
    """The entries of `action`, from values of shape (..., actions, n)."""
    hold, buy, sell = jnp.unstack(values, axis=-2)
    return jnp.where(action == HOLD, hold, jnp.where(action == BUY, buy, sell))


def tally(actions: Array) -> Array:
    """How often each action occurs along the first axis."""
    return jnp.stack([(actions == action).sum(axis=0) for action in range(len(ACTIONS))])
