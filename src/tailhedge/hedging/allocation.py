"""How the book's exposures are shared out among the hedge instruments, as hedge ratios."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jax import Array

from tailhedge.compute.arrays import matmul, namespace
from tailhedge.hedging.exposures import Exposures, Ratios
from tailhedge.hedging.problem import Problem
from tailhedge.limits import Limits


class Shares(NamedTuple):
    """Which instruments hedge what. The arrays have a number for each instrument.

    The weights on one asset add up to at most 1. What they leave of that asset's exposure is
    hedged in the other assets, as far as those move with it.
    """

    delta_weights: np.ndarray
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

    @classmethod
    def cheapest(cls, problem: Problem) -> Self:
        """On each asset, delta goes to the cheapest linear instrument and vega to the cheapest
        other. With no linear one, the other takes the delta too."""
        return cls.by_priority(problem, problem.hedge_order)

    @classmethod
    def by_priority(cls, problem: Problem, order: np.ndarray) -> Self:
        hedges, (delta, convex, static) = problem.hedges, np.zeros((3, len(order)))
        for asset in {hedge.asset for hedge in hedges}:
            own = [index for index in order if hedges[index].asset == asset]
            delta[min(own, key=lambda index: not hedges[index].linear)] = 1
            convex[[index for index in own if not hedges[index].linear][:1]] = 1
        return cls(delta, convex, static)

    def to_table(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in self._asdict().items()}

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {k: np.array(x) if np.ndim(x) else x for k, x in table.items()}
        return cls(**values)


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
        least = np.linalg.solve(own @ links + np.eye(len(own)) - own, own @ links)
        return cls(within, own + proxy * (least - own))


class Allocation(eqx.Module):
    """`Shares`, ready to turn exposures into positions, in NumPy or JAX."""

    shares: Shares
    layout: Layout
    linear: Carriers
    convex: Carriers

    @classmethod
    def of(cls, problem: Problem, shares: Shares | None = None) -> Self | None:
        """This is None where there is no choice: each asset has one linear instrument, and all
        cost the same."""
        hedges, assets, limits = problem.hedges, problem.market.assets, problem.limits
        one_each = sorted(hedge.asset for hedge in hedges) == list(range(assets))
        alike = all(costs == problem.hedge_costs[0] for costs in problem.hedge_costs)
        if one_each and alike and all(hedge.linear for hedge in hedges):
            return None
        layout = Layout(
            on_asset=np.eye(assets)[:, [hedge.asset for hedge in hedges]],
            multiplier=np.array([[hedge.multiplier] for hedge in hedges]),
            faint=np.array([[hedge.faint] for hedge in hedges]),
            correlations=np.asarray(problem.market.correlations(), float),
            size_limits=Limits(limits.max_position, limits.max_trade),
            lot=problem.frictions.lot,
        )
        return cls._built(Shares.cheapest(problem) if shares is None else shares, layout)

    @classmethod
    def _built(cls, shares: Shares, layout: Layout) -> Self:
        on_asset, links = layout.on_asset, layout.correlations
        linear = Carriers.of(shares.delta_weights, on_asset, links, shares.proxy)
        # Gamma earns the square of a move, and squares are correlated as the square.
        convex = Carriers.of(shares.convex_weights, on_asset, links**2, shares.proxy)
        return cls(Shares(*map(np.asarray, shares)), layout, linear, convex)  # type: ignore[arg-type]

    def changed(self, **shares: Any) -> Self:
        return self._built(self.shares._replace(**shares), self.layout)

    def ratios(self, exposures: Exposures, live: Array) -> Ratios:
        """`live` is false once the whole book has expired."""
        book = exposures.book
        ratios = Ratios.of(book, lambda greek: self._delta_hedge(exposures, greek))
        if exposures.convexity is None:
            return ratios
        options = self._convex_hedge(exposures, live)
        # One position cannot be two hedges, so an option that carries both gives up the delta.
        both = (self.linear.weights > 0) & (self.convex.weights > 0)
        given_up = namespace(options).minimum(self.shares.vega + self.shares.gamma, 1) * both
        overlay = options + self.offset(exposures, options) - given_up * ratios.delta
        return ratios._replace(vega_hedge=overlay)

    def offset(self, exposures: Exposures, positions: Array) -> Array:
        """The positions that cancel the delta of those given in the other instruments."""
        others = positions * (self.linear.weights == 0)
        return self._delta_hedge(exposures, self._by_asset(others * exposures.delta))

    def allowed(self, wanted: Array, position: Array) -> Array:
        return self.layout.size_limits.constrain(wanted, position, self.layout.lot)

    def _delta_hedge(self, exposures: Exposures, delta: Array) -> Array:
        move = None if exposures.moves is None else exposures.moves.price
        return self._hedge(self.linear, delta, exposures.delta, self.layout.multiplier, move)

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
