"""Marks for a payoff with no formula, by least squares on simulated paths.

Going back from expiry, tomorrow's value is regressed on functions of today's state, and on the
same functions times the next price move. That gives the value and the variance-minimising delta
together, and the hedge takes most of the noise out of the next regression (hedged Monte Carlo).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from tailhedge.valuation.greeks import Conditions, Greeks
from tailhedge.valuation.summary import Summary

_KEPT = 0.9
"""The share of each date's residual that is passed back: 1 is unbiased, and 0 has least noise."""
_RIDGE = 0.1
"""In paths."""
_REACH = 2.5
"""Standard deviations from the mean to the outermost knot."""


def fitting_paths(steps: int) -> int:
    return 2**14 if steps <= 64 else 2**13


class Sample(NamedTuple):
    """Risk-neutral paths of one underlying, with dates first."""

    spots: np.ndarray
    moves: np.ndarray
    """From each date to the next, net of carry, so that their mean is zero."""
    marked: Conditions
    """With a spot and a volatility for each date and path, as marks are given them."""


class Regression(NamedTuple):
    """Each field has a leading axis of dates, which `on` removes."""

    loading: Any
    """The weight in `Summary.linear` of the move into that date."""
    gates: Any
    """The high and the low at which the payoff seems to jump."""
    centre: Any
    scale: Any
    least_move: Any
    coefficients: Any
    """Shape (5, basis functions): one row for each of `Greeks`."""

    @classmethod
    def fit(cls, sample: Sample, payoffs: np.ndarray, features: np.ndarray) -> Self:
        spots, moves, dates = sample.spots.astype(float), sample.moves, sample.marked
        value = payoffs.astype(float)
        loadings, summaries = [0.0, *_loadings(moves, value)], [Summary.first(spots[0])]
        for spot, loading in zip(spots[1:], loadings[1:], strict=True):
            summaries.append(summaries[-1].after(spot, loading))
        gates, vega, fitted = _gates(summaries[-1], value), np.zeros_like(value), []
        for step in reversed(range(len(moves))):
            spot, volatility = (x[step].astype(float) for x in (dates.spot, dates.volatility))
            now = dates._replace(spot=spot, volatility=volatility)
            rows = _state(summaries[step], features[step], now)
            centre, spread = rows.mean(axis=1, keepdims=True), rows.std(axis=1, keepdims=True)
            # What is the same on all paths, bar rounding, is switched off.
            scale = np.divide(1, spread, out=0 * spread, where=spread > 1e-5 * abs(centre))
            date = cls(loadings[step], gates, centre, scale, 0.3 * moves[step].std() or 1.0, None)
            coefficients, value, vega = date._solve(rows, now, moves[step], value, vega)
            fitted.append(date._replace(coefficients=coefficients))
        return jax.tree.map(lambda *leaves: np.stack(leaves), *reversed(fitted))

    def lasting(self, steps: int) -> Self:
        """With its last date repeated, so that legs of every expiry have the same shapes."""
        return jax.tree.map(lambda dated: dated.take(np.arange(steps), axis=0, mode="clip"), self)

    def on(self, step: Any) -> Self:
        return jax.tree.map(lambda dated: jnp.take(dated, step, axis=0, mode="clip"), self)

    def greeks(self, summary: Summary, features: Sequence[Any], now: Conditions) -> Greeks:
        date = self.on(now.step)
        basis = date._basis(_state(summary, features, now))
        fitted = Greeks(*now.discount * jnp.matmul(date.coefficients, basis, precision="highest"))
        return fitted._replace(gamma=fitted.gamma / date._usual_move(now) ** 2)

    def _usual_move(self, now: Conditions) -> Any:
        usual = abs(now.spot) * now.volatility * now.dt**0.5
        return now.spot.__array_namespace__().maximum(usual, self.least_move)

    def _basis(self, rows: Any) -> Any:
        xp = rows.__array_namespace__()
        scores = xp.clip((rows - self.centre) * self.scale / _REACH, -2, 2)
        spot, linear, below_high, above_low, high, low = scores[:6]
        coarse, others = _hats(spot, 8), scores[6:]
        return xp.concat(
            [
                scores,
                _hats(spot, 15),
                _hats(linear, 15),
                coarse * (rows[4] >= self.gates[0]),
                coarse * (rows[5] <= self.gates[1]),
                *(_hats(score, 7)[1:-1] for score in (below_high, above_low)),
                xp.stack([high * spot, low * spot, high**2, low**2]),
                others * spot,
                others**2,
            ]
        )

    def _solve(
        self, rows: Any, now: Conditions, move: Any, value: Any, vega: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One date's coefficients, and the value and vega that are passed to the date before."""
        basis, size = self._basis(rows), move.std() or 1.0
        count, design = len(basis), np.concatenate([basis, basis * (move / size)])
        gram = design @ design.T + _RIDGE * np.eye(2 * count)

        def hedged(target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            # The mean is set aside so that the ridge cannot shrink it. The spot's hats sum to 1.
            mean = target.mean()
            both = np.linalg.solve(gram, design @ (target - mean))
            level, residual = both[:count].copy(), target - mean - both @ design
            level[len(rows) : len(rows) + 15] += mean
            return level, both[count:] / size, level @ basis + _KEPT * residual, residual

        price, delta, value, residual = hedged(value)
        # What the hedge leaves is half of gamma times the squared move.
        square = (move / self._usual_move(now)) ** 2
        curve = 2 * residual * (square - square.mean()) / (square.var() or 1.0)
        gamma = np.linalg.solve(gram[:count, :count], basis @ curve)
        # Under Black-Scholes, vega is the sum of the cash gammas to come, over the volatility.
        level, vanna, vega, _ = hedged(vega + gamma @ basis / np.maximum(now.volatility, 1e-4))
        return np.stack([price, delta, gamma, level, vanna]), value, vega


def _state(summary: Summary, features: Sequence[Any], now: Conditions) -> Any:
    xp, (linear, below_high, above_low, squares) = now.spot.__array_namespace__(), summary.features
    rows = summary.spot, linear, below_high, above_low, summary.high, summary.low, squares
    return xp.stack(xp.broadcast_arrays(*rows, now.volatility, *features))


def _hats(score: Any, count: int) -> Any:
    """Piecewise linear functions that sum to 1, with knots from -1 to 1."""
    xp = score.__array_namespace__()
    position = (xp.clip(score, -1, 1) + 1) * ((count - 1) / 2)
    return xp.maximum(1 - abs(position - xp.arange(count)[:, None]), 0)


def _loadings(moves: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    """The payoff's slope in each move. Moves are uncorrelated, so two passes replace a solve."""
    slopes, sizes = np.zeros(len(moves)), np.square(moves).sum(axis=1) + 1e-300
    for _ in range(2):
        slopes += moves @ (payoffs - payoffs.mean() - slopes @ moves) / sizes
    return slopes


def _gates(final: Summary, payoffs: np.ndarray) -> np.ndarray:
    """Where the high, and the low, best split what the final price leaves unexplained."""
    hats = _hats((final.spot - final.spot.mean()) / (_REACH * final.spot.std() or 1.0), 15)
    residual = payoffs - np.linalg.lstsq(hats.T, payoffs)[0] @ hats

    def split(extreme: np.ndarray) -> float:
        order = np.argsort(extreme, kind="stable")
        last = np.abs(np.cumsum(residual[order])).argmax()
        return extreme[order[last : last + 2]].mean()

    return np.array([split(final.high), split(final.low)])
