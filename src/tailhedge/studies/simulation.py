"""A market's paths as plain arrays, to look at or to hand to a saved policy."""

import jax
import numpy as np

from tailhedge.compute.devices import Workers
from tailhedge.compute.memory import require_memory
from tailhedge.compute.streams import Stream
from tailhedge.errors import SpecError
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets import Market
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Count, Seed
from tailhedge.spec.part import Part, under


class _Request(Part):
    market: Market
    schedule: Schedule
    paths: Count
    seed: Seed


def simulate(
    market: Market, schedule: Schedule, paths: int, seed: int = 0, variance_swap: bool = False
) -> Paths:
    """Each series, of shape (paths, steps + 1), or (paths, steps + 1, assets) for several assets.

    They are never a run's test paths, and fewer paths are the first rows of more.
    """
    market, schedule, paths, seed = vars(_Request(market, schedule, paths, seed)).values()
    with under("market"):
        market = market.resolved(schedule)
    if variance_swap and not market.prices_variance_swap:
        raise SpecError("variance_swap", "this market has no true price for one")
    if paths > (available := market.available(Stream.STUDY)):
        raise SpecError("paths", f"the market has only {available:,} validation paths")
    series = dict.fromkeys([*market.series, *["variance_swap"] * variance_swap])
    shape = paths, schedule.steps + 1, *[market.assets] * (market.assets > 1)
    dtype = jax.dtypes.canonicalize_dtype(float)
    require_memory({"paths": len(series) * dtype.itemsize * np.prod(shape, dtype=float)})
    found = {name: np.empty(shape, dtype) for name in series}
    sampler = Sampler(market, schedule, seed, tuple(series))

    def fill(index: int) -> None:
        for name, values in sampler.block(Stream.STUDY, index).items():
            rows = found[name][index * sampler.size : (index + 1) * sampler.size]
            rows[:] = np.asarray(values)[: len(rows)]

    with Workers() as workers:
        list(workers.map(fill, sampler.blocks_for(paths)))
    return found
