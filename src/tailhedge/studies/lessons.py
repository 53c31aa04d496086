"""What a policy trains on: fresh paths, stored paths, or the scenarios of a spec's ranges."""

import dataclasses
import itertools
from collections.abc import Iterator

from tailhedge.compute.devices import ahead
from tailhedge.compute.streams import Stream
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.objective import Lesson
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.ranges import scenarios
from tailhedge.hedging.recipe import EFFORTS
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.training import untrained_part
from tailhedge.markets.paths import Paths
from tailhedge.studies.sample import Sample, sampler_of
from tailhedge.studies.spec import Spec

_SCENARIOS = 64


def lesson_size(spec: Spec) -> int:
    """Paths in a lesson: whole batches, and one only if each has a scenario of its own."""
    batch = spec.training.batch or 1
    return batch if spec.ranges else batch * max(1, sampler_of(spec).size // batch)


def lessons(spec: Spec, marker: Marker, policy: Policy, skip: int = 0) -> Iterator[Lesson]:
    """Endless lessons, after the first `skip`."""
    if spec.ranges:
        return _across_ranges(spec, marker.allocation, skip)
    setting, paths = (untrained_part(policy), spec.frictions), training_paths(spec, skip)
    return (Lesson(marks, *setting) for marks in ahead(marker, paths, threads=1))


def training_paths(spec: Spec, skip: int = 0) -> Iterator[Paths]:
    """The paths of each lesson, fresh or stored, after the first `skip`."""
    sampler, size, stored = sampler_of(spec), lesson_size(spec), spec.training.stored
    if stored:
        return itertools.islice(sampler.epochs(stored[0], size), skip, None)
    return sampler.fresh(size, skip)


def _across_ranges(spec: Spec, allocation: Allocation | None, skip: int) -> Iterator[Lesson]:
    """A batch holds one scenario, so risk is measured within each and never across them.

    Each has its own tuned rule and scales, which leaves the network a scale-free correction.
    """
    assert spec.ranges
    generator, effort = Stream.SHUFFLE.generator(spec.seed), EFFORTS["quick"]

    def prepare(values: dict[str, float]) -> tuple[Sampler, Marker, tuple]:
        point = spec.at(values)
        marker, sampler = dealt(point)[0].allocated(allocation), sampler_of(point)
        start = Sample.draw(point, marker, Stream.TRAIN, sampler.size).start(effort.tuning_rounds)
        setting = untrained_part(point.policy.build(start)), point.frictions
        return dataclasses.replace(sampler, paths=lesson_size(spec)), marker, setting

    def draw(numbered: tuple[int, int]) -> Lesson:
        sampler, marker, setting = pool[numbered[1]]
        return Lesson(marker(sampler.block(Stream.TRAIN, numbered[0])), *setting)

    pool = list(ahead(prepare, scenarios(spec, spec.ranges, _SCENARIOS, generator)))
    order = (int(index) for _ in itertools.count() for index in generator.permutation(len(pool)))
    return ahead(draw, itertools.islice(enumerate(order), skip, None), threads=1)
