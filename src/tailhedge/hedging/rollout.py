"""The one step, and the scan of it that training and scoring both use."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.compute.jit import lean
from tailhedge.errors import InputError
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks, Selection, View
from tailhedge.hedging.policies.base import Order, Policy
from tailhedge.ledger import Account
from tailhedge.limits import Watch, column


class State(NamedTuple):
    """All that a hedge carries from one date to the next."""

    account: Account
    memory: Any
    watch: Watch | None = None
    """Only where there are loss limits."""


class Turn(NamedTuple):
    """How one decision came about."""

    view: View
    proposal: Order
    """The policy's own."""
    order: Order
    """What went to the size limits: the proposal, or plain delta."""
    doubts: dict[str, Any]
    """For each cause of a fall-back, where it holds."""


class Outcome(NamedTuple):
    """How each path ended. Money is valued at the horizon."""

    pnl: Any
    costs: Any
    trades: Any


def start(policy: Policy, frictions: Frictions, marks: Marks) -> State:
    account, watch = Account.flat(marks.prices.shape), None
    if frictions.inherited is not None:
        account = dataclasses.replace(account, position=account.position + frictions.inherited)
    if frictions.limits.on_losses:
        watch = Watch(*(jnp.full(marks.spot.shape, value) for value in Watch()))
    return State(account, jax.tree.map(jnp.asarray, policy.first_memory(marks)), watch)


def look(account: Account, marks: Marks) -> tuple[Account, View]:
    """Accrue to a date, and observe it."""
    account = account.accrue(marks.gains)
    return account, View.of(marks, account.position, marks.book_pnl + account.pnl.sum(axis=0))


def step(policy: Policy, frictions: Frictions, state: State, marks: Marks) -> tuple[State, Turn]:
    """On one date: accrue, observe, propose, constrain, book."""
    account, view = look(state.account, marks)
    proposal, memory = policy.propose(view, state.memory)
    _check_shape(policy, jnp.shape(proposal.position), account.position.shape)
    watch, doubts, xp = state.watch, {}, namespace(view.pnl)
    if watch is not None:
        day_ends = marks.step % frictions.steps_per_day == 0
        watch = frictions.limits.watched(watch, view.pnl / marks.growth, day_ends)
        doubts["stopped"] = watch.stopped
    if frictions.envelope is not None:
        doubts |= frictions.envelope.outside(marks)
        doubts["not_finite"] = ~xp.isfinite(sum(part for part in proposal if part is not None))
    order = _overruled(proposal, doubts, frictions, view) if doubts else proposal
    traded = frictions.trade(account, order.position, marks)
    state = State(jax.tree.map(order.outcome, account, traded), memory, watch)
    return state, Turn(view, proposal, order, doubts)


def _overruled(proposal: Order, doubts: dict[str, Any], frictions: Frictions, view: View) -> Order:
    xp, doubted = namespace(view.pnl), functools.reduce(operator.or_, doubts.values())
    position = xp.where(doubted, view.delta, proposal.position)
    if proposal.urge is None:
        return Order(position)
    # An inherited position over its limit is cut even where the policy would rather wait.
    cap = frictions.limits.max_position
    forced = doubted if cap is None else doubted | (abs(view.position) > column(cap))
    return Order(position, xp.where(forced, 1.0, proposal.urge))


def walk(
    policy: Policy,
    frictions: Frictions,
    marks: Marks | Selection,
    record: Callable[[State, Turn, State], Any],
) -> tuple[State, Any]:
    """Step through every decision. `record` is given the states before and after each turn."""

    def advance(carry: tuple[Array, State], _: None) -> tuple[tuple[Array, State], Any]:
        date, before = carry
        after, turn = step(policy, frictions, before, marks.on(date))
        return (date + 1, after), record(before, turn, after)

    first = jnp.asarray(0), start(policy, frictions, marks.on(0))
    (_, last), records = jax.lax.scan(advance, first, length=marks.steps)
    return last, records


def rollout(
    policy: Policy,
    frictions: Frictions,
    marks: Marks,
    record: Callable[[View, Array], Any] = lambda view, position: None,
) -> tuple[Outcome, Any]:
    """Hedge along stacked marks. `record` picks what to keep from each view and new position."""
    state, records = walk(
        policy, frictions, marks, lambda _, turn, after: record(turn.view, after.account.position)
    )
    return finish(frictions, state, marks.on(marks.steps)), records


def finish(frictions: Frictions, state: State, last: Marks) -> Outcome:
    """Accrue to the horizon, and close."""
    account = frictions.close(state.account.accrue(last.gains), last)
    pnl = last.book_pnl + account.pnl.sum(axis=0)
    return Outcome(pnl, account.costs.sum(axis=0), account.trades.sum(axis=0))


@lean
def positions(policy: Policy, frictions: Frictions, marks: Marks) -> Array:
    """The position held after each decision, with shape (paths, steps, hedge instruments)."""
    return rollout(policy, frictions, marks, lambda _, held: held)[1].transpose(2, 0, 1)


def _check_shape(policy: Policy, got: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if len(got) > 2 or any(g not in (1, w) for g, w in zip(got[::-1], wanted[::-1], strict=False)):
        raise InputError(
            f"{type(policy).__name__} should give positions of shape (hedge instruments, paths) "
            f"= {wanted}, got {got}"
        )
