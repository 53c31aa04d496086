"""Episodes dealt and marked at the quotes of daily option chains.

A listed option seldom has just the schedule's steps left. A shorter episode joins the schedule
late, so that a policy sees the time to expiry as it did in training.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.backtesting.episodes import padded_blocks
from tailhedge.backtesting.listing import Listed
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks, View
from tailhedge.hedging.policies.base import Order, Policy
from tailhedge.spec.part import runtime
from tailhedge.studies.fit import Fit

_GREEKS = "delta", "gamma", "gamma_shape", "vanna_shape"


class Late(Policy):
    """Another policy, held flat until each path's first step."""

    policy: Policy = runtime()
    first: Any = runtime()

    def first_memory(self, marks: Marks) -> Any:
        return self.policy.first_memory(marks)

    def order(self, view: View, memory: Any) -> tuple[Order, Any]:
        order, memory = self.policy.propose(view, memory)
        return order._replace(position=jnp.where(view.step < self.first, 0, order.position)), memory


def quoted_marks(fit: Fit, listed: Listed) -> Iterator[tuple[Marks, np.ndarray]]:
    """Blocks of marks, each with the step at which its episodes begin."""
    run = fit.spec
    markers = [
        Marker.of(run.replace(book=[leg])).allocated(fit.marker.allocation) for leg in run.book
    ]
    for rows in padded_blocks(len(listed.starts), run):
        block = listed.pick(rows)
        marks = fit.marker({"spot": block.spot, "volatility": block.volatility})
        legs = [_marks_of_leg(marker, block, index) for index, marker in enumerate(markers)]
        step = np.arange(run.schedule.steps + 1)[:, None, None]
        live = (block.first <= step) & (step < block.last)
        fields: dict[str, Any] = {
            name: live * sum(getattr(leg, name) for leg in legs) for name in _GREEKS
        }
        fields["book_pnl"] = block.book_pnl.T
        fields = {name: x.astype(marks.spot.dtype) for name, x in fields.items()}
        if marks.exposures is not None:
            books = (leg.exposures.book for leg in legs if leg.exposures)
            book = jax.tree.map(lambda *each, live=live: live * sum(each), *books)
            fields["exposures"] = marks.exposures._replace(book=book)
        yield dataclasses.replace(marks, **fields), block.first


def _marks_of_leg(marker: Marker, block: Listed, index: int) -> Marks:
    """At the leg's own implied volatility, with a strike and an expiry for each path."""

    def terms(marker: Marker) -> tuple[Any, ...]:
        (holding,) = marker.book.singles
        return holding.leg.strike, holding.valuer.strike, holding.expiry  # type: ignore[attr-defined]

    strike, expiry = block.strikes[:, index], block.expiries[:, index].astype(float)
    listed = eqx.tree_at(terms, marker, (strike, strike, expiry))
    paths = {"spot": block.underlying[:, index], "volatility": block.implied[:, index]}
    return jax.device_get(listed(paths))
