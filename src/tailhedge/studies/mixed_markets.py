"""Marked paths in which every batch is from a market of its own."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from tailhedge.compute.devices import ahead
from tailhedge.compute.streams import Stream
from tailhedge.errors import SpecError
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.other_markets import OtherMarket, Quotes
from tailhedge.hedging.robustness import Alternative
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.today import opening_volatility
from tailhedge.markets import Market
from tailhedge.markets.overlays import overlaid
from tailhedge.markets.paths import Paths
from tailhedge.studies.lessons import lesson_size, training_paths
from tailhedge.studies.sample import sampler_of
from tailhedge.studies.spec import Spec


class _Batch(NamedTuple):
    paths: Paths
    quotes: Quotes
    """This is empty where the stated market's quotes stand."""


def mixed_marks(spec: Spec, marker: Marker, stream: Stream, skip: int = 0) -> Iterator[Marks]:
    """Endless lots of the size of a lesson, after the first `skip`. `spec.robust` is resolved."""
    batch = spec.training.batch or 1

    def mark(lot: list[_Batch]) -> Marks:
        marks = marker({name: np.concatenate([x.paths[name] for x in lot]) for name in spec.series})
        fields: Quotes = {
            name: np.array(getattr(marks, name))
            for name in {*itertools.chain(*(x.quotes for x in lot))}
        }
        for index, (_, quotes) in enumerate(lot):
            for name, values in quotes.items():
                fields[name][..., index * batch : (index + 1) * batch] = values
        return dataclasses.replace(marks, **fields)

    lots = map(
        list, itertools.batched(_drawn(spec, stream), lesson_size(spec) // batch, strict=True)
    )
    return ahead(mark, itertools.islice(lots, skip, None), threads=1)


def _drawn(spec: Spec, stream: Stream) -> Iterator[_Batch]:
    generator, sources = Stream.SHUFFLE.generator(spec.seed, stream), {}
    linear = all(hedge.linear for hedge in spec.hedges)
    quoted = None if linear else opening_volatility(spec.market, spec.schedule)
    for alternative in spec.robust.alternatives(spec.market, generator, quoted):
        market, overlay = alternative or Alternative(spec.market)
        if id(market) not in sources:
            sources[id(market)] = _batches(spec, market, stream, len(sources))
        paths, quotes = next(sources[id(market)])
        yield _Batch(
            overlaid(overlay, generator, paths, spec.schedule.dt) if overlay else paths, quotes
        )


def _batches(spec: Spec, market: Market, stream: Stream, number: int) -> Iterator[_Batch]:
    """They are drawn a lesson at a time, for which simulation is already compiled."""
    batch, size = spec.training.batch or 1, lesson_size(spec)
    if market is spec.market:
        fresh = sampler_of(spec).fresh(size, stream=stream)
        lots = (_Batch(x, {}) for x in (training_paths(spec) if stream is Stream.TRAIN else fresh))
    else:
        other, dealer = OtherMarket.of(spec, market), None
        # Where a market has no price for an option, the stated market's quotes stand.
        with contextlib.suppress(SpecError):
            dealer = other.dealer()
        seed = int(stream.generator(spec.seed, number).integers(2**62))
        drawn = Sampler(other.market, spec.schedule, seed, other.series).fresh(size, stream=stream)
        lots = (_Batch(other.translated(x), dealer(x) if dealer else {}) for x in drawn)
    for paths, quotes in map(jax.device_get, lots):
        for rows in (slice(first, first + batch) for first in range(0, size, batch)):
            yield _Batch(
                {k: x[rows] for k, x in paths.items()}, {k: x[..., rows] for k, x in quotes.items()}
            )
