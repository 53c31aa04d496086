"""The frozen strategies, where the market or the costs are not those they were fitted to."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tailhedge.compute.streams import Stream
from tailhedge.errors import SpecError, TailhedgeError
from tailhedge.hedging.scoring import Score
from tailhedge.markets.overlays import Overlay, clustering, jumps
from tailhedge.studies.fit import Fit
from tailhedge.studies.intervals import Comparison, compare_risk
from tailhedge.studies.spec import Spec


class Scenario(NamedTuple):
    name: str
    change: Callable[[Spec], Spec]
    """Gives the world to hedge in, or raises `SpecError` to say why there is none."""
    overlay: Overlay | None = None
    """What is then laid over its paths."""


def volatility_times(factor: float) -> Scenario:
    def change(spec: Spec) -> Spec:
        return spec.replace(market=spec.market.stressed(volatility=factor))

    return Scenario(f"volatility \N{MULTIPLICATION SIGN} {factor:g}", change)


def costs_times(factor: float) -> Scenario:
    def change(spec: Spec) -> Spec:
        if all(costs.free for costs in spec.hedge_costs):
            raise SpecError("", "there are no costs to scale")
        hedges = [h.replace(costs=h.costs and h.costs.scaled(factor)) for h in spec.hedges]
        return spec.replace(costs=spec.costs.scaled(factor), hedges=hedges)

    return Scenario(f"costs \N{MULTIPLICATION SIGN} {factor:g}", change)


def overlaid_with(name: str, overlay: Overlay) -> Scenario:
    def change(spec: Spec) -> Spec:
        if not spec.market.positive:
            raise SpecError("", "this market's prices can reach zero, so they have no returns")
        return spec

    return Scenario(name, change, overlay)


SCENARIOS = [
    Scenario("as trained", lambda spec: spec),
    volatility_times(0.75),
    volatility_times(1.25),
    volatility_times(1.5),
    overlaid_with("jumps", jumps),
    overlaid_with("clustering", clustering),
    costs_times(2.0),
    costs_times(5.0),
]


@dataclasses.dataclass(frozen=True)
class Stress:
    """Each field but `paths` is by scenario."""

    paths: int
    scores: dict[str, dict[str, Score]]
    comparisons: dict[str, Comparison]
    left_out: dict[str, str]
    """Why a scenario has no result."""


def stress(fit: Fit, scenarios: Sequence[Scenario] = SCENARIOS, paths: int | None = None) -> Stress:
    """Hedge on study paths, with the same draws in every scenario.

    No strategy is told of the change: the fit's own marker sets the premium and the deltas.
    """
    spec = fit.spec.replace(ranges=None)  # a stress may well leave them
    paths = paths or min(spec.test_paths, round(800 / min(spec.risk.thinnest_share, 0.05)), 2**16)
    paths = int(min(paths, spec.market.available(Stream.STUDY)))
    found = Stress(paths, {}, {}, {})
    for name, change, overlay in scenarios:
        try:
            changed = dataclasses.replace(fit, spec=change(spec))
            results = changed.simulate(Stream.STUDY, paths, overlay=overlay)
        except TailhedgeError as error:
            found.left_out[name] = str(error)
            continue
        found.scores[name] = {key: Score.of(result, spec.risk) for key, result in results.items()}
        found.comparisons[name] = compare_risk(results, spec.risk)
    return found
