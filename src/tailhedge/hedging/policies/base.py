"""What every strategy provides."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.problem import Problem
from tailhedge.spec.part import Part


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

    def build(self, start: "Start") -> Self:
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

    def views(self) -> list[View]:
        """The sample's decision dates, as a delta hedger with no P&L sees them."""
        dates = [self.sample.on(date) for date in range(self.problem.schedule.steps)]
        return [View.of(marks, marks.delta, np.zeros_like(marks.spot)) for marks in dates]


def usual_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How low and high 99% of paths go, for values of shape (dates, rows, paths)."""
    low = np.quantile(values.min(axis=0), 0.01, axis=-1)
    return low, np.quantile(values.max(axis=0), 0.99, axis=-1)


def position_unit(sample: Marks) -> np.ndarray:
    """The size of a full hedge in each instrument: about 1 for one vanilla option."""
    return usual_range(np.abs(sample.delta))[1]


def into_band(position: Array, centre: Array, half_width: Any) -> Array:
    """Trade to the nearer edge of a band, or not at all from inside it."""
    gap = position - centre
    # Written so that a NaN in the band comes out, and is not taken for "no trade".
    return jnp.where(jnp.abs(gap) < half_width, position, centre + jnp.sign(gap) * half_width)
