"""Black-Scholes values of calls, puts and digitals. `sign` is 1 for a call and -1 for a put."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import erf, namespace
from tailhedge.valuation.greeks import Conditions, Greeks


def normal_cdf(x: Array) -> Array:
    # Three times as fast as erfc, and marks need only absolute accuracy.
    return 0.5 + 0.5 * erf(x / math.sqrt(2))


def normal_pdf(x: Array) -> Array:
    return namespace(x).exp(-x * x / 2) / math.sqrt(2 * math.pi)


def tail_cdf(x: Array) -> Array:
    """`normal_cdf`, accurate relative to its size however small that is."""
    return 0.5 * jax.lax.erfc(-x / math.sqrt(2))


def black(
    sign: Any, forward: Any, strike: Any, spread: Any, cdf: Callable[[Array], Array] = normal_cdf
) -> Array:
    """The mean payoff of an option on a lognormal amount. A strike under zero is sure to be met."""
    d1 = jnp.log(forward / jnp.where(strike > 0, strike, forward)) / spread + spread / 2
    value = sign * (forward * cdf(sign * d1) - strike * cdf(sign * (d1 - spread)))
    return jnp.where(strike > 0, value, (1 + sign) / 2 * (forward - strike))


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
