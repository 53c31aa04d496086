"""The no-trade band of any policy, found by holding the state fixed and varying the position."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies import Policy
from tailhedge.studies.trace import Trace, replay, runs_in_numpy

_STATES = 61

# In full hedges: the largest trade that counts as none, and how far from delta to search.
TOLERANCE = 0.01
_REACH = 4.0
_GRID, _ZOOMS = 25, 5
_TRADES = np.array([1.0, 0.5, -0.5, -1.0])[:, None]
"""In tolerances: the trades whose starting positions are searched for."""


@dataclasses.dataclass(frozen=True, repr=False)
class Band:
    """Where a policy stops trading, in a row of states on one date.

    `delta`, `low` and `high` have shape (hedge instruments, states). An edge is infinite where
    the policy does not trade even from several full hedges away.
    """

    step: int
    spot: np.ndarray
    pnl: np.ndarray
    delta: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def width(self) -> np.ndarray:
        return np.subtract(self.high, self.low, where=self.high > self.low, out=0 * self.delta)


def no_trade_band(
    trace: Trace,
    step: int | None = None,
    spot: ArrayLike | None = None,
    pnl: ArrayLike | None = None,
    policy: Policy | None = None,
) -> Band:
    """By default: the traced policy, half-way, over the usual spots, at the median running P&L.

    It is the band that the policy wants, before limits and lots.
    """
    fit, policy = trace.fit, policy or trace.policy
    steps = fit.spec.schedule.steps
    step = steps // 2 if step is None else step
    if not 0 <= step < steps:
        raise InputError(f"step should be from 0 to {steps - 1}, got {step}")
    if spot is None:
        # Every path starts at one price, so the first date borrows the range of the second.
        spot = usual_values(trace.spot[step or 1])
    pnl = np.median(trace.pnl[step]) if pnl is None else pnl
    spots, pnls = np.broadcast_arrays(*(np.asarray(x, float).ravel() for x in (spot, pnl)))
    if not (0 < len(spots) <= fit.sampler.size and np.isfinite(spots + pnls).all()):
        raise InputError(f"give from 1 to {fit.sampler.size} finite values of spot and pnl")
    if fit.spec.market.positive and spots.min() <= 0:
        raise InputError(f"spot should be above zero, got {spots.min():g}")

    history = _history(trace, step, spots)
    policy, marks = jax.device_get(policy), history.on(step)
    memory = policy.first_memory(history.on(0))
    if memory is not None:
        memory = replay(policy, fit.spec.frictions, history, step)[0].memory

    def decide(positions: np.ndarray) -> np.ndarray:
        if runs_in_numpy(policy):
            return _decide_in_numpy(policy, marks, pnls, positions)
        return np.asarray(_decide(policy, marks, memory, pnls, positions))

    delta = np.asarray(marks.delta, float)
    # While one position is varied, the others stay where the policy wants them.
    rest = decide(np.tile(delta, (_GRID, len(_TRADES), 1, 1))).astype(float)
    edges = [_edges(decide, rest, i, delta[i], unit) for i, unit in enumerate(trace.units)]
    return Band(step, spots, pnls, delta, *np.swapaxes(edges, 0, 1))


def usual_values(sample: np.ndarray) -> np.ndarray:
    """An even grid over the middle 98% of a sample."""
    low, high = np.quantile(sample, [0.01, 0.99])
    return np.linspace(low, high, _STATES)


def _history(trace: Trace, step: int, spots: np.ndarray) -> Marks:
    """The most ordinary path, bent to reach each of `spots` on the date."""
    today = np.column_stack([series[:, step] for series in trace.paths.values()]).T
    ordinary = np.argmin(sum(np.abs(x - np.median(x)) / (x.std() or 1) for x in today))
    size = trace.fit.sampler.size  # a whole block, for which marking is already compiled
    paths = {name: np.repeat(x[ordinary, None], size, axis=0) for name, x in trace.paths.items()}
    prices = np.atleast_3d(paths["spot"])[: len(spots), :, 0]
    progress = np.minimum(np.arange(prices.shape[1]) / step, 1) if step else 1
    if trace.fit.spec.market.positive:
        prices *= (spots / prices[:, step])[:, None] ** progress
    else:
        prices += (spots - prices[:, step])[:, None] * progress
    return jax.device_get(trace.fit.marker(paths)).map_paths(lambda x: x[..., : len(spots)])


def _edges(
    decide: Callable[[np.ndarray], np.ndarray],
    rest: np.ndarray,
    index: int,
    delta: np.ndarray,
    unit: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Close in on the positions from which the policy makes a trade that only just counts."""
    tolerance, positions = TOLERANCE * unit, rest.copy()
    start, spacing = np.stack([delta - _REACH * unit] * len(_TRADES)), 2 * _REACH * unit
    for zoom in range(_ZOOMS):
        spacing /= _GRID - 1
        grid = start + spacing * np.arange(_GRID)[:, None, None]
        positions[:, :, index] = grid
        buys_more = decide(positions)[:, :, index] - grid > tolerance * _TRADES
        if not zoom:
            buys, sells = buys_more[0, 0], ~buys_more[-1, -1]
        start += spacing * buys_more[1:-1].sum(axis=0)
    buy, half_buy, half_sell, sell = start + spacing / 2
    # The tolerance alone would give delta a band. So each edge moves in to where the trade would
    # vanish, by at most the tolerance; a policy that jumps at its edge is not moved at all.
    low = buy + np.clip(2 * (half_buy - buy), 0, tolerance)
    high = sell - np.clip(2 * (sell - half_sell), 0, tolerance)
    return np.where(buys, low, -np.inf), np.where(sells, np.maximum(high, low), np.inf)


def _wanted(policy: Policy, view: View, memory: Any) -> Array:
    order = policy.propose(view, memory)[0]
    return order.outcome(view.position, order.position) + 0 * view.position


@compiled
def _decide(policy: Policy, marks: Marks, memory: Any, pnl: Any, positions: Any) -> Array:
    """`positions` has any leading axes, and then (hedge instruments, states)."""
    each = jax.vmap(lambda position: _wanted(policy, View.of(marks, position, pnl), memory))
    return each(positions.reshape(-1, *marks.delta.shape)).reshape(positions.shape)


def _decide_in_numpy(policy: Policy, marks: Marks, pnl: Any, positions: np.ndarray) -> np.ndarray:
    """`_decide`, with the leading axes laid out as further paths."""
    rows = np.moveaxis(positions, -2, 0)
    copies = rows[0].size // len(pnl)
    marks, pnl = jax.tree.map(lambda x: np.tile(x, copies) if x.ndim else x, (marks, pnl))
    wanted = _wanted(policy, View.of(marks, rows.reshape(len(rows), -1), pnl), None)
    return np.moveaxis(np.reshape(wanted, rows.shape), 0, -2)
