"""Legs of one type as one set of arrays, so that a large book compiles as fast as a small one."""

from collections.abc import Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.jit import is_users
from tailhedge.contracts.path_payoff import PathPayoff
from tailhedge.hedging.holding import Exposure, Holding
from tailhedge.hedging.today import Today


class Stack(eqx.Module):
    holdings: Holding
    """By falling expiry, so that a loop stops before the legs that have paid."""

    @classmethod
    def of(cls, holdings: Sequence[Holding]) -> Self:
        def stacked(*leaves: Any) -> Any:
            return np.stack(leaves) if _is_number(leaves[0]) else leaves[0]

        return cls(jax.tree.map(stacked, *sorted(holdings, key=lambda one: -one.expiry)))

    @property
    def size(self) -> int:
        return np.size(self.holdings.expiry)

    def first_memory(self, today: Today, steps: int) -> Any:
        return eqx.filter_vmap(lambda one: one.first_memory(today, steps))(self.holdings)

    def remember(self, memory: Any, today: Today) -> Any:
        # Written leg by leg inside a loop, the whole memory would be copied for each of them.
        return eqx.filter_vmap(lambda one, kept: one.remember(kept, today))(self.holdings, memory)

    def add_to(self, total: Exposure, memory: Any, today: Today, valued: Any = False) -> Exposure:
        """Where `total` is `valued` already, only today's payments are added."""

        def value(index: Array, total: Exposure) -> Exposure:
            holding, kept = self._leg(memory, index)
            return holding.add_to(total, kept, today)._replace(paid=total.paid)

        def pay(index: Array, paid: Array) -> Array:
            holding, kept = self._leg(memory, index)
            return paid + holding.paid(kept, today)

        alive, due = (jnp.sum(self.holdings.expiry > today.step - back) for back in (0, 1))
        total = jax.lax.fori_loop(0, jnp.where(valued, 0, alive), value, total)
        return total._replace(paid=jax.lax.fori_loop(alive, due, pay, total.paid))

    def features(self, memory: Any, today: Today, legs: int) -> list[Array]:
        """Of the first few legs."""

        def rows(index: Array) -> list[Array]:
            holding, kept = self._leg(memory, index)
            return holding.features(kept, today)

        return jax.vmap(rows)(jnp.arange(min(legs, self.size)))

    def _leg(self, memory: Any, index: Array) -> tuple[Holding, Any]:
        return pick((self.holdings, memory), index)


def likeness(holding: Holding) -> Any:
    """Equal for holdings that can be stacked; None for a user's own payoff, which never is."""

    def alone(node: Any) -> bool:
        return is_users(node) or isinstance(node, PathPayoff)

    leaves, structure = jax.tree.flatten(holding, is_leaf=alone)
    if any(map(alone, leaves)):
        return None
    return structure, tuple(np.shape(leaf) if _is_number(leaf) else leaf for leaf in leaves)


def pick(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x)[index] if eqx.is_array(x) else x, stacked)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, float) or eqx.is_array(leaf)
