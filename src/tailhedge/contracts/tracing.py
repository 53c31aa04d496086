"""Trying a user's payoff once, so that a mistake in it is explained before anything compiles."""

import threading
from collections.abc import Callable

import jax
import jax.numpy as jnp

from tailhedge.contracts.legs import Leg, Setting
from tailhedge.errors import SpecError

# No schedule has this many dates, so a reduction over the wrong axis shows.
_PATHS = 10_007
_NOT_TRACEABLE = (
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
)
_CHECK, _SETTING = "jax_check_static_indices", threading.Lock()


def check_traceable(leg: Leg, setting: Setting) -> None:
    def pay(spot: jax.Array) -> jax.Array:
        now = setting.opening._replace(spot=spot, step=jnp.asarray(setting.steps))
        memory = leg.remember(leg.first_memory(spot, setting.horizon), now)
        return jnp.asarray(leg.settle(memory, now))

    try:
        paid = _traced(pay)
    except _NOT_TRACEABLE as error:
        raise SpecError(
            "",
            "a payoff is compiled, so write it with jax.numpy and for all paths at once: "
            "jnp.maximum for np.maximum or max, and jnp.where for `if` or a mask",
        ) from error
    except IndexError as error:
        raise SpecError(
            "", f"the payoff reads past its prices, which are steps 0 to {setting.steps}: {error}"
        ) from error
    if paid.shape != (_PATHS,):
        raise SpecError(
            "",
            f"a payoff should give one number for each path; for {_PATHS} paths it gave shape "
            f"{paid.shape}. Dates are the last axis: prices[:, -1], prices.max(axis=1)",
        )


def _traced(pay: Callable[[jax.Array], jax.Array]) -> jax.ShapeDtypeStruct:
    """Unless told to check, JAX quietly reads the last price for a date past the end."""
    with _SETTING:
        before = jax.config.values[_CHECK]
        jax.config.update(_CHECK, True)
        try:
            return jax.eval_shape(pay, jax.ShapeDtypeStruct((_PATHS,), jnp.result_type(float)))
        finally:
            jax.config.update(_CHECK, before)
