"""The actions, and what each does to a position."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

ACTIONS = ("hold", "buy", "sell", "flat")
HOLD, BUY, SELL, FLAT = range(4)
"""HOLD is first, so that a tie trades nothing. FLAT is last, since it is optional."""


class Sizing(eqx.Module):
    """BUY and SELL move the position by `stride`, between `floor` and `limit`."""

    floor: float
    limit: float
    stride: float
    actions: tuple[str, ...] = eqx.field(static=True)

    def targets(self, position: ArrayLike) -> Array:
        """Give the position after each action, with a leading axis of actions."""
        held = jnp.asarray(position)
        moved = [held, held + self.stride, held - self.stride, jnp.zeros_like(held)]
        return jnp.clip(jnp.stack(moved[: len(self.actions)]), self.floor, self.limit)

    def allowed(self, position: ArrayLike) -> Array:
        """An action that would trade nothing is masked, so HOLD is the only way not to trade."""
        held = jnp.asarray(position)
        allowed = [jnp.ones_like(held, bool), held < self.limit, held > self.floor, held != 0]
        return jnp.stack(allowed[: len(self.actions)])

    def tally(self, taken: ArrayLike) -> Array:
        """Count how often each action occurs along the first axis."""
        return jnp.stack([jnp.sum(taken == action, axis=0) for action in range(len(self.actions))])


def best(values: Array, allowed: Array) -> Array:
    """Give the allowed action of highest value, or the first of a tie. Actions are axis 0."""
    highest, *others = jnp.where(allowed, values, -jnp.inf)
    action = jnp.full(highest.shape, HOLD)
    for index, value in enumerate(others, 1):
        action, highest = jnp.where(value > highest, index, action), jnp.maximum(value, highest)
    return action


def chosen(values: Array, action: Array) -> Array:
    """Pick the entries of `action` from values of shape (..., actions, n)."""
    found, *others = jnp.unstack(values, axis=-2)
    for index, value in enumerate(others, 1):
        found = jnp.where(action == index, value, found)
    return found
