"""Black-Scholes values that depend on the highest or lowest of prices seen on discrete dates.

A path that ends short of a barrier may still have touched it on an earlier date. The chance of
that comes from the reflection principle, with the mirror moved out by the mean overshoot of a
random walk (Siegmund's correction). `side` is 1 for a high and -1 for a low.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tailhedge.valuation.black_scholes import black, normal_cdf, tail_cdf
from tailhedge.valuation.greeks import Conditions

# In standard deviations of one step. The overshoot is -zeta(1/2) / sqrt(2 pi) from far away and
# 1 / sqrt(2) from the barrier itself; the decay gives the walk's renewal function its true slope
# there. Without the second term, delta beside a barrier is 30% too large.
_OVERSHOOT = 0.5826
_EXTRA = 1 / math.sqrt(2) - _OVERSHOOT
_DECAY = 2.07
_FAR_TAIL = -9.0
_SMALL_CARRY = 0.03


def surviving(
    side: Any, barrier: Any, level: Any, now: Conditions, in_shares: bool = False
) -> Array:
    """The chance of never touching a barrier, and ending at least as far from it as `level`.

    `in_shares` gives the chance under the measure that counts value in the underlying.
    """
    spread, one_step = now.spread, now.steps_left**-0.5
    distance = side * jnp.log(barrier / now.spot) / spread
    end = side * jnp.log(level / now.spot) / spread
    carry = (now.rate - now.dividend) * now.years / spread
    drift = side * (carry + spread / 2 if in_shares else carry - spread / 2)
    mirror = distance + one_step * (_OVERSHOOT + _EXTRA * jnp.exp(-_DECAY * distance / one_step))
    touched = _scaled_cdf(2 * drift * mirror, end - 2 * mirror - drift)
    return normal_cdf(end - drift) - _before_expiry(now) * touched


def excess(side: Any, level: Any, now: Conditions) -> Array:
    """How far, on average, the most extreme price to come goes beyond `level`.

    This is the chance of touching, integrated over all barriers beyond `level`.
    """
    spread, step_spread = now.spread, now.spread * now.steps_left**-0.5
    gap, shift = jnp.log(level / now.spot), side * _OVERSHOOT * step_spread
    power = 2 * (now.rate - now.dividend) / now.volatility**2
    scale, mirrored = -(power + 1) * shift, gap + 2 * shift
    # The formula is (f(power) - f(0)) / power, which near zero carry is f' half way there.
    small = jnp.abs(power * spread) < _SMALL_CARRY
    power = jnp.where(small, power / 2, power)
    centre, tilt = spread / 2 - mirrored / spread, power * spread / 2
    first = _scaled_cdf(scale + tilt * spread, side * (centre + tilt))
    second = _scaled_cdf(scale + power * mirrored, side * (centre - tilt))
    density = _scaled_pdf(scale + tilt * spread, centre + tilt)
    earlier = jnp.where(
        small,
        side * (spread**2 / 2 * first - mirrored * second) + spread * density,
        side * (first - second) / jnp.where(small, 1, power),
    )
    beside = 2 * _EXTRA / _DECAY * jnp.exp(-_DECAY * side * gap / step_spread)
    earlier -= beside * density * step_spread**2 / spread
    return black(side, now.forward, level, spread) + _before_expiry(now) * now.spot * earlier


def _before_expiry(now: Conditions) -> Array:
    """Fades the reflection out over the last dates. With one left, the value is then exact."""
    return 1 - now.steps_left**-2


def _scaled_pdf(exponent: Array, x: Array) -> Array:
    return jnp.exp(exponent - x * x / 2) / math.sqrt(2 * math.pi)


@jax.custom_jvp
def _scaled_cdf(exponent: Array, x: Array) -> Array:
    """exp(exponent) N(x), whose factors overflow and vanish when carry dwarfs volatility."""
    far, inverse = x < _FAR_TAIL, 1 / (x * x)
    series = _scaled_pdf(exponent, x) * (1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse)))
    # The compiler keeps a quotient, where it would work anything else out again for each greek.
    return jnp.where(far, series, jnp.exp(exponent) * tail_cdf(x)) / jnp.where(far, -x, 1)


@_scaled_cdf.defjvp
def _scaled_cdf_slope(at: Any, moves: Any) -> tuple[Array, Array]:
    value = _scaled_cdf(*at)
    return value, value * moves[0] + _scaled_pdf(*at) * moves[1]
