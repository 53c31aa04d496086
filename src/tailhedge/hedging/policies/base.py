"""What every strategy provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.compute.layers import Layer
from tailhedge.errors import InputError
from tailhedge.hedging.features import BY_INSTRUMENT, observe
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.problem import Problem
from tailhedge.spec.part import Part
from tailhedge.spec.subclasses import overrides


class Order(NamedTuple):
    """A position to trade to, and optionally a condition for trading at all."""

    position: Any
    urge: Any = None
    """The trade is made where this is not below zero, in units of its own uncertainty."""

    def outcome(self, idle: Array, traded: Array) -> Array:
        """Exact in value. The gradient treats the condition as a smooth step, so that training
        sees what a fixed fee costs and what the trade that it pays for gains."""
        if self.urge is None:
            return traded
        if namespace(self.urge, idle, traded) is np:
            return np.where(self.urge < 0, idle, traded)  # type: ignore[return-value]
        chance = jax.nn.sigmoid(self.urge)
        nudge = (chance - jax.lax.stop_gradient(chance)) * (traded - idle)
        return jnp.where(self.urge < 0, idle, traded) + nudge


class Policy(Part):
    """A strategy. A subclass writes `decide`; its array fields, if any, are trained."""

    selector: ClassVar[str] = "type"
    default_tag: ClassVar[str] = "shared"
    decays: ClassVar[bool] = True
    """Whether the learning rate warms up and decays, unless the spec says."""

    def decide(self, view: View) -> Array:
        """The position to hold until the next date, with shape (hedge instruments, paths)."""
        raise NotImplementedError(f"{type(self).__name__} should define decide(self, view)")

    def first_memory(self, marks: Marks) -> Any:
        return None

    def act(self, view: View, memory: Any) -> tuple[Array, Any]:
        """`decide`, for a policy that remembers: give the position and the next memory."""
        return self.decide(view), memory

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        position, memory = self.act(view, memory)
        return Order(position), memory

    def propose(self, view: View, memory: Any) -> tuple[Order, Any]:
        """What the step calls: `order`, unless that would skip a user's `act` or `decide`."""
        written = overrides(self)
        if "order" in written or not written & {"act", "decide"}:
            return self.order(view, memory)
        if "act" in written:
            return Policy.order(self, view, memory)
        if memory is not None and type(self).act is not Policy.act:
            raise InputError(f"{type(self).__name__} has a memory, so override act, not decide")
        return Order(self.decide(view)), memory

    def resolved(self, problem: Problem) -> Self:
        """This policy with the defaults that depend on the problem spelt out."""
        return self

    def build(self, start: Start) -> Self:
        """This policy, fitted to a problem's sizes and ready to train."""
        return self

    def trainable(self) -> Any:
        """A tree like this one, true at the leaves to train."""
        return jax.tree.map(eqx.is_inexact_array, self)

    def fallbacks(self) -> tuple[Self, ...]:
        """Safer versions of this trained policy, which replace it if they validate better."""
        return ()

    @property
    def loss_unit(self) -> Any:
        """The amount of money that counts as 1 in the training objective."""
        return 1.0

    def activity(self, view: View) -> dict[str, Array]:
        """Where each of its conditional terms is active, for the audit."""
        return {}


@dataclass(frozen=True)
class Start:
    """What is known of a problem before training, all of it from training paths."""

    problem: Problem
    sample: Marks
    """Stacked marks, in NumPy."""
    rule: Any
    """The tuned `Rule`."""
    losses: np.ndarray
    """The rule's losses."""
    generator: np.random.Generator
    scenario: tuple[float, ...] = ()
    """Where the problem lies in each of the spec's ranges, from -1 to 1."""

    def views(self) -> list[View]:
        """The sample's decision dates, as a delta hedger with no P&L sees them."""
        dates = [self.sample.on(date) for date in range(self.problem.schedule.steps)]
        return [View.of(marks, marks.delta, np.zeros_like(marks.spot)) for marks in dates]

    def arranged(self, layer: Layer, features: Sequence[str]) -> Layer:
        """A first layer in which each instrument meets the same weights wherever it is listed."""
        marks, rank, first = self.sample.on(0), np.argsort(self.problem.hedge_order), 0
        view, columns = View.of(marks, marks.delta, marks.spot), np.arange(layer.weight.shape[-1])
        for name in features:
            rows = len(observe(view, [name]))
            if rows and name in BY_INSTRUMENT:
                columns[first : first + rows] = first + rank
            first += rows
        return layer._replace(weight=layer.weight[..., columns])


def usual_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How low and high 99% of paths go, for values of shape (dates, rows, paths)."""
    low = np.quantile(values.min(axis=0), 0.01, axis=-1)
    return low, np.quantile(values.max(axis=0), 0.99, axis=-1)


def position_unit(sample: Marks) -> np.ndarray:
    """The size of a full hedge in each instrument: about 1 share for one vanilla option.

    An instrument that delta does not use gets the size that carries as much price risk. That
    size fades to nothing, in place of exploding, if its price barely moves.
    """
    full = usual_range(np.abs(sample.delta))[1]
    risk = np.sqrt(np.square(sample.gains[1:], dtype=float).mean(axis=(0, 2)))
    money = max((full * risk).max(), np.diff(sample.book_pnl, axis=0).std(dtype=float))
    faint = np.array([move[0] for move in sample.faint_moves], float)
    alike = np.divide(money * risk, risk**2 + faint**2, out=np.zeros_like(risk), where=risk > 0)
    return np.where(full > 0, np.maximum(full, 0.1 * alike), alike)
