"""Hedging the test episodes, each with the strategies that were frozen before it began."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from tailhedge.backtesting.episodes import marked
from tailhedge.backtesting.learning import Learned
from tailhedge.backtesting.listing import Listed
from tailhedge.backtesting.periods import Period
from tailhedge.backtesting.quoted import Late, quoted_marks
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.rollout import positions
from tailhedge.hedging.scoring import Totals, checked_outcome
from tailhedge.markets.timeline import Timeline
from tailhedge.studies.fit import Fit

WATCHED = "delta", "rule", "learned"
"""The strategies whose positions are kept."""


@dataclasses.dataclass(frozen=True)
class Episodes:
    """Each episode's first and last bar."""

    starts: np.ndarray
    ends: np.ndarray
    marks: dict[str, int]
    """How many marks were `quoted`, and how many a `model` made."""


class Replay(NamedTuple):
    episodes: Episodes
    results: dict[str, Totals]
    held: dict[str, np.ndarray]


def replay(fits: dict[Period, Learned], line: Timeline, listed: Listed | None) -> Replay:
    spec = next(iter(fits.values())).fit.spec
    pieces: list[Any] = []
    for period, learned in fits.items():
        fit = learned.fit
        if listed is None:
            starts = np.arange(*period)
            blocks: Any = ((marks, None) for marks in marked(fit.spec, fit.marker, line, starts))
        else:
            own = listed.pick((period.first <= listed.starts) & (listed.starts < period.stop))
            starts, blocks = own.starts, quoted_marks(fit, own)
        pieces += _hedge(fit, blocks, len(starts))
    outcomes, held = jax.tree.map(lambda *parts: np.concatenate(parts), *pieces)
    results = {
        name: Totals(
            each.pnl, *(float(x.mean(dtype=np.float64)) for x in (each.costs, each.trades))
        )
        for name, each in zip(fit.strategies, outcomes, strict=True)
    }
    if listed is None:
        starts, steps = np.arange(min(fits).first, max(fits).stop), spec.schedule.steps
        count = len(starts) * sum(min(spec.expiry(leg), steps + 1) for leg in spec.book)
        episodes = Episodes(starts, starts + steps, {"quoted": 0, "model": count})
    else:
        counts = dict(zip(("quoted", "model"), listed.marks.sum(axis=0).tolist(), strict=True))
        episodes = Episodes(listed.starts, listed.starts + listed.last - listed.first, counts)
    return Replay(episodes, results, held)


def _hedge(fit: Fit, blocks: Iterable[tuple[Marks, Any]], count: int) -> Iterator[Any]:
    """For each block, without its padding: every strategy's outcome, and some's positions."""
    for marks, first in blocks:
        frictions, size = fit.spec.frictions, min(count, marks.paths)
        policies = {k: x if first is None else Late(x, first) for k, x in fit.strategies.items()}
        outcomes = [checked_outcome(policy, frictions, marks) for policy in policies.values()]
        held = {name: np.asarray(positions(policies[name], frictions, marks)) for name in WATCHED}
        if first is not None:
            # From each episode's own first step.
            steps = np.minimum(first[:, None] + np.arange(marks.steps), marks.steps - 1)
            held = {k: np.take_along_axis(x, steps[..., None], axis=1) for k, x in held.items()}
        yield jax.tree.map(lambda values, size=size: values[:size], (outcomes, held))
        count -= size
