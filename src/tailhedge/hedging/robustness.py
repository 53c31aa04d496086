"""The markets that a robust hedge is trained on, besides the one that the spec states."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tailhedge.errors import SpecError
from tailhedge.markets import Heston, Market
from tailhedge.markets.overlays import Chained, Clustering, Jumps, Overlay, Scaled
from tailhedge.spec.part import Part

Factor = Annotated[float, Field(ge=0.1, le=10)]

_HARMFUL, _HARMLESS = 1.6, 1 / 0.85
"""By default volatility may be off by these factors, on a side that hurts and one that does not."""
_LEVELS = 4
"""A market is rescaled to this many volatilities, since each needs paths of its own."""
_LEVEL_DOUBT = 1.16
"""The most by which the volatility of a market with jumps or clustering is off as well."""


class Alternative(NamedTuple):
    """A market that may be the true one."""

    market: Market
    overlay: Overlay | None = None


class Robustness(Part):
    """The `[robust]` table: what may be wrong with the stated market."""

    enabled: bool | None = None
    """Train the `robust` strategy. Default: yes for a `shared` or `gru` policy with no ranges,
    unless the effort is `quick`. At a desk: yes, unless it has a history."""
    stated_weight: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of training that is in the market as stated. Default: 0.5, or 0.25 at a desk."""
    volatility: tuple[Factor, Factor] | None = None
    """The least and the most that true volatility may be, as factors of the stated one. Default:
    0.625 to 1.6, but only 0.85 or 1.18 on a side where the rule's risk falls."""
    jumps: Annotated[float, Field(ge=0, le=3)] = 1.0
    """A factor on the size of the jumps that are added. With 0 there are none."""
    clustering: Annotated[float, Field(ge=0, le=2)] = 1.0
    """A factor on the strength of the clustering that is added, and of its link to the spot."""
    markets: Annotated[tuple[Market, ...], Field(max_length=32)] = ()
    """Markets of your own to train on too, each a table like `[market]`."""

    def check(self) -> None:
        low, high = self.volatility or (0.5, 2)
        if low > high:
            raise SpecError("volatility", f"give [low, high], got [{low:g}, {high:g}]")
        if low == high == 1 and not (self.jumps or self.clustering or self.markets):
            raise SpecError("markets", "no other market is left; list some, or set enabled = false")

    def resolved(self, stated_weight: float, hurts: Callable[[float], bool]) -> Self:
        """This spells out the defaults. `hurts` says whether a volatility factor adds risk."""
        volatility = self.volatility or (
            1 / (_HARMFUL if hurts(0.8) else _HARMLESS),
            _HARMFUL if hurts(1.25) else _HARMLESS,
        )
        weight = stated_weight if self.stated_weight is None else self.stated_weight
        return self.replace(stated_weight=weight, volatility=volatility)

    def alternatives(
        self, base: Market, generator: np.random.Generator, quoted_at: float | None = None
    ) -> Iterator[Alternative | None]:
        """Endless markets, each made from `base` or listed. None stands for the stated one.

        The table is resolved. Where options are traded, `quoted_at` is their opening volatility,
        and their prices move in some of the markets. The kinds take turns, so that a few gradient
        steps see all of them.
        """
        assert self.volatility is not None and self.stated_weight is not None
        if not base.positive:
            shown = 1.0
        elif quoted_at is not None:
            shown = 0.8  # Options that are too cheap for their market teach a hedge to hoard them.
        else:
            shown = 0.5 * (len(base.series) > 1)
        draws = _Draws(base, generator, self.volatility, shown)
        kinds: list[Callable[[], Alternative | None]] = []
        if self.volatility != (1, 1):
            kinds += [draws.level] * 2
        if base.positive and self.jumps:
            kinds.insert(1, lambda: draws.jumps(self.jumps))
        if base.positive and self.clustering:
            kinds.append(lambda: draws.clustering(self.clustering))
        moving = _with_moving_quotes(base, quoted_at, self.clustering)
        kinds += [lambda x=market: Alternative(x) for market in (*moving, *self.markets)]
        turns, weight = itertools.cycle(kinds or [lambda: None]), self.stated_weight
        for index in itertools.count():
            stated = math.ceil((index + 1) * weight) > math.ceil(index * weight)
            yield None if stated else next(turns)()


class _Draws:
    """Random markets of each kind."""

    def __init__(
        self, base: Market, generator: np.random.Generator, span: tuple[float, float], shown: float
    ) -> None:
        """`shown` is the share of changes in volatility that the state or the quotes show."""
        self.base, self.generator, self.span, self.shown = base, generator, span, shown
        factors = np.geomspace(*span, 2 * _LEVELS + 1)[1::2].tolist() if shown else []
        self.rescaled = [x for factor in factors if (x := rescaled(base, factor)) is not None]

    def level(self) -> Alternative | None:
        if self.rescaled and self.generator.random() < self.shown:
            return Alternative(self.rescaled[self.generator.integers(len(self.rescaled))])
        factor = self._log_uniform(*self.span)
        return Alternative(self.base, Scaled(factor)) if self.base.positive else None

    def jumps(self, factor: float) -> Alternative:
        size = factor * self.generator.uniform(0.1, 0.35)
        mean = size * self.generator.uniform(-1, 0.5)
        return self._near_level(Jumps(self._log_uniform(2, 12), mean, 0.6 * size))

    def clustering(self, factor: float) -> Alternative:
        strength = factor * self.generator.uniform(0.05, 0.35)
        link, persistence = self.generator.uniform((-1, 0.8), (0.1, 0.98)).tolist()
        return self._near_level(
            Clustering(strength * (1 - link), strength * (1 + link), persistence)
        )

    def _near_level(self, overlay: Overlay) -> Alternative:
        factor = float(np.clip(self._log_uniform(1 / _LEVEL_DOUBT, _LEVEL_DOUBT), *self.span))
        return Alternative(self.base, Chained((Scaled(factor), overlay)))

    def _log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.generator.uniform(math.log(low), math.log(high)))


def _with_moving_quotes(base: Market, volatility: float | None, strength: float) -> list[Market]:
    """An overlay has no option prices, so Heston's model stands in for clustering that has."""
    if volatility is None or not strength or base.assets > 1 or not base.positive:
        return []
    variance, size = volatility**2, min(3 * strength * volatility, 4.0)
    law = {"variance": variance, "long_run_variance": variance, "mean_reversion": 3.0}
    return [Heston(**law, vol_of_vol=size, correlation=-0.5)]


def rescaled(market: Market, factor: float) -> Market | None:
    """The market with its volatility times a factor, if it can say what that is."""
    try:
        return market.stressed(volatility=factor)
    except SpecError:
        return None


def with_volatility(market: Market, factor: float) -> Alternative | None:
    """The market rescaled, or else its paths. It is None if neither can be."""
    if (other := rescaled(market, factor)) is not None:
        return Alternative(other)
    return Alternative(market, Scaled(factor)) if market.positive else None
