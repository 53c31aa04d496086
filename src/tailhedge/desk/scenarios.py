"""Episodes around a desk's market, from random dates, quotes and positions."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from tailhedge.compute.jit import compiled
from tailhedge.desk import marking
from tailhedge.desk.quoted import QuotedBook
from tailhedge.desk.spec import Settings
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.hedging.frictions import Envelope, Frictions
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.marks import Marks
from tailhedge.markets.garch import LARGEST_MOVE
from tailhedge.markets.paths import Paths

_FLAT_STARTS = 0.1
_POSITION_SPREAD = 0.15
"""Of a starting position, as a share of delta."""


class Scenario(NamedTuple):
    clock: int
    spot: float
    volatility: float
    hedged: float
    """The starting position as a share of delta."""


class Episodes(NamedTuple):
    """The marked paths of one scenario. Risk is measured within each, never across them."""

    marks: Marks
    frictions: Frictions


def envelope_of(settings: Settings, terms: Terms, state: State) -> Envelope:
    spot, volatility = state["spot"], state["volatility"]
    sessions = marking.expiry_clocks(terms, state).max() - terms.clock(state["time"])
    spread = volatility * math.sqrt(sessions / terms.sessions_per_year)
    far = settings.spot_range or min(max(math.exp(2.5 * spread), 1.1), 2)
    wild = settings.volatility_range
    return Envelope((spot / far, spot * far), (volatility / wild, volatility * wild))


@dataclasses.dataclass(frozen=True)
class Scenarios:
    terms: Terms
    state: State
    envelope: Envelope
    horizon: int

    def draw(self, generator: np.random.Generator, count: int) -> Iterator[Scenario]:
        """A Latin hypercube that covers the envelope, and is densest where the desk will be."""
        date, spot, volatility, flat, likely = (
            (generator.permutation(count) + generator.random(count)) / count for _ in range(5)
        )
        first = math.floor(self.terms.clock(self.state["time"]))
        # Each expiry's life gets an equal share, or one long leg would crowd out the others.
        lives = np.unique(marking.expiry_clocks(self.terms, self.state)) - first
        ends = np.r_[0, lives]
        date = np.interp(date, np.minimum(ends[:, None] / lives, 1).mean(axis=1), ends)
        # Half of the spots keep to what the time until their date is likely to bring.
        reach = np.sqrt((date + self.horizon) / (lives[-1] + self.horizon)) ** (likely < 0.5)
        spot = 0.5 + reach * np.sign(spot - 0.5) * (1 - np.sqrt(1 - abs(2 * spot - 1))) / 2
        quotes = (
            low * (high / low) ** share
            for (low, high), share in zip(self.envelope, (spot, volatility), strict=True)
        )
        hedged = (flat > _FLAT_STARTS) * generator.normal(1, _POSITION_SPREAD, count)
        columns = first + date.astype(int), *quotes, hedged
        return map(Scenario, *(column.tolist() for column in columns), strict=True)

    def episodes(self, scenario: Scenario, paths: Paths) -> Episodes:
        """`paths` has spot and volatility, at any level: each is moved to the scenario's."""
        terms, state, steps = self.terms, self.state, np.arange(self.horizon + 1)
        expiries = marking.expiry_clocks(terms, state)
        last, start = expiries.max(), scenario.clock
        dates = marking.dates(terms, state, steps, start + steps, last, start + self.horizon)
        # A leg that has expired by the first date is neither paid nor alive on it.
        book = QuotedBook.of(state["legs"], np.where(expiries > start, expiries - start, -1))
        # The future is taken to be rolled for as long as the book lasts.
        future = float(max(terms.calendar.close(state["expiry"] or ""), last) - start)
        marker = marking.marker(terms, state, book, dates, 1.0, 1.0, future)
        marks, delta = _marked(marker, paths, scenario.spot, scenario.volatility)
        frictions = terms.frictions()
        wanted = scenario.hedged * np.asarray(delta, float)
        held = frictions.limits.stages(wanted, wanted, frictions.lot)[1]
        return Episodes(marks, terms.frictions(inherited=held))


@compiled
def _marked(marker: Marker, paths: Paths, spot: float, volatility: float) -> tuple[Marks, Any]:
    """The marks, and delta on the first date."""
    scale = volatility / paths["volatility"][:, :1]
    # Scaling the return in excess of carry keeps a fair price fair.
    carry = jnp.exp((marker.market.rate - marker.market.dividend) * marker.dt)
    excess = paths["spot"][:, 1:] / paths["spot"][:, :-1] / carry - 1
    growth = carry * (1 + jnp.maximum(scale * excess, -LARGEST_MOVE))
    prices = spot * jnp.cumprod(jnp.pad(growth, ((0, 0), (1, 0)), constant_values=1), axis=1)
    marks = marker.along({"spot": prices, "volatility": scale * paths["volatility"]})
    # As at the engine's horizon, the hedge ends with the book, whatever the cap on trades.
    lasted = jnp.roll(marks.share_left, 1) > 0
    marks = dataclasses.replace(marks, gains=marks.gains * lasted[:, None, None])
    return marks, marks.delta[0, :, :1]
