"""Real episodes, marked in blocks of the size that training uses, so nothing compiles again."""

from collections.abc import Iterator

import numpy as np

from tailhedge.backtesting.fairness import fairly_priced
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.sampler import block_size
from tailhedge.markets import Historical
from tailhedge.markets.timeline import Timeline
from tailhedge.studies.sample import Sample
from tailhedge.studies.spec import Spec


def padded_blocks(count: int, spec: Spec) -> Iterator[np.ndarray]:
    """The numbers up to `count`, in blocks. The last block repeats the last of them."""
    size = block_size(spec.schedule)
    for first in range(0, count, size):
        yield np.minimum(np.arange(first, first + size), count - 1)


def marked(spec: Spec, marker: Marker, line: Timeline, starts: np.ndarray) -> Iterator[Marks]:
    for rows in padded_blocks(len(starts), spec):
        yield marker(line.episodes(starts[rows], spec.schedule.steps, spec.market.spot))


def within(spec: Spec, marker: Marker, line: Timeline) -> Sample:
    """Every episode that begins and ends inside a timeline: the purge at its edges."""
    starts = np.arange(len(line) - spec.schedule.steps)
    blocks = list(marked(spec, marker, line, starts))
    return Sample(spec, marker, spec.frictions, blocks, len(starts))


def driftless(spec: Spec, marker: Marker, line: Timeline) -> Sample:
    """`within`, less the history's drift, so that a bet on the trend is no evidence for a hedge."""
    assert isinstance(spec.market, Historical)
    line = fairly_priced(line, spec).with_drift(spec.market.growth, spec.schedule.dt)
    return within(spec, marker, line)
