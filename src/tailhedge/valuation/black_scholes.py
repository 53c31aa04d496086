"""Black-Scholes values and greeks of European calls and puts."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.valuation.greeks import Conditions, Greeks


def normal_cdf(x: Array) -> Array:
    # Three times as fast as erfc, and marks need only absolute accuracy.
    return 0.5 + 0.5 * jax.lax.erf(x / math.sqrt(2))


def normal_pdf(x: Array) -> Array:
    return jnp.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def vanilla(sign: Any, strike: Any, now: Conditions) -> Greeks:
    """`sign` is 1 for a call and -1 for a put."""
    spread = now.spread
    d1 = jnp.log(now.forward / strike) / spread + spread / 2
    d2 = d1 - spread
    kept = jnp.exp(-now.dividend * now.years)
    delta = sign * kept * normal_cdf(sign * d1)
    density = kept * normal_pdf(d1)
    return Greeks(
        value=now.spot * delta - sign * strike * now.discount * normal_cdf(sign * d2),
        delta=delta,
        gamma=density / (now.spot * spread),
        vega=density * now.spot * jnp.sqrt(now.years),
        vanna=-density * d2 / now.volatility,
    )
