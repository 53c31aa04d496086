"""The reward: a list of named terms, each a weight times a signal, in units of log return."""

import collections
import contextlib
from collections.abc import Callable, Generator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.agent.actions import HOLD
from tailhedge.agent.thresholds import half_p95, quantile_threshold
from tailhedge.audit import CONDITIONAL, HealthyRange
from tailhedge.compute.jit import compiled
from tailhedge.errors import SpecError
from tailhedge.spec.fields import Amount, NonNegative, fraction_below
from tailhedge.spec.part import Part, runtime

PNL, BONUS, PENALTY, DIVERSITY = "pnl", "hold_reward", "hold_penalty", "diversity"
_SAMPLE = 3, 64

Threshold = Annotated[float, Field(gt=0), fraction_below(1, "write 0.02 for a move of 2%")]


class Step(NamedTuple):
    """What a reward term may read about a decision. The arrays share one shape."""

    action: Array
    """0 is HOLD, 1 is BUY, 2 is SELL and 3 is FLAT."""
    position: Array
    """Held before the action."""
    target: Array
    """Held after it, over the next bar."""
    move: Array
    """The log return of that bar."""
    large: Array
    """Whether that move reaches the movement threshold."""
    cost: Array
    """Of trading and borrowing, as a share of the equity."""
    pnl: Array
    """The log of the growth in equity over the bar, after costs."""
    share: Array
    """Of the recent actions, this one included, the share that are the same as it."""
    exposure: Array
    """The value held into the bar, over the equity. It drifts from `target` between trades."""
    equity: Array
    """After the bar. It was 1 when the episode began."""
    drawdown: Array
    """After the bar: the share of the episode's highest equity that has been lost."""
    columns: Mapping[str, Array]
    """The last known value of each of the bars' own columns, unscaled, before the move."""


