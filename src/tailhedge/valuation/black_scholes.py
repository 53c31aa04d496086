"""Black-Scholes values of calls, puts and digitals. `sign` is 1 for a call and -1 for a put."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from tailhedge.compute.arrays import erf, erfc, namespace
from tailhedge.valuation.greeks import Conditions, Greeks


def normal_cdf(x: Array) -> Array:
    # Three times as fast as erfc, and marks need only absolute accuracy.
    return 0.5 + 0.5 * erf(x / math.sqrt(2))


def normal_pdf(x: Array) -> Array:
    return namespace(x).exp(-x * x / 2) / math.sqrt(2 * math.pi)


def tail_cdf(x: Array) -> Array:
    """`normal_cdf`, accurate relative to its size however small that is."""
    return 0.5 * erfc(-x / math.sqrt(2))


def black(
    sign: Any, forward: Any, strike: Any, spread: Any, cdf: Callable[[Array], Array] = normal_cdf
) -> Array:
    """The mean payoff of an option on a lognormal amount. A strike under zero is sure to be met."""
    return _black(cdf, sign, forward, strike, spread)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _black(*terms: Any) -> Array:
    return _black_and_slopes(*terms)[0]


@functools.partial(_black.defjvp, symbolic_zeros=True)
def _black_moved(cdf: Any, at: Any, moves: Any) -> tuple[Array, Any]:
    """Autodiff would work out terms that cancel, which doubles the time of every greek."""
    value, *slopes = _black_and_slopes(cdf, *at)
    pairs = zip(slopes, moves[1:], strict=True)
    return value, sum(slope * move for slope, move in pairs if not isinstance(move, SymbolicZero))


def _black_and_slopes(cdf: Any, sign: Any, forward: Any, strike: Any, spread: Any) -> Any:
    """The slopes are by forward, strike and spread."""
    uncertain = strike > 0
    d1 = jnp.log(forward / jnp.where(uncertain, strike, forward)) / spread + spread / 2
    shares, cash = (
        jnp.where(uncertain, sign * cdf(sign * d), (1 + sign) / 2) for d in (d1, d1 - spread)
    )
    by_spread = jnp.where(uncertain, forward * normal_pdf(d1), 0)
    return forward * shares - strike * cash, shares, -cash, by_spread


def chance_in_the_money(
    sign: Any, forward: Any, strike: Any, spread: Any, cdf: Callable[[Array], Array] = normal_cdf
) -> Array:
    return cdf(sign * (jnp.log(forward / strike) / spread - spread / 2))


def vanilla(sign: Any, strike: Any, now: Conditions) -> Greeks:
    """Written out, because most runs mark nothing else and this compiles fastest."""
    xp = namespace(strike, now)
    strike, spread = strike + now.displacement, now.spread
    d1 = xp.log(now.forward / strike) / spread + spread / 2
    d2 = d1 - spread
    kept = xp.exp(-now.dividend * now.years)
    delta = sign * kept * normal_cdf(sign * d1)
    density = kept * normal_pdf(d1)
    return Greeks(
        value=now.spot * delta - sign * strike * now.discount * normal_cdf(sign * d2),
        delta=delta,
        gamma=density / (now.spot * spread),
        vega=density * now.spot * xp.sqrt(now.years),
        vanna=-density * d2 / now.volatility,
    )
