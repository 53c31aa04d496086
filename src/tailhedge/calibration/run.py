"""Calibration: a file in, a market and the evidence for it out."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import pandas as pd
from pydantic import Field

from tailhedge.calibration.facts import Facts
from tailhedge.calibration.fitted import Fitted
from tailhedge.calibration.heston import fit_heston
from tailhedge.calibration.result import Calibration
from tailhedge.calibration.returns import FITS
from tailhedge.calibration.surface import Surface
from tailhedge.data import Prices
from tailhedge.data.chain import Chain
from tailhedge.data.chains import read_chain
from tailhedge.data.wording import count
from tailhedge.errors import InputError, SpecError
from tailhedge.history import Day, History, MarkedHistory
from tailhedge.markets import GARCH, Historical, Market
from tailhedge.markets.bars import by_date, check_bars, long_gaps, read_bars, spacing_notes
from tailhedge.markets.chain_file import ChainFile
from tailhedge.markets.timeline import Timeline
from tailhedge.spec.fields import Rate, Seed
from tailhedge.spec.part import suggest

MODELS = (*FITS, "historical", "heston")
_DIGITS = 6
_POOR = 0.15
_CALENDARS = 12, 52, 252, 365


class Options(MarkedHistory, ChainFile):
    """The keywords of `calibrate`: those of a `[history]` table and of a chain, and these."""

    date: Day | None = None
    """A chain's quote date, if it lacks one or has several."""
    rate: Rate | None = None
    """Default: what a chain's calls and puts imply, or else 0."""
    steps_per_year: Annotated[float, Field(ge=1, le=1e8)] | None = None
    """Default: from the dates."""
    keep_drift: bool = False
    seed: Seed = 0
    """Of the simulated returns that the real ones are compared with."""


def calibrate(source: Any, model: str, **options: Any) -> Calibration:
    """Fit `gbm`, `merton`, `garch` or `historical` to prices, or `heston` to an option chain.

    `source` is a path or a frame. `options` are the keys of a `[history]` table (`start`, `end`,
    `day_first` and so on) or of `read_chain`, and `rate`, `steps_per_year`, `keep_drift` and
    `seed`.
    """
    name = str(model).lower().replace("_", "-").removeprefix("gjr-")
    if name not in MODELS:
        raise SpecError("model", f"'{model}' cannot be calibrated; {suggest(name, MODELS)}")
    given = Options.from_table(options)
    reading = given.options_of(read_chain)
    of_chains = vars(ChainFile()).keys() - vars(History()).keys()
    keys = {*vars(given)} - {"date", "prices", "sample", *of_chains}
    if name != "historical":
        keys -= {"implied_volatility", "implied_volatility_scale"}
    for key, default in vars(Options()).items():
        usable = key in ({*reading, "rate", "seed"} if name == "heston" else keys)
        if not usable and getattr(given, key) != default:
            raise SpecError(key, f"this does not apply to the model '{name}'")
    if name != "heston":
        return _to_prices(source, name, given)
    if not isinstance(source, Chain):
        source = read_chain(source, **reading)
    return _to_chain(source, given)


def _to_chain(chain: Chain, options: Options) -> Calibration:
    surface = Surface.of(chain, options.date, options.rate)
    (fitted, volatilities), quotes = fit_heston(surface), surface.quotes
    notes = [*_bound_notes(fitted), *chain.notes, *surface.carry.notes]
    if surface.stale:
        notes.append(f"Left out as stale, by put-call parity: {count(surface.stale, 'quote')}.")
    if chain.american:
        notes.append("The options are American, and are fitted as if they were European.")
    error = np.sqrt(np.mean((volatilities - quotes["market"]) ** 2))
    if error > _POOR * quotes["market"].median():
        notes.append(
            f"This is a poor fit: its error is {error / quotes['market'].median():.0%} of the "
            "volatility. Look at the smiles for wide or stale quotes."
        )
    if len(chain.dates) > 1 and options.date is None:
        notes.append(f"The file has {len(chain.dates)} days of quotes; --date picks another.")
    if surface.one_tenor:
        notes.append(
            "The expiries are too alike to pin down mean_reversion and long_run_variance, so use "
            "this market only for options of about that life."
        )
    reach = np.log(quotes["strike"] / quotes["forward"]) / quotes["market"] / quotes["years"] ** 0.5
    if np.ptp(reach) < 1:
        notes.append("The strikes are too near the money to pin down vol_of_vol and correlation.")
    carried = surface.carry.forward(quotes["years"])
    if (apart := (quotes["forward"] / carried - 1).abs().max()) > 0.002:
        notes.append(
            f"The smiles are fitted on the forwards that calls and puts imply. Those are up to "
            f"{apart:.1%} from this market's, which has one rate and one yield."
        )
    counts = {"listed": surface.listed, "no_bid": surface.no_bid, "stale": surface.stale}
    data = {"date": surface.date.isoformat(), "quotes": counts | {"fitted": len(quotes)}}
    market, smiles = _rounded(fitted.market), quotes.assign(model=volatilities)
    return Calibration(market, chain.source, data, tuple(notes), fitted.at_bound, smiles=smiles)


