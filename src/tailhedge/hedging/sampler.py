"""Drawing paths in blocks, so that memory does not grow with their number."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jax import Array

from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.markets import Market, StoredPaths
from tailhedge.markets.overlays import Overlay, overlaid
from tailhedge.markets.paths import Paths, check_paths
from tailhedge.schedule import Schedule
from tailhedge.spec.subclasses import overrides


def block_size(schedule: Schedule) -> int:
    """Paths handled at once. It depends on the steps alone, so that other keys move no draw."""
    return min(8192, 2 ** int(math.log2(2**21 / schedule.steps)))


@dataclass(frozen=True)
class Sampler:
    """The paths of one seed, in separate streams."""

    market: Market
    schedule: Schedule
    seed: int
    series: tuple[str, ...] = ()
    """What to keep of the paths. Default: the market's state."""
    paths: int = 0
    """In a block. Default: `block_size`."""
    overlay: Overlay | None = None
    """A stress laid over the market's paths."""

    @property
    def size(self) -> int:
        return self.paths or block_size(self.schedule)

    def blocks_for(self, paths: int) -> range:
        return range(math.ceil(paths / self.size))

    def block(self, stream: Stream, index: int) -> Paths:
        paths = self._block(stream, index)
        if self.overlay is None:
            return paths
        return overlaid(self.overlay, stream.generator(self.seed, index), paths, self.schedule.dt)

    def _block(self, stream: Stream, index: int) -> Paths:
        key, series = stream.key(self.seed, index), self.series or self.market.series
        if isinstance(self.market, StoredPaths):
            return self.market.block(stream, key, self.schedule, index, self.size)
        if not overrides(self.market):
            return _simulate(self.market, key, self.schedule, self.size, series)
        # A user's code runs as it is, so it may use NumPy.
        paths = self.market.simulate(key, self.schedule, self.size)
        try:
            checked = check_paths(
                paths, series, self.schedule.steps, self.market.assets, self.market.positive
            )
            if len(checked["spot"]) != self.size:
                raise InputError(f"asked for {self.size} paths, got {len(checked['spot'])}")
        except InputError as error:
            raise InputError(f"{type(self.market).__name__}.simulate: {error}") from None
        return checked

    def take(self, stream: Stream, paths: int, first_block: int = 0) -> Paths:
        """The next `paths` of a stream, all in memory."""
        blocks = [self.block(stream, first_block + index) for index in self.blocks_for(paths)]
        if paths == self.size:
            return blocks[0]
        return {name: np.concatenate([b[name] for b in blocks])[:paths] for name in blocks[0]}

    def fresh(self, paths: int, skip: int = 0, stream: Stream = Stream.TRAIN) -> Iterator[Paths]:
        """Endless lots of paths, none seen twice, after the first `skip` lots."""
        for lot in itertools.count(skip):
            yield self.take(stream, paths, lot * len(self.blocks_for(paths)))

    def epochs(self, stored: int, paths: int) -> Iterator[Paths]:
        """Endless passes over the same `stored` training paths, shuffled for each pass."""
        store = {name: np.asarray(x) for name, x in self.take(Stream.TRAIN, stored).items()}
        generator = Stream.SHUFFLE.generator(self.seed)
        order = np.empty(0, int)
        while True:
            while len(order) < paths:
                order = np.concatenate([order, generator.permutation(stored)])
            yield {name: series[order[:paths]] for name, series in store.items()}
            order = order[paths:]


# Blocks are drawn side by side, so splitting each between threads only adds waiting.
@functools.partial(compiled, xla_disable_hlo_passes="cpu-parallel-task-assigner")
def _simulate(
    market: Market, key: Array, schedule: Schedule, paths: int, series: tuple[str, ...]
) -> Paths:
    simulated = market.simulate(key, schedule, paths)
    return {name: simulated[name] for name in series}
