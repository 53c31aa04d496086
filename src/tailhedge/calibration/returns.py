"""Markets fitted to log returns by maximum likelihood. None of them keeps the drift."""

import warnings
from collections.abc import Callable
from typing import Literal

import numpy as np
lazy from arch import arch_model
lazy from arch.univariate.base import ARCHModelResult
lazy from scipy.optimize import minimize
lazy from scipy.special import gammaln, logsumexp
lazy from scipy.stats import kurtosis

from tailhedge.calibration.fitted import Fitted, on_bounds
from tailhedge.errors import InputError
from tailhedge.markets import GARCH, GBM, Merton

_MOST_JUMPS = 12
"""In one step, of at most one expected."""
_MERTON_KEYS = "volatility", "jump_intensity", "jump_mean", "jump_std"
_MOST_PERSISTENT = 0.9995
_MOST_VARIANCE = 3.9
_MOST_UNCHANGED = 0.5
"""Past this share of returns that are zero, a likelihood describes the tick and not the market."""
_STILL_BARS = 5
_FEWEST_DEGREES = 2.5
"""With fewer degrees of freedom, the variance of Student's t is mostly in moves never seen."""
_MOST_MISFIT = 1.5
"""A model's mean variance may differ from the sample's by this factor."""


def fit_gbm(returns: np.ndarray, dt: float) -> Fitted:
    return Fitted(GBM(volatility=returns.std(ddof=1) / dt**0.5))


def fit_merton(returns: np.ndarray, dt: float) -> Fitted:
    _refuse_unchanged(returns, _MOST_UNCHANGED)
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
    # Jumps of one size are a model too, so only the upper bound on their spread is a limit.
    low, high = np.array([*bounds[1:4], (-largest, largest)]).T
    at_bound = on_bounds(_MERTON_KEYS, best.x[1:], low, high)
    if gain < 1.5 * np.log(len(returns)):
        smooth, log_rate, jump_mean, jump_std = 1.0, -np.inf, 0.0, 0.0
        notes, at_bound = ("These returns show no evidence of jumps, so the fit has none.",), ()
    if "volatility" in at_bound:
        # The diffusion has shrunk onto the unchanged prices, and every tick has become a jump.
        _refuse_unchanged(returns, 0.05)
    market = Merton(
        volatility=smooth * scale / dt**0.5,
        jump_intensity=np.exp(log_rate) / dt,
        jump_mean=jump_mean * scale,
        jump_std=jump_std * scale,
    )
    return Fitted(market, notes, at_bound)


def fit_garch(returns: np.ndarray, dt: float) -> Fitted:
    _refuse_unchanged(returns, _MOST_UNCHANGED)
    simple = np.expm1(returns)
    scale, notes, at_bound = simple.std(), [], []
    found = _likeliest(simple / scale, "t")
    if found and found.params["nu"] > _FEWEST_DEGREES:
        freedom = found.params["nu"]
    elif found := _likeliest(simple / scale, "normal"):
        # A normal likelihood estimates the variance rightly, whatever the shape of the shocks.
        freedom = 4 + 6 / max(kurtosis(found.std_resid), 0.01)
        notes.append(
            "Student's t gave no sound fit, as happens with stale prices or a few huge moves. The "
            "variance is fitted by a normal likelihood, and the tails are set by the kurtosis."
        )
    else:
        raise InputError(
            "no GARCH fit has the variance of these returns; look for stale prices or unadjusted "
            "splits with `tailhedge inspect`, or choose another span or model"
        )
    omega, alpha, gamma, beta = found.params.iloc[1:5]
    alpha, unit = max(alpha, 0.0), scale**2 / dt
    gamma = max(gamma, -alpha)
    # Near a unit root the long-run variance is a ratio of two errors, so it is held in bounds.
    lowest, highest = 0.25, min(2.0, _MOST_VARIANCE / unit)
    excess = alpha + gamma / 2 + beta - min(1 - omega / highest, _MOST_PERSISTENT)
    if excess > 0:
        kept = 1 - excess / (alpha + gamma / 2 + beta)
        alpha, gamma, beta = kept * alpha, kept * gamma, kept * beta
        notes.append(
            "Variance hardly reverts in these returns. Its persistence was lowered by "
            f"{excess:.2g}, which gives it a finite long-run level."
        )
    long_run = omega / (1 - alpha - gamma / 2 - beta)
    if excess > 0 or long_run < lowest:
        at_bound.append("long_run_variance")
    following = found.forecast(horizon=1).variance.iloc[-1, 0] * unit
    if not returns[-_STILL_BARS:].any() and following < lowest * unit:
        raise InputError(
            f"the price is unchanged on the last {np.argmax(returns[::-1] != 0):,} bars, which "
            "leaves GARCH next to no variance to open with; leave the stale bars out with --end"
        )
    if following > _MOST_VARIANCE:
        at_bound.append("variance")
    market = GARCH(
        long_run_variance=max(long_run, lowest) * unit,
        alpha=alpha,
        beta=max(beta, 0.0),
        gamma=gamma,
        degrees_of_freedom=freedom,
        variance=min(following, _MOST_VARIANCE),
    )
    return Fitted(market, tuple(notes), tuple(at_bound))


def _likeliest(scaled: np.ndarray, shocks: Literal["t", "normal"]) -> ARCHModelResult | None:
    """Fit GJR-GARCH to returns of unit variance, or give None if the fit has lost that variance."""
    model = arch_model(scaled, p=1, o=1, q=1, dist=shocks, rescale=False)
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(disp="off", show_warning=False, options={"maxiter": 500})
    level = np.mean(found.conditional_volatility**2)
    return found if not found.convergence_flag and 1 / _MOST_MISFIT < level < _MOST_MISFIT else None


def _refuse_unchanged(returns: np.ndarray, most: float) -> None:
    if (share := np.mean(returns == 0)) > most:
        raise InputError(
            f"the price is unchanged on {share:.0%} of the bars, so it is stale or rounded too "
            "coarsely for this model; give more decimals or longer bars, or fit gbm"
        )


FITS: dict[str, Callable[[np.ndarray, float], Fitted]] = {
    "gbm": fit_gbm,
    "merton": fit_merton,
    "garch": fit_garch,
}
