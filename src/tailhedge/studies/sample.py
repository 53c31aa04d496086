"""Marked paths that are kept in memory, on which strategies are tuned or validated."""

import dataclasses
from typing import Self

import jax
import numpy as np

from tailhedge.compute.streams import Stream
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy, Rule
from tailhedge.hedging.policies.base import Start
from tailhedge.hedging.ranges import coordinates
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.scoring import losses_on
from tailhedge.hedging.tuning import Tuner, tune_allocation, tune_rule
from tailhedge.studies.spec import Spec

_SCALING_PATHS = 2048


def sampler_of(spec: Spec) -> Sampler:
    return Sampler(spec.market, spec.schedule, spec.seed, spec.series)


@dataclasses.dataclass(frozen=True)
class Sample:
    spec: Spec
    marker: Marker
    frictions: Frictions
    blocks: list[Marks]
    paths: int

    @classmethod
    def draw(cls, spec: Spec, marker: Marker, stream: Stream, paths: int) -> Self:
        sampler = sampler_of(spec)
        blocks = [marker(sampler.block(stream, index)) for index in sampler.blocks_for(paths)]
        return cls(spec, marker, spec.frictions, blocks, paths)

    def losses(self, policy: Policy) -> np.ndarray:
        return losses_on(policy, self.frictions, self.blocks)[: self.paths]

    def risk(self, policy: Policy) -> float:
        return self.spec.risk(self.losses(policy))

    def allocated(self) -> Self:
        """These training paths, marked with the instruments that hedge them best."""
        if (first := self.marker.allocation) is None:
            return self
        best = tune_allocation(self.risk, self._plain(), self._few(), self.spec)
        if best is first:
            return self
        return self.draw(self.spec, self.marker.allocated(best), Stream.TRAIN, self.paths)

    def start(self, rounds: int, tune: Tuner = tune_rule) -> Start:
        """Tune the rule here, and gather what a policy is built from."""
        plain, few = self._plain(), self._few()
        rule = tune(self.risk, plain, few, rounds, self.spec)
        generator = Stream.WEIGHTS.generator(self.spec.seed)
        scenario = coordinates(self.spec, self.spec.ranges)
        return Start(self.spec, few, rule, self.losses(rule), generator, scenario)

    def _plain(self) -> Rule:
        plain = Rule.plain(self.spec, self.marker.allocation)
        self.losses(plain)  # This names the cause if the marks are not finite.
        return plain

    def _few(self) -> Marks:
        size = min(_SCALING_PATHS, self.paths)
        return jax.device_get(self.blocks[0]).map_paths(lambda x: x[..., :size])
