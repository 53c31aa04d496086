"""Heston's model fitted to a surface of implied volatilities."""

import functools

import numpy as np
from scipy.optimize import least_squares

from tailhedge.calibration.fitted import Fitted, on_bounds
from tailhedge.calibration.surface import Surface
from tailhedge.errors import InputError
from tailhedge.markets import Heston
from tailhedge.valuation.calculator import black_scholes, volatility_or_nan
from tailhedge.valuation.fourier import inversion

_LOGGED = "variance", "long_run_variance", "mean_reversion", "vol_of_vol"
_BOUNDS = np.r_[np.log([1e-5, 1e-5, 0.05, 0.01]), -0.99], np.r_[np.log([3.9, 3.9, 50, 10]), 0.99]
_DOUBT = np.array([3.0, 1.0, 1.0, 1.0, 0.4])
"""How far each parameter, the first four as logs, may plausibly be from a usual value."""
_DOUBT_OF_RATIO = 0.5
_ROUNDS = 3
_LEVELS = np.exp([bound[0] / 2 for bound in _BOUNDS])
"""A volatility at the money that is outside this range is refused."""


def fit_heston(surface: Surface) -> tuple[Fitted, np.ndarray]:
    """The market, and its implied volatility for each quote.

    Price errors are divided by vega, which makes them errors in volatility to first order. A pull
    toward usual values settles what the quotes leave open, such as mean reversion when they have
    one expiry. It is a fraction of the last round's error, so it fades as the fit becomes exact.
    """
    forward, strike, years, quoted = (
        surface.quotes[key].to_numpy() for key in ("forward", "strike", "years", "market")
    )
    carry = surface.carry
    moneyness, sign = np.log(forward / strike), np.where(strike > forward, 1, -1)
    smiles = {time: inversion(moneyness[years == time]) for time in np.unique(years)}
    black = black_scholes(forward, strike, quoted, years, option=np.where(sign > 0, "call", "put"))

    def market(point: np.ndarray) -> Heston:
        keys = dict(zip(_LOGGED, np.exp(point), strict=False), correlation=point[-1])
        return Heston(spot=carry.spot, rate=carry.rate, dividend=carry.dividend, **keys)

    def values(model: Heston) -> np.ndarray:
        """Undiscounted, of the option that is out of the money."""
        transform = functools.partial(model.transform, variance=model.variance)
        shares = [invert(functools.partial(transform, years=t)) for t, invert in smiles.items()]
        return np.concatenate(shares) * np.minimum(forward, strike)

    def errors(point: np.ndarray, pull: float) -> np.ndarray:
        gaps = (values(market(point)) - black.price) / black.vega / len(quoted) ** 0.5
        # With no term structure, the two variances could offset each other at any distance.
        apart = (point[1] - point[0]) / _DOUBT_OF_RATIO if surface.one_tenor else 0
        return np.r_[gaps, pull * (point - usual) / _DOUBT, pull * apart]

    level = quoted[np.argmin(np.abs(moneyness) / years**0.5)]
    point = usual = np.clip(np.r_[np.log([level**2, level**2, 2.0, 4 * level]), -0.5], *_BOUNDS)
    error = level / 20
    for _ in range(_ROUNDS):
        found = least_squares(
            errors, point, bounds=_BOUNDS, args=(error / 3,), gtol=1e-12, ftol=1e-4, max_nfev=40
        )
        point, error = found.x, np.linalg.norm(found.fun[: len(quoted)])
    best, at_bound = market(point), on_bounds((*_LOGGED, "correlation"), point, *_BOUNDS)
    if {"variance", "long_run_variance"} <= {*at_bound} or not _LEVELS[0] < level < _LEVELS[1]:
        raise InputError(
            f"the quotes imply a volatility of {level:.1%} at the money, and a Heston market has "
            f"{_LEVELS[0]:.1%} to {_LEVELS[1]:.0%}; check the units of the prices and the strikes, "
            "the quote date and the expiries"
        )
    fitted = Fitted(best, at_bound=at_bound)
    return fitted, np.nan_to_num(volatility_or_nan(values(best), forward, strike, years, sign))
