"""Vanilla prices from the characteristic function of the log price."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
lazy from scipy.special import spherical_jn

Transform = Callable[[np.ndarray], np.ndarray]
"""u -> E[exp(i u log(S / F))] for complex u on the last axis, where F is the forward."""


def time_values(transform: Transform, log_moneyness: np.ndarray, fineness: int = 2) -> np.ndarray:
    """Undiscounted prices of the out-of-the-money options, over the lesser of forward and strike.

    `log_moneyness`, log(F / K), becomes the last axis. Lewis's integral is taken on panels that
    double in width every `fineness`, with the oscillating factor integrated exactly (Filon's
    method), since with little variance or time left the integrand lasts for millions of turns.
    """
    return inversion(log_moneyness, fineness)(transform)


def inversion(log_moneyness: np.ndarray, fineness: int = 2) -> Callable[[Transform], np.ndarray]:
    """`time_values` for one set of strikes, ready for many transforms."""

    edges = np.append(0, 2 ** (np.arange(-2 * fineness, 26 * fineness + 1) / fineness))
    centres, halves = (edges[1:] + edges[:-1])[:, None] / 2, np.diff(edges)[:, None] / 2
    order = np.arange(12)
    nodes, weights = legendre.leggauss(len(order))
    to_series = ((2 * order + 1) * 1j**order * legendre.legvander(nodes, order[-1])).T * weights
    k, u = log_moneyness[:, None, None], (centres + halves * nodes).ravel()
    waves = halves * np.exp(1j * k * centres) * (spherical_jn(order, k * halves) @ to_series)

    def invert(transform: Transform) -> np.ndarray:
        integrals = (transform(u - 0.5j) / (u * u + 0.25)) @ waves.reshape(len(k), -1).T
        return np.clip(1 - np.exp(abs(log_moneyness) / 2) * integrals.real / np.pi, 0, 1)

    return invert


def vanilla_value(transform: Transform, sign: int, forward: float, strike: float) -> float:
    """The undiscounted price of a call (`sign` 1) or put (-1)."""
    share = time_values(transform, np.log([forward / strike]), fineness=24).item()
    return max(sign * (forward - strike), 0) + min(forward, strike) * share
