"""The gradient of some paths' P&L: the one step, differentiated date by date from the last.

Differentiating a rollout gives the same numbers, but computes and compiles the states again.
"""

from typing import Any, NamedTuple, Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.flat import flatten
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Selection, on_date
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.rollout import State, finish, start, step, walk
from tailhedge.ledger import Account


class Tape(NamedTuple):
    """A rollout with the state that it brought into each date."""

    policy: Policy
    frictions: Frictions
    marks: Selection
    states: State
    """Stacked, one for each decision."""
    last: State

    @classmethod
    def record(cls, policy: Policy, frictions: Frictions, marks: Selection) -> Self:
        last, states = walk(policy, frictions, marks, lambda before, *_: before)
        return cls(policy, frictions, marks, states, last)

    def pnl(self, last: State | None = None) -> Array:
        return finish(self.frictions, last or self.last, self.marks.on(self.marks.steps)).pnl

    def only(self, paths: Array) -> Self:
        def pick(values: Array, like: Any) -> Array:
            # A policy's memory may have its paths on any axis, or on none.
            for axis in range(-jnp.ndim(like), 0):
                if values.shape[axis] != like.shape[axis]:
                    return jnp.take(values, paths, axis, mode="clip")
            return values

        marks = self.marks.only(paths)
        shapes = start(self.policy, self.frictions, marks.on(0))
        states, last = (jax.tree.map(pick, x, shapes) for x in (self.states, self.last))
        return self._replace(marks=marks, states=states, last=last)

    def gradient(self, slopes: Array, weights: Any, fixed: Policy) -> Array:
        """Of the sum of `slopes` times P&L, flat. `weights` and `fixed` make up the policy."""

        def back(done: Array, carry: tuple[Array, State]) -> tuple[Array, State]:
            (total, later), date = carry, self.marks.steps - 1 - done
            (moving, still), marks = _split(on_date(self.states, date)), self.marks.on(date)

            def advance(weights: Any, moving: State) -> State:
                policy, state = eqx.combine(weights, fixed), eqx.combine(moving, still)
                return _split(step(policy, self.frictions, state, marks)[0])[0]

            gradient, earlier = jax.vjp(advance, weights, moving)[1](later)
            return total + flatten(gradient, jnp), earlier

        def opening(weights: Any) -> State:
            return _split(start(eqx.combine(weights, fixed), self.frictions, self.marks.on(0)))[0]

        moving, still = _split(self.last)
        (closing,) = jax.vjp(lambda x: self.pnl(eqx.combine(x, still)), moving)[1](slopes)
        nothing = jnp.zeros_like(flatten(weights, jnp))
        total, first = jax.lax.fori_loop(0, self.marks.steps, back, (nothing, closing))
        # A policy may learn its first memory too.
        return total + flatten(jax.vjp(opening, weights)[1](first), jnp)


def _split(state: State) -> tuple[State, State]:
    """What carries a gradient to the final P&L, and what does not."""
    yes, no = cast(Any, True), cast(Any, False)
    account = Account(position=yes, pnl=yes, costs=no, trades=no)
    return eqx.partition(state, State(account, memory=eqx.is_inexact_array, watch=no))
