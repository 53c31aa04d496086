"""The frozen strategies, where the market or the costs are not those they were fitted to."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

lazy import pandas as pd

from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError, SpecError, TailhedgeError
from tailhedge.hedging.other_markets import OtherMarket
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.scoring import Score, Totals, simulate_strategies
from tailhedge.markets import Market
from tailhedge.markets.overlays import (
    Clustering,
    FatTails,
    Jumps,
    Overlay,
    RegimeChange,
    StochasticVolatility,
)
from tailhedge.spec.files import read_table, with_absolute_paths
from tailhedge.spec.part import under
from tailhedge.studies.fit import Fit
from tailhedge.studies.intervals import Comparison, compare_risk
from tailhedge.studies.spec import Spec

if TYPE_CHECKING:
    from tailhedge.studies.run import Run

type Against = Market | Problem | str | os.PathLike[str]

TIMES = "\N{MULTIPLICATION SIGN}"


class Scenario(NamedTuple):
    name: str
    change: Callable[[Spec], Spec]
    """Gives the world to hedge in, or raises `SpecError` to say why there is none."""
    overlay: Overlay | None = None
    """What is then laid over its paths."""
    trained_on: Callable[[Spec], bool] = lambda spec: False
    """Whether `robust` was trained on markets of this kind."""
    requoted: bool = False
    """Whether options that are hedges trade at this market's prices, and not the run's."""


def volatility_times(factor: float) -> Scenario:
    def change(spec: Spec) -> Spec:
        return spec.replace(market=spec.market.stressed(volatility=factor))

    def within(spec: Spec) -> bool:
        low, high = spec.robust.volatility or (1, 1)
        return low <= factor <= high

    return Scenario(f"volatility {TIMES} {factor:g}", change, trained_on=within)


def spreads_following_volatility(factor: float) -> Scenario:
    market, costs = volatility_times(factor).change, costs_times(factor).change
    return Scenario(f"volatility and spreads {TIMES} {factor:g}", lambda spec: costs(market(spec)))


def in_market(market: Market, name: str = "") -> Scenario:
    """Another market altogether."""

    def listed(spec: Spec) -> bool:
        return market.to_table() in (x.to_table() for x in (spec.market, *spec.robust.markets))

    def change(spec: Spec) -> Spec:
        # The book stays marked in the run's market, so this one need not be able to mark it.
        return spec.replace(market=market, book=())

    return Scenario(
        name or market.tag or type(market).__name__, change, None, listed, requoted=True
    )


def costs_times(factor: float) -> Scenario:
    def change(spec: Spec) -> Spec:
        if all(costs.free for costs in spec.hedge_costs):
            raise SpecError("", "there are no costs to scale")
        hedges = [h.replace(costs=h.costs and h.costs.scaled(factor)) for h in spec.hedges]
        return spec.replace(costs=spec.costs.scaled(factor), hedges=hedges)

    return Scenario(f"costs {TIMES} {factor:g}", change)


def overlaid_with(name: str, overlay: Overlay, key: str = "") -> Scenario:
    """`key` is that of `[robust]` which trains on such paths, if any does."""

    def change(spec: Spec) -> Spec:
        if not spec.market.positive:
            raise SpecError("", "this market's prices can reach zero, so they have no returns")
        return spec

    return Scenario(name, change, overlay, lambda spec: bool(key and getattr(spec.robust, key)))


SCENARIOS = [
    Scenario("as trained", lambda spec: spec, trained_on=lambda spec: True),
    volatility_times(0.75),
    volatility_times(1.25),
    volatility_times(1.5),
    overlaid_with("jumps", Jumps(), "jumps"),
    overlaid_with("clustering", Clustering(), "clustering"),
    overlaid_with("Student's t", FatTails()),
    overlaid_with("stochastic volatility", StochasticVolatility()),
    overlaid_with("regime change", RegimeChange()),
    spreads_following_volatility(1.5),
    costs_times(2.0),
    costs_times(5.0),
]


@dataclasses.dataclass(frozen=True)
class Stress:
    """Each field but `paths` is by scenario."""

    paths: int
    """The most that any scenario has."""
    scores: dict[str, dict[str, Score]] = dataclasses.field(default_factory=dict)
    comparisons: dict[str, Comparison] = dataclasses.field(default_factory=dict)
    """Of `learned` with each baseline."""
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)
    """Why a scenario has no result."""
    robust: dict[str, Comparison] = dataclasses.field(default_factory=dict)
    """Of `robust` with each baseline, if the run has it."""
    trained_on: dict[str, bool] = dataclasses.field(default_factory=dict)
    """Whether `robust` was trained on such a market, if the run has it."""
    counts: dict[str, int] = dataclasses.field(default_factory=dict)
    """The paths that were scored. Stored paths may be fewer than were asked for."""

    def table(self) -> pd.DataFrame:
        """The risk of each strategy, with a column for each market."""
        return pd.DataFrame({k: {n: s.risk for n, s in x.items()} for k, x in self.scores.items()})

    def summary(self) -> dict[str, Any]:
        """What `tailhedge stress --json` prints."""
        rows = [
            {
                "market": case,
                "paths": self.counts[case],
                "trained_on": self.trained_on.get(case),
                "strategies": {name: dataclasses.asdict(score) for name, score in scores.items()},
            }
            for case, scores in self.scores.items()
        ]
        return {"paths": self.paths, "rows": rows, "left_out": self.left_out}


def stress(
    fit: Fit | Run,
    scenarios: Sequence[Scenario] = SCENARIOS,
    paths: int | None = None,
    *,
    against: Against | Sequence[Against] = (),
) -> Stress:
    """Hedge on study paths, with the same draws in every scenario.

    No strategy is told of the change: the fit's own marker sets the premium and the deltas.
    `against` takes the place of the scenarios: markets, or specs or their files, of which only
    the market counts. One that the run cannot be scored in is an error, and is not left out.
    """
    fit = fit if isinstance(fit, Fit) else fit.fit
    if paths is not None and paths < 1:
        raise InputError(f"paths should be at least 1, got {paths}")
    markets = _named(against if isinstance(against, list | tuple) else [against])
    if markets:
        scenarios = [SCENARIOS[0], *(in_market(x, name) for name, x in markets.items())]
    spec = fit.spec
    found = Stress(int(paths or study_paths(spec)))
    for scenario in scenarios:
        name = scenario.name
        try:
            results = hedged_in(scenario, fit, fit.strategies, found.paths)
        except TailhedgeError as error:
            if name in markets:
                raise InputError(f"the run cannot be scored in {name}: {error}") from None
            found.left_out[name] = str(error)
            continue
        found.scores[name] = {key: Score.of(result, spec.risk) for key, result in results.items()}
        found.counts[name] = len(results["rule"].pnl)
        found.comparisons[name] = compare_risk(results, spec.risk)
        if fit.robust is not None:
            found.robust[name] = compare_risk(results, spec.risk, "robust")
            found.trained_on[name] = scenario.trained_on(spec.replace(robust=fit.robust.markets))
    return dataclasses.replace(found, paths=max(found.counts.values(), default=0))


def study_paths(spec: Spec) -> int:
    """Enough paths to put 800 in the tail."""
    return min(spec.test_paths, round(800 / min(spec.risk.thinnest_share, 0.05)), 2**16)


def hedged_in(
    scenario: Scenario, fit: Fit, strategies: Mapping[str, Policy], paths: int
) -> dict[str, Totals]:
    own = fit.spec.replace(ranges=None)  # A scenario may well leave them.
    world, marker = scenario.change(own), fit.marker
    sampler = dataclasses.replace(fit.sampler, overlay=scenario.overlay)
    if world.market is not own.market:
        with under("market"):
            other = OtherMarket.of(own, world.market)
        sampler = dataclasses.replace(sampler, market=other.market, series=other.series)
        marker = other.marker(fit.marker, scenario.requoted)
    return simulate_strategies(strategies, world.frictions, marker, sampler, Stream.STUDY, paths)


def _named(against: Sequence[object]) -> dict[str, Market]:
    named: dict[str, Market] = {}
    for each in against:
        if isinstance(each, str | os.PathLike):
            name, market = str(each), read_market(Path(each))
        elif isinstance(each, Market | Problem):
            market = each if isinstance(each, Market) else each.market
            name = getattr(each, "name", "") or market.tag or type(market).__name__
        else:
            raise InputError(
                "against takes a market, a spec, the path of a spec file or a list of them, "
                f"got a {type(each).__name__}"
            )
        taken = name in named or name == SCENARIOS[0].name
        named[f"{name} ({len(named) + 1})" if taken else name] = market
    return named


def read_market(path: Path) -> Market:
    """The `[market]` table of a spec file, which needs no other."""
    table = read_table(path).get("market")
    if not isinstance(table, dict):
        raise InputError(f"{path} has no [market] table")
    try:
        with under("market"):
            return with_absolute_paths(Market.from_table(table), path.parent)
    except SpecError as error:
        raise InputError(f"{path}: {error}") from None
