"""What is known on a date before any decision, and what a policy sees."""

import functools
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
from jax import Array

from tailhedge.hedging.exposures import Exposures


def on_date(stacked: Any, date: Any) -> Any:
    """One date of a tree of arrays whose first axis is dates."""
    if not isinstance(date, jax.core.Tracer):
        return jax.tree.map(lambda values: values[date], stacked)
    # Several times quicker to trace than indexing.
    pick = functools.partial(
        jax.lax.dynamic_index_in_dim, index=date, keepdims=False, allow_negative_indices=False
    )
    return jax.tree.map(pick, stacked)


class Marks(eqx.Module):
    """One date of many paths; a rollout takes them stacked, with a leading axis of dates.

    Paths are the last axis, which is the fast layout for small networks. Shapes below are for
    one date: () is shared by all paths, and H counts the hedge instruments.
    """

    step: Array
    """(): decisions made so far."""
    time_left: Array
    """(): years to the horizon."""
    share_left: Array
    """(): time to the book's last expiry, from 1 to 0."""
    growth: Array
    """(): what 1 paid today is worth at the horizon."""
    spot: Array
    """(paths,): of the first asset, like the next two."""
    last_return: Array
    """(paths,): the log return since the previous date; 0 on the first."""
    log_moneyness: Array
    """(paths,): the log of spot over one strike of the book."""
    volatilities: Array
    """(assets, paths): the volatility to the horizon at which options are marked."""
    state: Array
    """(rows, paths): the path state of the book's legs, and the market's other state."""
    book_pnl: Array
    """(paths,): premium, payoffs so far and the mark of what is left, valued at the horizon."""
    prices: Array
    """(H, paths)"""
    gains: Array
    """(H, paths): what one unit earned since the previous date, with carry, at the horizon."""
    faint_moves: tuple[Array, ...]
    """H of (): gains that are too small to hedge with."""
    delta: Array
    """(H, paths): the position that makes the book neutral."""
    gamma: Array
    """(H, paths): how `delta` moves with spot."""
    gamma_shape: Array
    """(H, paths): gamma with time and price scaled out; exp(-d1²/2) for one short option."""
    vanna_shape: Array
    """(H, paths): how `delta` moves with the log of volatility."""
    vega_hedge: Array | None
    """(H, paths): what to add to `delta` to be neutral in vega too, if any hedge has vega."""
    exposures: Exposures | None
    """What the hedge ratios come from, where there is a choice of instruments."""

    @property
    def volatility(self) -> Array:
        """(paths,): of the first asset."""
        return self.volatilities[..., 0, :]

    @property
    def steps(self) -> int:
        """Of stacked marks: the number of decisions."""
        return len(self.step) - 1

    @property
    def paths(self) -> int:
        return self.spot.shape[-1]

    def on(self, date: Any) -> Self:
        """One date of stacked marks."""
        return on_date(self, date)

    def map_paths(self, function: Any, *others: Self) -> Self:
        """Apply a function to those stacked arrays that have an axis of paths."""
        return jax.tree.map(
            lambda first, *rest: function(first, *rest) if first.ndim > 1 else first, self, *others
        )


class Selection(NamedTuple):
    """Some paths of stacked marks. They are picked date by date, which saves copying them."""

    marks: Marks
    first: Any
    paths: int
    chosen: Array | None = None
    """Their numbers. Default: the `paths` that start at `first`."""

    @property
    def steps(self) -> int:
        return self.marks.steps

    def only(self, chosen: Array) -> Self:
        return self._replace(paths=len(chosen), chosen=self.first + chosen)

    def on(self, date: Any) -> Marks:
        return jax.tree.map(self._pick, self.marks.on(date))

    def _pick(self, values: Array) -> Array:
        if not values.ndim:
            return values
        if self.chosen is not None:
            return jax.numpy.take(values, self.chosen, -1, mode="clip")
        return jax.lax.dynamic_slice_in_dim(
            values, self.first, self.paths, -1, allow_negative_indices=False
        )


class View(Marks):
    """All that a policy may decide on: today's marks and its own account."""

    position: Array
    """(H, paths): held coming into today."""
    pnl: Array
    """(paths,): marked to model, net of costs so far."""

    @classmethod
    def of(cls, marks: Marks, position: Any, pnl: Any) -> Self:
        return cls(**vars(marks), position=position, pnl=pnl)
