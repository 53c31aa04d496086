"""Black-Scholes prices, greeks and implied volatilities for users: float64, scalars or arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from tailhedge.compute.jit import compiled
from tailhedge.errors import InputError, SpecError
from tailhedge.valuation.black_scholes import black, chance_in_the_money, tail_cdf
from tailhedge.valuation.greeks import Conditions, differentiate, sensitivity

_ABOVE_ZERO = (lambda x: x > 0, "should be above zero")
_NOT_NEGATIVE = (lambda x: x >= 0, "should not be negative")
_RATE = (lambda x: abs(x) < 1, "should be a fraction under 1 (write 0.05 for 5% a year)")
_RULES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "price": _NOT_NEGATIVE,
    "spot": _ABOVE_ZERO,
    "strike": _ABOVE_ZERO,
    "years": _NOT_NEGATIVE,
    "volatility": (lambda x: (x >= 0) & (x < 5), "should be from 0 to under 5 (0.20 for 20%)"),
    "rate": _RATE,
    "dividend": _RATE,
}
_BLOCKS = 256, 16_384
"""Inputs are padded to one of two sizes, so that a new shape does not compile again."""
_LOG_SPREADS = -25.0, 4.0


class Valuation(NamedTuple):
    """Each greek is per unit: vega for 1.0 of volatility, rho for 1.0 of rate, theta a year."""

    price: Any
    delta: Any
    gamma: Any
    vega: Any
    theta: Any
    rho: Any
    vanna: Any


def black_scholes(
    spot: ArrayLike,
    strike: ArrayLike,
    volatility: ArrayLike,
    years: ArrayLike,
    *,
    rate: ArrayLike = 0.0,
    dividend: ArrayLike = 0.0,
    option: ArrayLike = "call",
    digital: bool = False,
) -> Valuation:
    """The price and greeks of European calls or puts, or of digitals that pay 1.

    Arguments broadcast together. With no time or no volatility left, the price is the discounted
    payoff at the forward price, and the greeks are that function's.
    """
    inputs = _checked(
        option, strike=strike, spot=spot, volatility=volatility, years=years, rate=rate,
        dividend=dividend,
    )  # fmt: skip
    return Valuation(*_in_blocks(lambda block: _valuation(block, bool(digital)), inputs))


def implied_volatility(
    price: ArrayLike,
    spot: ArrayLike,
    strike: ArrayLike,
    years: ArrayLike,
    *,
    rate: ArrayLike = 0.0,
    dividend: ArrayLike = 0.0,
    option: ArrayLike = "call",
) -> Any:
    """The volatility at which `black_scholes` gives a call's or a put's price.

    A price outside the no-arbitrage bounds is an error, and one on the lower bound gives 0.
    """
    sign, price, spot, strike, years, rate, dividend = _checked(
        option, price=price, spot=spot, strike=strike, years=years, rate=rate, dividend=dividend
    )
    _require("years", years, years > 0, "should be above zero: at expiry any volatility fits")
    share, cash = spot * np.exp(-dividend * years), strike * np.exp(-rate * years)
    low, high = _bounds(sign, share, cash)
    inside = (price >= low - 1e-14 * high) & (price < high)
    if not inside.all():
        bounds = f"from {low[~inside][0]:.10g} to under {high[~inside][0]:.10g}"
        _require("price", price, inside, f"should be within the no-arbitrage bounds, {bounds}")
    # By parity, the time value is the price of whichever option is out of the money.
    inputs = np.stack([np.where(share > cash, -1.0, 1.0), share, cash, price - low])
    return _in_blocks(_implied_spread, inputs)[0] / np.sqrt(years)


def volatility_or_nan(
    price: Any, spot: Any, strike: Any, years: Any, sign: Any, rate: Any = 0.0, dividend: Any = 0.0
) -> np.ndarray:
    """For market quotes: NaN where a price is missing, or no volatility under 500% gives it."""
    share, cash = spot * np.exp(-dividend * years), strike * np.exp(-rate * years)
    low, high = _bounds(sign, share, cash)
    inside = (low < price) & (price < high) & (years > 0)
    known = (np.broadcast_to(x, inside.shape)[inside] for x in (price, share, cash, years, sign))
    *terms, signs = known
    found = np.full(inside.shape, np.nan)
    found[inside] = implied_volatility(*terms, option=np.where(signs > 0, "call", "put"))
    return np.where(found < 5, found, np.nan)


def _bounds(sign: Any, share: Any, cash: Any) -> tuple[Any, Any]:
    """On an option's price, from today's value of the share and of the strike."""
    return np.maximum(sign * (share - cash), 0), np.where(sign > 0, share, cash)


@compiled
def _valuation(block: Array, digital: bool) -> Array:
    sign, strike, *conditions = block

    def value(now: Conditions) -> Array:
        over, formula = sign * (now.forward - strike), chance_in_the_money if digital else black
        payoff = over > 0 if digital else jnp.maximum(over, 0)
        uncertain = formula(sign, now.forward, strike, now.spread, tail_cdf)
        return now.discount * jnp.where(now.spread > 0, uncertain, payoff)

    now = Conditions(*conditions)
    price, delta, gamma, vega, vanna = differentiate(value, now)
    theta, rho = -sensitivity(value, now, "years")[1], sensitivity(value, now, "rate")[1]
    return jnp.stack(Valuation(price, delta, gamma, vega, theta, rho, vanna))


@compiled
def _implied_spread(block: Array) -> Array:
    """Bisection on the log of the spread, which cannot fail however flat the price is."""
    sign, share, cash, price = block

    def halve(index: Array, low: Array) -> Array:
        middle = low + (_LOG_SPREADS[1] - _LOG_SPREADS[0]) * 0.5 ** (index + 1)
        return jnp.where(black(sign, share, cash, jnp.exp(middle), tail_cdf) < price, middle, low)

    found = jax.lax.fori_loop(0, 54, halve, jnp.full_like(price, _LOG_SPREADS[0]))
    return jnp.where(price > 0, jnp.exp(found), 0)[None]


def _checked(option: ArrayLike, **numbers: ArrayLike) -> np.ndarray:
    """The option's sign and then the numbers, broadcast and stacked."""
    words = np.asarray(option)
    _require("option", words, np.isin(words, ["call", "put"]), "should be 'call' or 'put'")
    arrays = {"option": np.where(words == "call", 1.0, -1.0)}
    for key, given in numbers.items():
        try:
            values = arrays[key] = np.asarray(given, np.float64)
        except TypeError, ValueError:
            raise SpecError(key, f"should be a number or an array, got {given!r:.80}") from None
        holds, problem = _RULES[key]
        _require(key, values, np.isfinite(values), "should be a finite number")
        _require(key, values, holds(values), problem)
    try:
        return np.stack(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{key} {x.shape}" for key, x in arrays.items() if x.ndim)
        raise InputError(f"these shapes do not broadcast together: {shapes}") from None


def _require(key: str, values: np.ndarray, holds: np.ndarray, problem: str) -> None:
    if not holds.all():
        index = np.argwhere(~holds)[0].tolist()
        where = f" at index {index}" if index else ""
        raise SpecError(key, f"{problem}, got {values.item(*index)!r}{where}")


def _in_blocks(function: Callable[[Any], Array], inputs: np.ndarray) -> np.ndarray:
    flat = inputs.reshape(len(inputs), -1)
    count = flat.shape[1]
    size = _BLOCKS[count > 16 * _BLOCKS[0]]
    padded = np.pad(flat, [(0, 0), (0, -count % size if count else size)], constant_values=1)
    with jax.enable_x64():
        blocks = [function(block) for block in np.split(padded, padded.shape[1] // size, axis=1)]
    return np.concatenate(blocks, axis=1)[:, :count].reshape(len(blocks[0]), *inputs.shape[1:])
