"""How the book's exposures are shared out among the hedge instruments, as hedge ratios."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jax import Array

from tailhedge.compute.arrays import matmul, namespace
from tailhedge.hedging.correlations import correlations_of
from tailhedge.hedging.exposures import Exposures, Ratios
from tailhedge.hedging.problem import Problem
from tailhedge.limits import Limits


class Shares(NamedTuple):
    """Which instruments hedge what. The arrays have a number for each instrument.

    The weights on one asset add up to at most 1. What they leave of that asset's exposure is
    hedged in the other assets, as far as those move with it.
    """

    delta_weights: np.ndarray
    overflow_weights: np.ndarray
    """These are for the delta that lots and limits keep the first from holding."""
    convex_weights: np.ndarray
    """These are for vega and gamma."""
    static: np.ndarray
    """Contracts that are bought once and held. The other hedges are of what these leave."""
    vega: float = 1.0
    """The share of the vega hedge that is held."""
    gamma: float = 0.0
    """The share of the gamma hedge that is held besides."""
    proxy: float = 1.0
    """The share of the hedge in other assets that is held."""
    resumed: float = 0.0
    """The share of its delta hedge that an option with both jobs takes back as its vega fades."""

    @classmethod
    def cheapest(cls, problem: Problem) -> Self:
        """On each asset, delta goes to the cheapest linear instrument and vega to the cheapest
        other. With no linear one, the other takes the delta too."""
        return cls.by_priority(problem, problem.hedge_order)._replace(resumed=1.0)

    @classmethod
    def by_priority(cls, problem: Problem, order: np.ndarray) -> Self:
        hedges, (delta, overflow, convex, static) = problem.hedges, np.zeros((4, len(order)))
        for asset in {hedge.asset for hedge in hedges}:
            own = [index for index in order if hedges[index].asset == asset]
            delta[min(own, key=lambda index: not hedges[index].linear)] = 1
            convex[[index for index in own if not hedges[index].linear][:1]] = 1
        return cls(delta, overflow, convex, static)

    def to_table(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in self._asdict().items()}

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {k: np.array(x) if np.ndim(x) else x for k, x in table.items()}
        return cls(**values)


def may_carry_delta(problem: Problem) -> np.ndarray:
    """An option carries delta only on an asset that has no linear instrument."""
    with_linear = {hedge.asset for hedge in problem.hedges if hedge.linear}
    return np.array([hedge.linear or hedge.asset not in with_linear for hedge in problem.hedges])


class Layout(NamedTuple):
    """What the instruments are. Columns have a row for each of them."""

    on_asset: np.ndarray
    """(assets, instruments): 1 where the instrument is on that asset."""
    multiplier: np.ndarray
    faint: np.ndarray
    """The share of a greek's scale below which an instrument hedges next to nothing."""
    correlations: np.ndarray
    size_limits: Limits
    lot: np.ndarray | None
    restricted: np.ndarray | None
    """The linear instruments with a lot or a limit, if there are any and others too."""
    options_carry_delta: bool
    """Whether some asset has nothing else to do so."""


class Carriers(NamedTuple):
    """The instruments that take one kind of exposure."""

    weights: np.ndarray
    """A column, which adds up to 1 on each asset that has any."""
    transfer: np.ndarray | None
    """(assets, assets): the exposure that is hedged in each asset, for a unit in each."""

    @classmethod
    def of(cls, weights: np.ndarray, on_asset: np.ndarray, links: np.ndarray, proxy: float) -> Self:
        total = on_asset @ weights
        within = (weights / np.maximum(total @ on_asset, 1e-12))[:, None]
        if len(total) == 1:
            return cls(within, None)
        # This is the hedge of least variance, with a penalty of 1 / weight - 1 on each asset.
        own = np.diag(np.minimum(total, 1))
        # Two assets that move as one have no single answer, and share it equally.
        least = np.linalg.lstsq(own @ links + np.eye(len(own)) - own, own @ links, rcond=1e-7)[0]
        return cls(within, own + proxy * (least - own))


