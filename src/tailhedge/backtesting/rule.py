"""The rule for a history: tuned on a bootstrap, and shrunk toward delta for want of evidence."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from tailhedge.backtesting.episodes import driftless
from tailhedge.backtesting.evidence import consistency
from tailhedge.compute.devices import ahead
from tailhedge.compute.streams import Stream
from tailhedge.hedging.allocation import Shares
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Rule
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.tuning import Risk, tune_rule
from tailhedge.markets.timeline import Timeline
from tailhedge.studies.sample import Sample
from tailhedge.studies.spec import Spec

TUNINGS = 4
"""The risk is so flat near the best rule that one sample leaves it to the seed. The median of
this many, each on its own sample, is taken."""
CONVINCING = 2.5
"""The `consistency` of its gain over delta at which the tuned rule is kept in full."""
LINKED, LINKED_BARS = 0.3, 1000
"""Implied volatility so correlated with returns, over so many bars, is evidence enough. Every bar
measures that link, where only a few crises measure a tail."""


class Shrinkage(NamedTuple):
    """How much of the way from delta, or delta-vega, to the tuned rule was kept, and why."""

    share: float
    consistency: float
    correlation: float | None
    """Of changes in implied volatility with returns."""


@dataclasses.dataclass
class CautiousTuner:
    """In place of `tune_rule`. Once called, it says how far it shrank the rule."""

    run: Spec
    past: Timeline
    shrinkage: Shrinkage = dataclasses.field(init=False)

    def __call__(self, risk: Risk, plain: Rule, sample: Marks, rounds: int, _: Problem) -> Rule:
        run = self.run
        if plain.vega is not None:
            # Delta-vega needs no evidence either, so the rule may shrink toward it.
            plain = min(plain, plain.replace(vega=1.0), key=risk)
        marker = Marker.of(run).allocated(plain.allocation)
        paths = run.training.sample_sizes(run.risk)[0]

        def again(seed: int) -> Rule:
            other = Sample.draw(run.replace(seed=seed), marker, Stream.TRAIN, paths)
            return tune_rule(other.risk, plain, sample, rounds, run)

        seeds = Stream.SHUFFLE.generator(run.seed).integers(2**62, size=TUNINGS - 1).tolist()
        rules = [tune_rule(risk, plain, sample, rounds, run), *ahead(again, seeds)]
        if plain.allocation is not None:
            rules = [_tradable(rule, sample) for rule in rules]
        # Tunings that choose different instruments could have a median that holds none of them.
        rule = _blend(rules, np.median if plain.allocation is None else np.mean)
        self.shrinkage = _shrinkage(rule, plain, run, marker, self.past)
        if (share := self.shrinkage.share) == 1:
            return rule
        return _blend(
            [plain, _tradable(rule, sample)], partial(np.average, weights=(1 - share, share))
        )


def _tradable(rule: Rule, sample: Marks) -> Rule:
    """A band that is never left has no width to take a share of."""
    return rule.replace(band=np.minimum(rule.band, position_unit(sample)))


def _blend(rules: Sequence[Rule], average: Callable[..., np.ndarray]) -> Rule:
    """The rule whose every key is an average of theirs."""
    bare = (rule.replace(allocation=None) for rule in rules)
    blend = jax.tree.map(lambda *values: float(average(values, axis=0)), *bare)
    if (first := rules[0].allocation) is None:
        return blend
    shares = jax.tree.map(lambda *values: average(values, axis=0), *map(_held_shares, rules))
    allocation = first.changed(**shares._asdict())
    return blend.replace(allocation=allocation, vega=None if blend.vega is None else 1.0)


def _held_shares(rule: Rule) -> Shares:
    """The shares of a rule's allocation, with the part of them that `vega` holds folded in."""
    assert rule.allocation is not None
    shares, held = rule.allocation.shares, rule.vega or 0.0
    return shares._replace(
        static=held * shares.static, vega=held * shares.vega, gamma=held * shares.gamma
    )


def _shrinkage(rule: Rule, plain: Rule, run: Spec, marker: Marker, past: Timeline) -> Shrinkage:
    real = driftless(run, marker, past)
    steady = consistency(real.losses(rule), real.losses(plain), run.risk, run.schedule.steps)
    share, link = steady / CONVINCING, None
    moves, changes = past.moves(run.schedule.dt), np.diff(np.log(past.volatility))
    if past.basis == "implied" and moves.std() * changes.std() > 0:
        link = float(np.corrcoef(moves, changes)[0, 1])
        # The link is a reason to shift delta, and says nothing of how to trade options.
        if abs(link) > LINKED and plain.vega is None:
            share = max(share, len(past) / LINKED_BARS)
    return Shrinkage(float(np.clip(share, 0, 1)), steady, link)
