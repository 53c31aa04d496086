"""Exact scores of strategies on many paths."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Self

import jax
import numpy as np

from tailhedge.compute.devices import ahead
from tailhedge.compute.jit import lean
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError, TrainingError
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Policy
from tailhedge.hedging.policies.baselines import AnyBaseline
from tailhedge.hedging.rollout import Outcome, rollout
from tailhedge.hedging.sampler import Sampler
from tailhedge.markets.paths import Paths
from tailhedge.risk import RiskMeasure, tail_mean, value_at_risk, worst_losses
from tailhedge.spec.part import suggest


@dataclasses.dataclass(frozen=True)
class Totals:
    """A strategy's P&L on each path, with its mean costs and trades."""

    pnl: np.ndarray
    costs: float
    trades: float


@dataclasses.dataclass(frozen=True)
class Score:
    """`mean` and `std` are of P&L; the tail figures and `risk` are of the loss."""

    mean: float
    std: float
    var95: float
    cvar95: float
    cvar99: float
    cvar999: float
    worst: float
    risk: float
    costs: float
    trades: float

    @classmethod
    def of(cls, result: Totals, risk: RiskMeasure) -> Self:
        losses = 0 - result.pnl.astype(np.float64)
        worst = worst_losses(losses, 0.05)
        return cls(
            mean=float(0 - losses.mean()),
            std=float(losses.std()),
            var95=value_at_risk(losses, 0.95),
            cvar95=float(tail_mean(worst, 0.05 * len(losses))),
            cvar99=float(tail_mean(worst, 0.01 * len(losses))),
            cvar999=float(tail_mean(worst, 0.001 * len(losses))),
            worst=float(worst[0]),
            risk=risk(losses),
            costs=result.costs,
            trades=result.trades,
        )


def check_strategy(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"unknown strategy '{name}'; {suggest(name, known)}")


def unchecked_outcome(policy: Policy, frictions: Frictions, marks: Marks) -> Outcome:
    policy = AnyBaseline.standing_for(policy, marks.prices.shape[1])
    return Outcome(*np.asarray(_outcome(policy, frictions, marks)))


@lean
def _outcome(policy: Policy, frictions: Frictions, marks: Marks) -> jax.Array:
    return jax.numpy.stack(rollout(policy, frictions, marks)[0])


def checked_outcome(policy: Policy, frictions: Frictions, marks: Marks) -> Outcome:
    result = unchecked_outcome(policy, frictions, marks)
    if not np.isfinite(result.pnl).all():
        raise TrainingError(f"the loss is NaN or infinite: {why_not_finite(policy, marks)}")
    return result


def losses_on(policy: Policy, frictions: Frictions, blocks: Iterable[Marks]) -> np.ndarray:
    return -np.concatenate([checked_outcome(policy, frictions, marks).pnl for marks in blocks])


def simulate_strategies(
    strategies: Mapping[str, Policy],
    frictions: Frictions,
    marker: Callable[[Paths], Marks],
    sampler: Sampler,
    stream: Stream,
    paths: int,
    progress: Callable[[float], None] = lambda done: None,
) -> dict[str, Totals]:
    """Hedge with every strategy on the same paths, keeping one number per strategy and path."""

    def hedge(index: int) -> list[Outcome]:
        marks = marker(sampler.block(stream, index))
        return [checked_outcome(policy, frictions, marks) for policy in strategies.values()]

    paths = int(min(paths, sampler.market.available(stream)))
    pnl = np.empty((len(strategies), paths), jax.dtypes.canonicalize_dtype(float))
    sums = np.zeros((len(strategies), 2))
    for index, results in enumerate(ahead(hedge, sampler.blocks_for(paths))):
        first = index * sampler.size
        count = min(sampler.size, paths - first)
        for row, result in enumerate(results):
            pnl[row, first : first + count] = result.pnl[:count]
            sums[row] += [x[:count].sum(dtype=np.float64) for x in (result.costs, result.trades)]
        progress((first + count) / paths)
    means = (sums / paths).tolist()
    return {name: Totals(pnl[row], *means[row]) for row, name in enumerate(strategies)}


def why_not_finite(policy: Policy, marks: Marks) -> str:
    """Name the first stage, from prices to positions, that holds a bad number."""
    spot = np.asarray(marks.spot)
    if not np.isfinite(spot).all() or (spot == 0).any():
        return "the market's prices overflow or reach zero; lower its volatility or the horizon"
    for path, values in jax.tree.leaves_with_path(marks):
        if not np.isfinite(values).all():
            name = jax.tree_util.keystr(path, simple=True, separator=".")
            return f"the book's payoff or marks ({name}) are not finite on some paths"
    return f"the policy {type(policy).__name__} gave a position that is not finite, or is too large"
