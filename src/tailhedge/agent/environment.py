"""The one step of the agent's world, which training, scoring, the audit and Gymnasium all take.

Arrays hold many traders side by side along their last axis.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.actions import ACTIONS, HOLD, Sizing, chosen, tally
from tailhedge.agent.reward import RewardTerm, Step
from tailhedge.compute.arrays import namespace
from tailhedge.costs import Costs
from tailhedge.ledger import Account


class Tape(NamedTuple):
    """The market, one row for each decision. No action changes it. Spare rows end it."""

    features: Any
    """(rows, inputs): what is known when deciding."""
    move: Any
    """The log return that the position then earns."""
    large: Any
    """Whether that move reaches the movement threshold."""
    ends: Any
    """Whether the position is then closed for a break in trading: a true end."""
    prices: Any
    """(rows, 2): the closes before and after the move, if some cost depends on them."""

    def at(self, row: Any) -> Tape:
        return jax.tree.map(lambda column: column[row], self)


def round_up(length: int) -> int:
    """By at most an eighth, so that series of nearly the same length share compiled programs."""
    unit = 2 ** max(length.bit_length() - 4, 0)
    return math.ceil(length / unit) * unit


class Span(NamedTuple):
    """Rows of the tape, from `start` up to `stop`. They are arrays, and so set no shape."""

    start: Any
    stop: Any

    @property
    def rows(self) -> slice:
        return slice(int(self.start), int(self.stop))

    @property
    def size(self) -> int:
        return int(self.stop - self.start)


class State(NamedTuple):
    row: Any
    position: Any
    recent: Any
    """(memory, traders): the last actions, oldest first, if the reward depends on them."""


class Outcome(NamedTuple):
    """What an action leads to."""

    target: Array
    """The position held over the bar."""
    position: Array
    """The position left after it: zero if it was closed."""
    signals: Array
    """With a leading axis of reward terms."""

    def of(self, action: Array) -> Outcome:
        """One action's outcome, from those of all three."""
        return Outcome(*(chosen(values, action) for values in self))


def book(costs: Costs, position: Any, target: Any, bar: Tape, last: Any) -> Account:
    """One bar on the ledger: trade, earn, and close at a break or the last bar.

    The unit is a log return, so money is divided by the price at which it is paid.
    """
    xp = namespace(target)
    nothing = xp.zeros_like(target)
    before, after = (1.0, 1.0) if bar.prices is None else bar.prices.T
    account = Account(position + nothing, nothing, nothing, nothing)
    account = account.trade_to(target, before, costs, 1 / before).accrue(bar.move)
    charged = xp.where(last, 1.0 * costs.unwind, 1.0)
    return account.trade_to(xp.where(bar.ends | last, 0, target), after, costs, charged / after)


def own_inputs(position: Any, recent: Any, sizing: Sizing) -> Array:
    """What the agent sees of itself: its position, and the mix of any recent actions."""
    own = [position[None] / sizing.limit]
    if len(recent):
        own.append(len(ACTIONS) * tally(recent) / len(recent) - 1)
    return jnp.concat(own)


def observe(features: Any, own: Any) -> Array:
    """The network's inputs, of shape (inputs, traders)."""
    return jnp.concat([features.T, own])


def count_inputs(features: int, memory: int) -> int:
    return features + 1 + len(ACTIONS) * bool(memory)


class Environment(eqx.Module):
    tape: Tape
    sizing: Sizing
    costs: Costs
    terms: tuple[RewardTerm, ...]
    memory: int

    @property
    def inputs(self) -> int:
        return count_inputs(self.tape.features.shape[1], self.memory)

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    def start(self, rows: Any) -> State:
        """Flat on each of `rows`, having held until then."""
        recent = np.full((self.memory, len(rows)), HOLD, np.int8)
        return State(np.asarray(rows, np.int32), np.zeros(len(rows), np.float32), recent)

    def observe(self, state: State) -> Array:
        own = own_inputs(state.position, state.recent, self.sizing)
        return observe(self.tape.features[state.row], own)

    def outcomes(self, row: Array, position: Array, counts: Array, span: Span) -> Outcome:
        """What each action would lead to, on the axis before the traders.

        `counts` tallies the recent actions.
        """
        target, bar = self.sizing.targets(position), self.tape.at(row)
        account = book(self.costs, position, target, bar, row == span.stop - 1)
        fields = jnp.broadcast_arrays(
            jnp.arange(len(ACTIONS))[:, None],
            position,
            target,
            bar.move,
            bar.large,
            account.costs,
            account.pnl,
            (counts + 1) / (self.memory + 1),
        )
        signals = [jnp.zeros_like(target) + term.signal(Step(*fields)) for term in self.terms]
        return Outcome(target, account.position, jnp.stack(signals))

    def step(self, state: State, action: Array, span: Span) -> tuple[State, Outcome]:
        """Take an allowed action. Also gives the outcomes of all three."""
        outcomes = self.outcomes(state.row, state.position, tally(state.recent), span)
        recent = jnp.concat([state.recent, action[None].astype(jnp.int8)])[1:]
        return State(state.row + 1, outcomes.of(action).position, recent), outcomes

    def rewards(self, signals: Array) -> Array:
        """What each term pays."""
        return jnp.stack([term.weight * s for term, s in zip(self.terms, signals, strict=True)])