class Allocation(eqx.Module):
    """`Shares`, ready to turn exposures into positions, in NumPy or JAX."""

    shares: Shares
    layout: Layout
    linear: Carriers
    convex: Carriers
    overflow: Carriers | None
    stand_ins: Carriers | None
    """Those that hedge the delta of an option which has left its own delta hedge for vega."""

    @classmethod
    def of(cls, problem: Problem, shares: Shares | None = None) -> Self | None:
        """This is None where there is no choice: each asset has one linear instrument, and all
        cost the same and have no lots or limits."""
        hedges, assets, limits = problem.hedges, problem.market.assets, problem.limits
        one_each = sorted(hedge.asset for hedge in hedges) == list(range(assets))
        alike = all(costs == problem.hedge_costs[0] for costs in problem.hedge_costs)
        linear = np.array([hedge.linear for hedge in hedges])
        capped = limits.max_position is not None or limits.max_trade is not None
        restricted = linear & [capped or hedge.lot is not None for hedge in hedges]
        overflows = restricted.any() and linear.sum() > 1
        if one_each and alike and linear.all() and not overflows:
            return None
        layout = Layout(
            on_asset=np.eye(assets)[:, [hedge.asset for hedge in hedges]],
            multiplier=np.array([[hedge.multiplier] for hedge in hedges]),
            faint=np.array([[hedge.faint] for hedge in hedges]),
            correlations=correlations_of(problem.market, problem.schedule),
            size_limits=Limits(limits.max_position, limits.max_trade),
            lot=problem.frictions.lot,
            restricted=restricted if overflows else None,
            options_carry_delta=bool((may_carry_delta(problem) & ~linear).any()),
        )
        return cls._built(Shares.cheapest(problem) if shares is None else shares, layout)

    @classmethod
    def _built(cls, shares: Shares, layout: Layout) -> Self:
        on_asset, links = layout.on_asset, layout.correlations
        linear = Carriers.of(shares.delta_weights, on_asset, links, shares.proxy)
        # Gamma earns the square of a move, and squares are correlated as the square.
        convex = Carriers.of(shares.convex_weights, on_asset, links**2, shares.proxy)
        spare = shares.overflow_weights * (shares.delta_weights == 0)
        overflow = None if layout.restricted is None else Carriers.of(spare, on_asset, links, 1.0)
        free = shares.delta_weights * (shares.convex_weights == 0)
        stand_ins = Carriers.of(free, on_asset, links, shares.proxy)
        stand_ins = stand_ins if layout.options_carry_delta else None
        arrays: Any = map(np.asarray, shares)
        return cls(Shares(*arrays), layout, linear, convex, overflow, stand_ins)

    def changed(self, **shares: Any) -> Self:
        return self._built(self.shares._replace(**shares), self.layout)

    def ratios(self, exposures: Exposures, live: Array) -> Ratios:
        """`live` is false once the whole book has expired."""
        book = exposures.book
        ratios = Ratios.of(book, lambda greek: self._delta_hedge(exposures, greek))
        if exposures.convexity is None:
            return ratios
        options = self._convex_hedge(exposures, live)
        overlay = options + self.offset(exposures, options)
        if self.stand_ins is None:
            return ratios._replace(vega_hedge=overlay)
        # One position cannot be two hedges, so an option that carries both gives up the delta.
        both, each = (self.linear.weights > 0) & (self.convex.weights > 0), exposures.convexity
        xp, shares, faint = namespace(options), self.shares, self.layout.faint**2
        faded = faint / xp.maximum((each.vega / each.vega_scale) ** 2 + faint, 1e-30)
        given_up = xp.minimum(shares.vega + shares.gamma, 1) * (1 - shares.resumed * faded)
        overlay -= both * given_up * ratios.delta
        left = self._by_asset(both * overlay * exposures.delta)
        overlay += self._delta_hedge(exposures, left, self.stand_ins)
        return ratios._replace(vega_hedge=overlay)

    def with_overflow(self, exposures: Exposures, live: Array) -> Ratios:
        """`ratios`, with what lots and position limits cut from them made up elsewhere."""
        ratios = self.ratios(exposures, live)
        if self.overflow is None:
            return ratios

        def made_up(wanted: Array) -> Array:
            return wanted + self.make_up(exposures, self.allowed(wanted, wanted) - wanted)

        delta, overlay = made_up(ratios.delta), ratios.vega_hedge
        overlay = None if overlay is None else made_up(ratios.delta + overlay) - delta
        return ratios._replace(delta=delta, vega_hedge=overlay)

    def make_up(self, exposures: Exposures, excess: Array) -> Array:
        """The positions that cancel the delta of an excess in the instruments that carry delta."""
        assert self.overflow is not None
        delta = self._by_asset(excess * (self.linear.weights > 0) * exposures.delta)
        return self._delta_hedge(exposures, delta, self.overflow)

    def offset(self, exposures: Exposures, positions: Array) -> Array:
        """The positions that cancel the delta of those given in the other instruments."""
        others = positions * (self.linear.weights == 0)
        if self.overflow is not None:
            others *= self.overflow.weights == 0
        return self._delta_hedge(exposures, self._by_asset(others * exposures.delta))

    def allowed(self, wanted: Array, position: Array) -> Array:
        return self.layout.size_limits.constrain(wanted, position, self.layout.lot)

    def _delta_hedge(
        self, exposures: Exposures, delta: Array, carriers: Carriers | None = None
    ) -> Array:
        move = None if exposures.moves is None else exposures.moves.price
        return self._hedge(
            carriers or self.linear, delta, exposures.delta, self.layout.multiplier, move
        )

    def _convex_hedge(self, exposures: Exposures, live: Array) -> Array:
        book, each, shares = exposures.book, exposures.convexity, self.shares
        assert each is not None
        static, moves = live * shares.static[:, None], exposures.moves
        volatility, square = (None, None) if moves is None else (moves.volatility, moves.price**2)
        vega = book.vega + self._by_asset(static * each.vega)
        gamma = book.gamma + self._by_asset(static * each.gamma)
        by_vega = self._hedge(self.convex, vega, each.vega, each.vega_scale, volatility)
        by_gamma = self._hedge(self.convex, gamma, each.gamma, each.gamma_scale, square)
        return static + shares.vega * by_vega + shares.gamma * by_gamma

    def _hedge(
        self, carriers: Carriers, exposure: Array, greek: Array, scale: Any, move: Array | None
    ) -> Array:
        """The smallest positions, by the carriers' weights, that cancel each asset's exposure.

        `move` makes exposures to different assets comparable. Far from the money an option hedges
        nothing, and its position fades in place of exploding.
        """
        xp, slope = namespace(exposure), greek / scale
        if carriers.transfer is not None and move is not None:
            exposure = matmul(carriers.transfer, exposure * move) / move
        strength = self._by_asset(carriers.weights * (slope**2 + self.layout.faint**2))
        needed = xp.where(strength > 0, -exposure / xp.where(strength > 0, strength, 1), 0)
        if len(needed) > 1:
            needed = matmul(self.layout.on_asset.T, needed)
        return carriers.weights * slope / scale * needed

    def _by_asset(self, rows: Array) -> Array:
        on_asset = self.layout.on_asset
        return rows.sum(axis=0, keepdims=True) if len(on_asset) == 1 else matmul(on_asset, rows)
