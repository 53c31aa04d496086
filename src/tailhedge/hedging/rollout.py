"""The one step, and the scan of it that training and scoring both use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, Selection, View
from tailhedge.hedging.policies.base import Policy
from tailhedge.ledger import Account


class State(NamedTuple):
    """All that a hedge carries from one date to the next."""

    account: Account
    memory: Any


class Outcome(NamedTuple):
    """How each path ended. Money is valued at the horizon."""

    pnl: Any
    costs: Any
    trades: Any


def start(policy: Policy, marks: Marks) -> State:
    return State(Account.flat(marks.prices.shape), policy.first_memory(marks))


def look(account: Account, marks: Marks) -> tuple[Account, View]:
    """Accrue to a date, and observe it."""
    account = account.accrue(marks.gains)
    return account, View.of(marks, account.position, marks.book_pnl + account.pnl.sum(axis=0))


def step(policy: Policy, frictions: Frictions, state: State, marks: Marks) -> tuple[State, View]:
    """On one date: accrue, observe, propose, constrain, book."""
    account, view = look(state.account, marks)
    order, memory = policy.order(view, state.memory)
    _check_shape(policy, jnp.shape(order.position), account.position.shape)
    traded = frictions.trade(account, order.position, marks)
    return State(jax.tree.map(order.outcome, account, traded), memory), view


def rollout(
    policy: Policy,
    frictions: Frictions,
    marks: Marks | Selection,
    record: Callable[[View, Array], Any] = lambda view, position: None,
) -> tuple[Outcome, Any]:
    """Hedge along stacked marks. `record` picks what to keep from each view and new position."""

    # Recomputing a step is quicker, to compile and to run, than storing all that it made.
    @jax.checkpoint
    def advance(state: State, date: Array) -> tuple[State, Any]:
        state, view = step(policy, frictions, state, marks.on(date))
        return state, record(view, state.account.position)

    steps = marks.steps
    state, records = jax.lax.scan(advance, start(policy, marks.on(0)), jnp.arange(steps))
    return finish(frictions, state, marks.on(steps)), records


def finish(frictions: Frictions, state: State, last: Marks) -> Outcome:
    """Accrue to the horizon, and close."""
    account = frictions.close(state.account.accrue(last.gains), last)
    pnl = last.book_pnl + account.pnl.sum(axis=0)
    return Outcome(pnl, account.costs.sum(axis=0), account.trades.sum(axis=0))


@compiled
def outcome(policy: Policy, frictions: Frictions, marks: Marks) -> Outcome:
    return rollout(policy, frictions, marks)[0]


@compiled
def positions(policy: Policy, frictions: Frictions, marks: Marks) -> Array:
    """The position held after each decision, with shape (paths, steps, hedge instruments)."""
    return rollout(policy, frictions, marks, lambda _, held: held)[1].transpose(2, 0, 1)


def _check_shape(policy: Policy, got: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if len(got) > 2 or any(g not in (1, w) for g, w in zip(got[::-1], wanted[::-1], strict=False)):
        raise InputError(
            f"{type(policy).__name__} should give positions of shape (hedge instruments, paths) "
            f"= {wanted}, got {got}"
        )
