"""The spec of a hedging run: a problem, and how to solve and score it."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import equinox as eqx

from tailhedge.compute.devices import THREADS
from tailhedge.compute.memory import require_memory
from tailhedge.errors import SpecError
from tailhedge.hedging.allocation import Allocation
from tailhedge.hedging.other_markets import OtherMarket
from tailhedge.hedging.policies import GRU, Policy, Shared
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.ranges import Ranges, check_ranges
from tailhedge.hedging.recipe import Training
from tailhedge.hedging.robustness import Robustness
from tailhedge.hedging.sampler import block_size
from tailhedge.markets import StoredPaths
from tailhedge.spec.fields import Count, Seed
from tailhedge.spec.files import read_spec, with_absolute_paths
from tailhedge.spec.keys import with_values
from tailhedge.spec.part import Part, under

DEFAULT_TEST_PATHS = 200_000


class Evaluation(Part):
    """How the finished strategies are scored."""

    paths: Count | None = None
    """Test paths. Default: 200,000, or the test share of stored paths if that is more."""


class Spec(Problem):
    """All that a spec file holds."""

    policy: Policy = eqx.field(default_factory=Shared)
    training: Training = eqx.field(default_factory=Training)
    evaluation: Evaluation = eqx.field(default_factory=Evaluation)
    seed: Seed = 0
    name: str = ""
    """A label for tables and reports."""
    ranges: Ranges | None = None
    """Train one policy for all values from low to high of some keys. The spec's own are scored."""
    robust: Robustness = eqx.field(default_factory=Robustness)

    def check(self) -> None:
        super().check()
        if self.ranges and self.training.paths:
            raise SpecError("ranges", "these need fresh paths, and training.paths stores them")
        if self.ranges and self.robust.enabled:
            raise SpecError(
                "robust.enabled", "the robust hedge is trained for one book; remove [ranges]"
            )
        if self.ranges:
            keys = {field.name: getattr(self, field.name) for field in dataclasses.fields(Problem)}
            check_ranges(Problem(**keys), self.ranges)

    @property
    def trains_robust(self) -> bool:
        if self.robust.enabled is not None:
            return self.robust.enabled
        usual = isinstance(self.policy, Shared) and not self.ranges and bool(self.book)
        return usual and self.training.effort != "quick" and self.training.iterations != 0

    def without_robust(self) -> Self:
        """The same spec, for a study of the stated market alone."""
        return self.replace(robust=Robustness(enabled=False))

    def at(self, values: Mapping[str, float]) -> Self:
        """This spec at another point of its ranges."""
        for key in values:
            if key not in (self.ranges or {}):
                ranged = ", ".join(self.ranges or ["none"])
                raise SpecError(key, f"the policy has no range for this key (it has: {ranged})")
        return with_values(self, values)

    @classmethod
    def of(cls, problem: Problem, **changes: Any) -> Self:
        """A problem or a spec, with any top-level keys replaced."""
        fields = {f.name: getattr(problem, f.name) for f in dataclasses.fields(problem)}
        return cls.from_table(fields | changes)

    @property
    def test_paths(self) -> int:
        stored = self.training.stored
        return self.evaluation.paths or max(DEFAULT_TEST_PATHS, stored[2] if stored else 0)

    def resolved(self) -> Self:
        """A copy with every default spelt out, once it is known to fit in memory."""
        return self.with_market_resolved()._resolved()

    def with_market_resolved(self) -> Self:
        """Where the market is stored paths, their parts also size the training and the test."""
        market = self.market
        # A saved run must find its files from any folder.
        if files := {key: x for key, x in vars(market).items() if isinstance(x, Path)}:
            market = market.replace(**with_absolute_paths(files, Path()))
        with under("market"):
            market = market.resolved(self.schedule)
        if not isinstance(market, StoredPaths):
            return self.replace(market=market)
        parts = market.parts
        stored = {"paths": sum(parts), "split": tuple(part / sum(parts) for part in parts)}
        for key, value in stored.items():
            if getattr(self.training, key) not in (None, value):
                raise SpecError(f"training.{key}", "the market's paths and market.split set this")
        if self.ranges:
            raise SpecError("ranges", "these need fresh paths, and this market's are stored")
        if (tested := self.evaluation.paths or parts[2]) > parts[2]:
            raise SpecError("evaluation.paths", f"the market has only {parts[2]:,} test paths")
        training = self.training.replace(**stored)
        return self.replace(market=market, training=training, evaluation=Evaluation(tested))

    def _resolved(self) -> Self:
        training = self.training.resolved(self.policy, self.risk, ranged=bool(self.ranges))
        spec = self.replace(
            policy=self.policy.resolved(self),
            training=training,
            evaluation=Evaluation(self.test_paths),
        )
        for index, market in enumerate(self.robust.markets * self.trains_robust):
            with under(f"robust.markets.{index}"):
                OtherMarket.of(self, market)
        require_memory(spec._memory())
        return spec

    def _memory(self) -> dict[str, float]:
        """Rough peak bytes, by the key that sets them."""
        dates, batch = self.schedule.steps + 1, self.training.batch or 0
        by_asset, by_hedge = (2, 7) if Allocation.of(self) is None else (9, 12)
        marked = 4 * dates * (8 + by_asset * self.market.assets + by_hedge * len(self.hedges))
        kept = sum(self.training.sample_sizes(self.risk))
        hidden = getattr(self.policy, "hidden", ())
        weights = sum(width**2 for width in hidden) * (1 if self.policy.decays else dates)
        taped = 4 * dates * (self.policy.memory if isinstance(self.policy, GRU) else 0)
        stored = 8 * dates * len(self.market.series) * (self.training.paths or 0)
        held = (
            (1 + self.trains_robust)
            * marked
            * (kept + 2 * (THREADS + 1) * block_size(self.schedule))
        )
        return {
            "evaluation.paths": 48 * self.test_paths,
            "training.batch": batch * (5 * marked + 16 * sum(hidden) + taped),
            "training.paths": stored + (held if stored else 0),
            "schedule.steps": 0 if stored else held,
            "policy.hidden": 200 * weights,
        }


def load_spec(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Spec:
    """Read a spec file. `overrides` sets dotted keys, as in `{"costs.proportional": 0.005}`."""
    try:
        return read_spec(Spec, path, overrides)
    except SpecError as error:
        if error.key != "history":
            raise
        problem = "a spec with this table is for `tailhedge backtest` or `tailhedge agent`"
        raise SpecError("history", problem) from None
