"""The spot, interest rate and dividend yield that explain one day's forwards."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tailhedge.data.robust import Groups
from tailhedge.errors import InputError

_PINNED = 0.01
"""A rate is read from the quotes only if its standard error is below this."""
_USUAL_RATES = -0.015, 0.25
_USUAL_YIELDS = -0.0025, 0.05
_SHORT = 0.25
"""Within this many years, a spot that is slightly stale passes for a large yield."""
_SAME_SPOT = 5e-4
_FAR_SPOT = 0.05


@dataclass(frozen=True)
class Carry:
    """One spot, rate and yield, which give the forward of any expiry."""

    spot: float
    rate: float
    dividend: float
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, forwards: pd.DataFrame, quoted: float, rate: float | None = None) -> Self:
        """`forwards` are one day's rows of `Parity.forwards`, and `quoted` is its spot or NaN."""
        known = _implied_rate(forwards) if rate is None else rate
        spot, drift, notes = quoted, None, []
        if len(forwards):
            spot, drift = _spot_and_drift(forwards, quoted, known)
        if known is None:
            notes.append(
                "These quotes do not pin down the interest rate, so the lesser of it and the "
                "dividend yield is taken as zero; --rate sets it."
            )
            known = max(drift or 0.0, 0.0)
        elif drift is None:
            notes.append("These quotes do not pin down the dividend yield, so it is taken as zero.")
        if quoted > 0 and spot != quoted:
            notes.append(
                f"The spot is {spot:,.6g}, by put-call parity. The file's {quoted:,.6g} does not "
                "agree with its options' quotes, as when it is from another time of day."
            )
        dividend = 0.0 if drift is None else known - drift
        if len(forwards) == 1 and not _USUAL_YIELDS[0] <= dividend <= _USUAL_YIELDS[1]:
            notes.append(
                f"The dividend yield of {dividend:.1%} rests on the file's spot, which one expiry "
                "cannot check. If that spot may be stale, remove it."
            )
        return cls(spot, known, dividend, tuple(notes))

    def forward(self, years: pd.Series) -> pd.Series:
        return self.spot * np.exp((self.rate - self.dividend) * years)


def _implied_rate(forwards: pd.DataFrame) -> float | None:
    _check_currency(forwards)
    pinned = forwards[forwards["rate_error"] < _PINNED].dropna()
    if pinned.empty:
        return None
    weights = 1 / (pinned["rate_error"] ** 2 + 0.002**2)
    rate = float(np.quantile(pinned["rate"], 0.5, weights=weights, method="inverted_cdf"))
    # Rates below zero are small, so it takes closer quotes to show one.
    lowest = _USUAL_RATES[0] if pinned["rate_error"].min() < _PINNED / 4 else -1e-9
    return rate if rate > lowest else None


def _check_currency(forwards: pd.DataFrame) -> None:
    """Prices that are all off by an exchange rate near 1 pass for an odd discount factor."""
    exact = forwards[forwards["rate_error"] * forwards["years"] < 0.002].dropna()
    excess = (exact["rate"] - exact["rate"].clip(*_USUAL_RATES)) * exact["years"]
    if (excess > 0.01).mean() >= 0.5 or (excess < -0.05).mean() > 0.5:
        raise InputError(
            f"calls and puts imply an interest rate of {exact['rate'].median():.0%}, so the prices "
            "may be in another currency than the strikes; convert them, or give the true rate as "
            "--rate if they are not"
        )


def _spot_and_drift(
    forwards: pd.DataFrame, quoted: float, rate: float | None
) -> tuple[float, float | None]:
    """The drift is the rate less the yield, and None if the forwards leave it open."""
    years, forward, error = forwards[["years", "forward", "forward_error"]].to_numpy().T
    logs, errors = np.log(forward), error / forward
    if abs(logs[0] - np.log(quoted)) > _FAR_SPOT + 0.5 * years[0]:
        raise InputError(
            f"the underlying is {quoted:g}, but calls and puts give a forward of {forward[0]:g}; "
            "correct the underlying's price, or remove it to take it from put-call parity"
        )

    def drift_from(spot: float) -> float:
        return float(np.clip(years @ (logs - np.log(spot)) / (years @ years), -0.5, 0.5))

    # The nearest forwards are traced back to today, and the quoted spot stands if it is there.
    near = max(4, int((years <= years[0] + _SHORT).sum()))
    last = min(near, len(years)) - 1
    doubt = np.hypot(errors[0], errors[last]) / (years[last] - years[0]) if last else np.inf
    if doubt < _PINNED:
        (slope,) = Groups.of(np.zeros(last + 1)).median_slope(years[:near], logs[:near])
        today = np.median((logs - slope * years)[: min(near, 3)])
        slack = _SAME_SPOT + 2 * errors[0] + (_PINNED + doubt) * years[0]
        spot = quoted if abs(today - np.log(quoted)) < slack else float(np.exp(today))
        return spot, drift_from(spot)
    if quoted > 0:
        drift = drift_from(quoted)
        # With no rate, the drift may be all interest or all yield.
        implied = abs(drift) if rate is None else rate - drift
        if years[-1] >= _SHORT or _USUAL_YIELDS[0] <= implied <= _USUAL_YIELDS[1]:
            return quoted, drift
    today = np.average(logs - (rate or 0.0) * years, weights=errors**-2)
    return float(np.exp(today)), None
