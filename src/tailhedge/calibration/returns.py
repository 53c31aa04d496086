"""Markets fitted to log returns by maximum likelihood. None of them keeps the drift."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from arch import arch_model
lazy from scipy.optimize import minimize
lazy from scipy.special import gammaln, logsumexp

from tailhedge.errors import InputError
from tailhedge.markets import GARCH, GBM, Market, Merton

_MOST_JUMPS = 12
"""In one step, of at most one expected."""
_MOST_PERSISTENT = 0.9995


class Fitted(NamedTuple):
    market: Market
    notes: tuple[str, ...] = ()


def fit_gbm(returns: np.ndarray, dt: float) -> Fitted:
    return Fitted(GBM(volatility=returns.std(ddof=1) / dt**0.5))


def fit_merton(returns: np.ndarray, dt: float) -> Fitted:

    # Rounded to a hundredth of their spread, any number of returns costs the same.
    scale = returns.std()
    values, counts = np.unique(np.round(returns / scale, 2), return_counts=True)
    jumps = np.arange(_MOST_JUMPS + 1)[:, None]

    def loss(point: np.ndarray) -> float:
        mean, smooth, log_rate, jump_mean, jump_std = point
        variance = smooth**2 + jumps * jump_std**2
        chance = jumps * log_rate - np.exp(log_rate) - gammaln(jumps + 1)
        density = -((values - mean - jumps * jump_mean) ** 2 / variance + np.log(variance)) / 2
        return float(-counts @ logsumexp(chance + density, axis=0) / len(returns))

    # The floor on smooth volatility keeps out the spike at prices that did not change.
    largest = min(50, 1.9 / scale)
    bounds = [(-5, 5), (0.2, 1.1), (-12, 0), (-largest, largest), (0, largest)]
    starts = (
        [0, 0.8, np.log(rate), 0, min(0.6 / rate**0.5, largest)] for rate in (0.3, 0.03, 0.003)
    )
    fits = (minimize(loss, start, bounds=bounds, options={"ftol": 1e-12}) for start in starts)
    best = min(fits, key=lambda found: found.fun)
    _, smooth, log_rate, jump_mean, jump_std = best.x
    # Jumps must earn their three parameters, by Schwarz's criterion.
    gain = len(returns) * (loss(np.array([returns.mean() / scale, 1, -30, 0, 0])) - best.fun)
    notes: tuple[str, ...] = ()
    if gain < 1.5 * np.log(len(returns)):
        smooth, log_rate, jump_mean, jump_std = 1.0, -np.inf, 0.0, 0.0
        notes = ("These returns show no evidence of jumps, so the fit has none.",)
    market = Merton(
        volatility=smooth * scale / dt**0.5,
        jump_intensity=np.exp(log_rate) / dt,
        jump_mean=jump_mean * scale,
        jump_std=jump_std * scale,
    )
    return Fitted(market, notes)


def fit_garch(returns: np.ndarray, dt: float) -> Fitted:

    simple = np.expm1(returns)
    scale = simple.std()
    model = arch_model(simple / scale, p=1, o=1, q=1, dist="t", rescale=False)
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(disp="off", show_warning=False, options={"maxiter": 500})
    if found.convergence_flag:
        raise InputError(
            f"the GARCH fit did not converge ({found.optimization_result.message}); look for "
            "stale prices or unadjusted splits with `tailhedge inspect`, or choose another span"
        )
    _, omega, alpha, gamma, beta, freedom = found.params
    alpha, unit = max(alpha, 0.0), scale**2 / dt
    gamma, notes = max(gamma, -alpha), []
    # Near a unit root the long-run variance is a ratio of two errors, so it is held in bounds.
    highest = min(2.0, 3.9 / unit)
    excess = alpha + gamma / 2 + beta - min(1 - omega / highest, _MOST_PERSISTENT)
    if excess > 0:
        kept = 1 - excess / (alpha + gamma / 2 + beta)
        alpha, gamma, beta = kept * alpha, kept * gamma, kept * beta
        notes.append(
            "Variance hardly reverts in these returns. Its persistence was lowered by "
            f"{excess:.2g}, which gives it a finite long-run level."
        )
    following = found.forecast(horizon=1).variance.iloc[-1, 0]
    market = GARCH(
        long_run_variance=max(omega / (1 - alpha - gamma / 2 - beta), 0.25) * unit,
        alpha=alpha,
        beta=max(beta, 0.0),
        gamma=gamma,
        degrees_of_freedom=freedom,
        variance=min(following * unit, 3.9),
    )
    return Fitted(market, tuple(notes))


FITS: dict[str, Callable[[np.ndarray, float], Fitted]] = {
    "gbm": fit_gbm,
    "merton": fit_merton,
    "garch": fit_garch,
}