def _bound_notes(fitted: Fitted) -> tuple[str, ...]:
    ends = ", ".join(f"{key} = {getattr(fitted.market, key):.3g}" for key in fitted.at_bound)
    text = (
        f"This is not a good fit: the search ended on a bound, at {ends}. That is the limit's "
        "value and not the data's, so try other data or another model before relying on it."
    )
    return (text,) if ends else ()


def _to_prices(source: Any, model: str, options: Options) -> Calibration:
    bars = read_bars(options, source)
    check_bars(bars, bars.source, gaps_allowed=True)
    per_year = options.steps_per_year or _calendar(bars)
    if model == "historical":
        fitted, bars = _historical(source, options, per_year, bars)
    gaps, times = long_gaps(bars), bars.frame.index
    returns = bars.log_returns().drop(gaps.index).to_numpy()
    if model != "historical":
        try:
            fitted = FITS[model](returns, 1 / per_year)
        except SpecError as error:
            raise InputError(
                f"{bars.source} gives a {model} market out of range ({error}); its returns have a "
                f"volatility of {returns.std() * per_year**0.5:.0%}, so check that they are prices"
            ) from None
    market, notes = fitted.market, _bound_notes(fitted) + fitted.notes
    if not len(gaps):
        notes += tuple(spacing_notes(bars))
    else:
        notes += (
            f"Returns across gaps of weeks or months are left out: {len(gaps):,}, the last ending "
            f"on {bars.iso(gaps.index[-1])}. --start leaves out what came before.",
        )
    drift = float(np.log1p(np.expm1(returns).mean()) * per_year)
    if options.keep_drift and abs(drift) >= 1:
        raise SpecError("keep_drift", f"the drift is {drift:.0%} a year, which is too much to keep")
    kept = {"drift": drift} if options.keep_drift else {}
    market = _rounded(
        market.replace(spot=bars.frame["close"].iloc[-1], rate=options.rate or 0, **kept)
    )
    data = {
        "returns": len(returns),
        "first_date": bars.iso(times[0]),
        "last_date": bars.iso(times[-1]),
        "steps_per_year": per_year,
        "drift": drift,
    }
    facts = Facts.of(_typical(market), returns, per_year, options.seed)
    return Calibration(market, bars.source, data, notes, fitted.at_bound, facts)


def _calendar(bars: Prices) -> float:
    """Bars in a year: the usual count, where the dates are within holidays of it."""
    gaps, times = long_gaps(bars), bars.frame.index
    years = (times[-1] - times[0] - gaps.sum()) / pd.Timedelta(days=365.25)
    per_year = (len(bars) - 1 - len(gaps)) / years
    return float(next((n for n in _CALENDARS if abs(per_year / n - 1) < 0.05), round(per_year)))


def _historical(
    source: Any, options: Options, per_year: float, bars: Prices
) -> tuple[Fitted, Prices]:
    """Give the market and the bars that it replays, with a note if those are not all."""
    keys = {field.name: getattr(options, field.name) for field in dataclasses.fields(MarkedHistory)}
    if isinstance(source, str | os.PathLike):
        keys["prices"] = Path(source)
    market = jax.tree.map(lambda x: x.resolve() if isinstance(x, Path) else x, Historical(**keys))
    line = Timeline.read(options, per_year, bars)
    market = market.fitted(line, 1 / per_year)
    if line.basis == "forecast" or len(line) == len(bars):
        return Fitted(market), bars
    dated = by_date(bars)
    joined = dataclasses.replace(dated, frame=dated.frame[dated.frame.index.isin(line.times)])
    left_out = f"Bars with no implied volatility are left out: {len(bars) - len(line):,}."
    return Fitted(market, (left_out,)), joined


def _typical(market: Market) -> Market:
    """Started anywhere in its usual range, as the real history was, and not from today."""
    if isinstance(market, Historical):
        return market.replace(random_start=True)
    return market.replace(variance=None) if isinstance(market, GARCH) else market


def _rounded(market: Market) -> Market:
    """So that the market is just what its printed table says."""
    floats = {k: x for k, x in market.to_table().items() if isinstance(x, float) and k != "spot"}
    rounded = {key: float(f"{value:.{_DIGITS}g}") for key, value in floats.items()}
    if "gamma" in rounded:
        rounded["gamma"] = max(rounded["gamma"], -rounded["alpha"])
    return market.replace(**rounded)
