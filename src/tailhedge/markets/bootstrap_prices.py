"""True prices of calls and puts under a bootstrap of single bars, by backward induction.

The state is the volatility and the log moneyness. A step shifts the second by an amount that does
not depend on it, so the mean over all bars is a convolution, which a Fourier transform makes quick.
"""

import functools
import math
from collections.abc import Iterator

import equinox as eqx
import numpy as np
from jax import Array
lazy from scipy.interpolate import CubicSpline

from tailhedge.markets.base import State
from tailhedge.markets.shocks import Shocks
from tailhedge.markets.transformed import TabulatedOption
from tailhedge.valuation.time_values import Axis, TimeValueTable, cubic_weights

MOST_STEPS = 2520
_LEVELS, _DISTANCES = 40, 128
"""The table's nodes of volatility, and of log moneyness on each side of the money."""
_MOST_POINTS = 2**13


class BootstrapOption(eqx.Module):
    """A tabulated option that reads its variance from the `volatility` series."""

    option: TabulatedOption

    def __call__(self, step: Array, state: State) -> Array:
        return self.option(step, {"spot": state["spot"], "variance": state["volatility"] ** 2})


def time_value_table(
    shocks: Shocks, bounds: tuple[float, float], fewest: int, most: int, dt: float
) -> TimeValueTable:
    """The table for options with from `fewest` to `most` steps left. It serves every strike."""
    *series, _, level, persistence = shocks.unpadded()
    history = np.array(series).tobytes(), level, persistence
    return _table(history, (float(bounds[0]), float(bounds[1])), fewest, most, dt)


@functools.lru_cache(8)
def _table(
    history: tuple[bytes, float, float],
    bounds: tuple[float, float],
    fewest: int,
    most: int,
    dt: float,
) -> TimeValueTable:
    """The shocks come as bytes, which a cache can compare."""
    series = np.frombuffer(history[0]).reshape(3, -1)
    shocks = Shocks(series[0], series[1], series[2], series.shape[1], *history[1:])
    lowest, highest = np.exp(2 * (shocks.level + np.array(bounds))).tolist()
    variance, variances = Axis.spanning(lowest, highest, lowest, _LEVELS)
    logs = np.log(variances)[:, None] / 2 - shocks.level
    moves, after = shocks.replay(slice(None), logs, dt, bounds)

    grid = _grid(shocks, most, dt)
    spacing = grid[1]
    distance, distances = Axis.spanning(0.0, 0.9 * grid.max(), spacing, _DISTANCES)
    moneyness = np.concatenate([-distances, distances])
    first, weights = _cubic(moneyness / spacing)
    kernel = _kernel(np.log1p(moves) / spacing, (after - logs[0]) / (logs[1] - logs[0]), len(grid))

    # The last step has a kink for every bar, so it is worked out at the table's own nodes.
    by_steps = [_last_step(moves, moneyness)]
    for gain in _gains(_last_step(moves, grid), kernel, spacing, max(most, 4) - 1):
        read = sum(w * gain[:, (first + node) % len(grid)] for node, w in enumerate(weights))
        by_steps.append(by_steps[-1] + read)

    dates = 4 + round(10 * math.log(most / fewest))
    years, times = Axis.spanning(fewest * dt, most * dt, fewest * dt, dates)
    values = CubicSpline(np.log(np.arange(len(by_steps)) + 1), by_steps)(np.log(times / dt))
    shares = (values / np.exp(np.minimum(moneyness, 0))).reshape(dates, _LEVELS, 2, _DISTANCES)
    return TimeValueTable(shares.astype(np.float32), years, variance, distance)


def _grid(shocks: Shocks, steps: int, dt: float) -> np.ndarray:
    """Log moneyness in the order of a Fourier transform: fine for calm days, wide for wild ones."""
    deviations = np.exp(shocks.level + shocks.logs) * dt**0.5 * (shocks.moves.std() or 1)
    calm, wild = np.quantile(deviations, [0.05, 0.99])
    reach = min(wild * (6 * steps**0.5 + 20), 8.0)
    points = min(2 ** math.ceil(math.log2(12 * reach / calm)), _MOST_POINTS)
    return np.fft.fftfreq(points) * 2 * reach


def _last_step(moves: np.ndarray, moneyness: np.ndarray) -> np.ndarray:
    """What the option that is out of the money pays on average over one step, for a strike of 1."""
    forward, values = np.exp(moneyness), []
    for growth in np.sort(1 + moves, axis=1):
        below, sums = np.searchsorted(growth, 1 / forward), np.r_[0, growth.cumsum()]
        put = below - forward * sums[below]
        call = forward * (sums[-1] - sums[below]) - (len(growth) - below)
        values.append(np.where(moneyness > 0, put, call) / len(growth))
    return np.array(values)


def _kernel(shifts: np.ndarray, levels: np.ndarray, points: int) -> np.ndarray:
    """For each frequency, the matrix that takes the mean over a step, from each level to each.

    For each level and bar, `shifts` is the log return and `levels` the next level, both in nodes.
    """
    kernel = np.empty((points // 2 + 1, _LEVELS, _LEVELS), np.complex64)
    for row, (shift, level) in enumerate(zip(shifts, levels, strict=True)):
        (column, across), (nearest, down) = _cubic(shift), _cubic(level, _LEVELS)
        nodes = np.arange(4)[:, None]
        cells = (nearest + nodes)[:, None] * points + (column + nodes) % points
        chances = np.bincount(cells.ravel(), (down[:, None] * across).ravel(), _LEVELS * points)
        kernel[:, row] = np.fft.rfft(chances.reshape(_LEVELS, points) / len(shift)).conj().T
    return kernel


def _gains(
    last: np.ndarray, kernel: np.ndarray, spacing: float, steps: int
) -> Iterator[np.ndarray]:
    """What each further step adds to the time value: the mean of what the one after it added."""
    points = last.shape[1]
    # A sum over the grid overstates the area under the kink at the money by this much.
    spectrum = (np.fft.rfft(last) - spacing / 12).T.astype(np.complex64)
    for _ in range(steps):
        spectrum = np.matvec(kernel, spectrum)
        yield np.fft.irfft(spectrum.T, points)


def _cubic(place: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The first of the four nodes nearest to each place, and their weights in a cubic."""
    first = np.floor(place) - 1
    first = first if count is None else np.clip(first, 0, count - 4)
    return first.astype(int), np.array(cubic_weights(place - first))