class RewardTerm(Part):
    """Pays `weight * signal(step)`. The term is active where the signal is not zero."""

    name: Annotated[str, Field(min_length=1, max_length=60)]
    signal: Callable[[Step], Any]
    """Elementwise, and written with `jax.numpy`."""
    weight: Amount = 1.0
    healthy: HealthyRange = HealthyRange(rare=0.1, low=0.3)

    def columns_read(self) -> list[str]:
        """Find which of the bars' columns the signal asks for."""
        columns: dict[str, Array] = collections.defaultdict(lambda: jnp.zeros(_SAMPLE))
        with self._explained():
            jax.eval_shape(lambda step: self.signal(step._replace(columns=columns)), _sample([]))
        return list(columns)

    def require_elementwise(self) -> None:
        """Neighbours in a step's arrays are other traders, on other bars.

        So a signal that mixed them would be audited as one thing and learned as another.
        """
        whole, corner = _sample(self.columns_read()), np.s_[1:, 5:20]
        steps = whole, jax.tree.map(lambda field: field[corner], whole)
        with self._explained():
            one, other = map(np.asarray, _signals(self.signal, steps))
        if not np.allclose(one[corner], other, rtol=1e-3, atol=1e-7, equal_nan=True):
            raise SpecError(
                self.key,
                "the signal should be elementwise, with no mean, sum or shift over its arrays: "
                "they hold unrelated decisions, not a history",
            )

    @property
    def key(self) -> str:
        return f"reward.own ('{self.name}')"

    @contextlib.contextmanager
    def _explained(self) -> Generator[None]:
        try:
            yield
        except (TypeError, ValueError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            advice = (
                f"write it with jax.numpy, and jnp.where for `if`, on {', '.join(Step._fields)}"
            )
            raise SpecError(self.key, f"the signal fails ({cause}); {advice}") from error


def _sample(columns: list[str]) -> Step:
    """Make up decisions on which to try a signal."""
    generator = np.random.default_rng(0)
    action, position, target = generator.integers(3, size=(3, *_SAMPLE))
    position, target, move = position - 1.0, target - 1.0, generator.normal(0, 0.01, _SAMPLE)
    cost, (share, fall) = 1e-4 * abs(target - position), generator.uniform(0.1, 1, (2, *_SAMPLE))
    decision = action, position, target, move, move > 0, cost, target * move - cost, share
    values = {name: generator.uniform(0.1, 1, _SAMPLE) for name in columns}
    return Step._make([*decision, target, 1.1 - fall, fall, values])


@compiled
def _signals(signal: Callable[[Step], Any], steps: tuple[Step, ...]) -> list[Array]:
    return [jnp.zeros(step.move.shape) + signal(step) for step in steps]


class Reward(Part):
    """P&L net of costs, and any shaping. Setting one key of the HOLD term turns it on."""

    hold_reward: NonNegative | None = None
    """Paid for a HOLD before a move under the threshold."""
    hold_penalty: NonNegative | None = None
    """Charged for any other HOLD."""
    movement_threshold: Threshold | Literal["auto", "half-p95"] | None = None
    """An absolute log return. Default: "auto"."""
    firing_rate: Annotated[float, Field(gt=0, lt=1)] = 0.4
    """The share of training bars on which "auto" makes the penalty fire."""
    threshold_window: Annotated[int, Field(ge=20, le=10**6)] = 500
    """The past moves from which "half-p95" is taken."""
    diversity: NonNegative | None = None
    """Paid for each nat of entropy in the recent actions."""
    diversity_window: Annotated[int, Field(ge=3, le=1000)] = 100
    own: tuple[RewardTerm, ...] = runtime(())
    """Your own terms, from Python."""

    def check(self) -> None:
        if not isinstance(self.own, list | tuple) or not all(
            isinstance(term, RewardTerm) for term in self.own
        ):
            raise SpecError("own", "should be a list of tailhedge.RewardTerm")
        object.__setattr__(self, "own", tuple(self.own))
        names = [PNL, BONUS, PENALTY, DIVERSITY, *(term.name for term in self.own)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise SpecError("own", f"the name '{repeated[0]}' is taken by another term")

    @property
    def judges_holds(self) -> bool:
        return (self.hold_reward, self.hold_penalty, self.movement_threshold) != (None,) * 3

    @property
    def memory(self) -> int:
        """How many earlier actions the reward depends on."""
        return 0 if self.diversity is None else self.diversity_window - 1

    @property
    def terms(self) -> tuple[RewardTerm, ...]:
        penalty = (self.hold_penalty or 0.0) if self.judges_holds else None
        builtin = [
            (PNL, _pnl, 1.0, HealthyRange()),
            (BONUS, _calm_hold, self.hold_reward, CONDITIONAL),
            (PENALTY, _missed_move, penalty, CONDITIONAL),
            (DIVERSITY, _surprise, self.diversity, HealthyRange()),
        ]
        on = (RewardTerm(n, s, weight, h) for n, s, weight, h in builtin if weight is not None)
        return (*on, *self.own)

    def threshold(self, sizes: np.ndarray, training: slice) -> float | np.ndarray:
        """One threshold for all of these absolute moves, or one for each."""
        if isinstance(self.movement_threshold, float):
            return self.movement_threshold
        if self.movement_threshold == "half-p95":
            return half_p95(sizes, self.threshold_window)
        return quantile_threshold(sizes[training], self.firing_rate)


def _pnl(step: Step) -> Array:
    return step.pnl


def _calm_hold(step: Step) -> Array:
    return (step.action == HOLD) & ~step.large


def _missed_move(step: Step) -> Array:
    return jnp.where((step.action == HOLD) & step.large, -1.0, 0.0)


def _surprise(step: Step) -> Array:
    """Each action's own part of the entropy: over a window, the mean of this is the entropy.

    Paying the window's entropy itself would pay every action nearly alike, and teach nothing.
    """
    return -jnp.log(step.share)
