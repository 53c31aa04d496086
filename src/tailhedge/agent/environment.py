"""The one step of the agent's world, which training, scoring, the audit and Gymnasium all take.

Arrays hold many traders side by side along their last axis.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.account import Balance, Broker
from tailhedge.agent.actions import HOLD, Sizing, chosen
from tailhedge.agent.reward import RewardTerm, Step
from tailhedge.agent.tape import Span, Tape, Values


class State(NamedTuple):
    row: Values
    position: Values
    recent: Values
    """(memory, traders): the last actions, oldest first, if the reward depends on them."""
    balance: Balance

    def restarted(self, over: Array, row: Array) -> State:
        """Open a new, flat account on `row` wherever an episode is `over`."""
        kept = self.position, self.balance
        position, balance = jax.tree.map(lambda value: jnp.where(over, 0, value), kept)
        return State(jnp.where(over, row, self.row), position, self.recent, balance)


class Outcome(NamedTuple):
    """What an action leads to."""

    target: Array
    """The position held over the bar."""
    position: Array
    """The position left after it: zero if it was closed."""
    balance: Balance
    signals: Array
    """With a leading axis of reward terms."""

    def of(self, action: Array) -> Outcome:
        """Pick one action's outcome from those of all."""
        return jax.tree.map(lambda values: chosen(values, action), self)


def remember(recent: Values, action: Array) -> Array:
    return jnp.concat([recent, action[None].astype(jnp.int8)])[1:]


def own_inputs(position: Values, recent: Values, sizing: Sizing) -> Array:
    """Give what the agent sees of itself: its position, and the mix of any recent actions."""
    own = [position[None] / sizing.limit]
    if len(recent):
        own.append(len(sizing.actions) * sizing.tally(recent) / len(recent) - 1)
    return jnp.concat(own)


def observe(features: Values, own: Values) -> Array:
    """Give the network's inputs, of shape (inputs, traders)."""
    return jnp.concat([features.T, own])


def count_own_inputs(sizing: Sizing, memory: int) -> int:
    return 1 + len(sizing.actions) * bool(memory)


class Environment(eqx.Module):
    tape: Tape
    sizing: Sizing
    broker: Broker
    terms: tuple[RewardTerm, ...]
    memory: int

    @property
    def inputs(self) -> int:
        return self.tape.features.shape[1] + count_own_inputs(self.sizing, self.memory)

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    def start(self, rows: Values) -> State:
        """Open a flat account on each of `rows`, having held until then."""
        traders = len(rows)
        recent = np.full((self.memory, traders), HOLD, np.int8)
        flat = np.zeros(traders, np.float32)
        return State(np.asarray(rows, np.int32), flat, recent, Balance.new(traders))

    def observe(self, state: State) -> Array:
        own = own_inputs(state.position, state.recent, self.sizing)
        return observe(self.tape.features[state.row], own)

    def outcomes(
        self, row: Array, position: Array, balance: Balance, counts: Array, span: Span
    ) -> Outcome:
        """Give what each action would lead to, on the axis before the traders.

        `counts` tallies the recent actions.
        """
        target, bar, last = self.sizing.targets(position), self.tape.at(row), row == span.stop - 1
        booking = self.broker.book(balance, position, target, bar, last)
        after = booking.balance
        step = Step(
            action=jnp.arange(len(target))[:, None],
            position=position,
            target=target,
            move=bar.move,
            large=bar.large,
            cost=booking.cost,
            pnl=booking.log_return,
            share=(counts + 1) / (self.memory + 1),
            exposure=booking.exposure,
            equity=jnp.exp(after.log_equity),
            drawdown=-jnp.expm1(after.log_equity - after.log_peak),
            columns=bar.columns or {},
        )
        step = jax.tree.map(lambda field: jnp.broadcast_to(field, target.shape), step)
        signals = [jnp.zeros_like(target) + term.signal(step) for term in self.terms]
        left = jnp.where(bar.ends | last | after.ruined, 0, target)
        return Outcome(target, left, after, jnp.stack(signals))

    def step(self, state: State, action: Array, span: Span) -> tuple[State, Outcome]:
        """Take an allowed action, and give the outcomes of all the actions too."""
        counts = self.sizing.tally(state.recent)
        outcomes = self.outcomes(state.row, state.position, state.balance, counts, span)
        taken, recent = outcomes.of(action), remember(state.recent, action)
        return State(state.row + 1, taken.position, recent, taken.balance), outcomes

    def rewards(self, signals: Array) -> Array:
        """Give what each term pays."""
        return jnp.stack([term.weight * s for term, s in zip(self.terms, signals, strict=True)])
