"""Options on a weighted sum of several assets."""

from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.contracts.legs import Leg, Option, Setting, Valuer, sign_of
from tailhedge.errors import SpecError
from tailhedge.spec.fields import NonNegative, Positive
from tailhedge.valuation.black_scholes import vanilla
from tailhedge.valuation.greeks import Conditions, Greeks


class Basket(Leg):
    """A call or put on a weighted sum of the market's assets."""

    tag: ClassVar[str] = "basket"

    strike: Positive
    weights: Annotated[tuple[NonNegative, ...], Field(min_length=2)]
    """The units of each asset, in the market's order."""
    option: Option = "call"

    def check(self) -> None:
        if not any(self.weights):
            raise SpecError("weights", "at least one should be above zero")
        if self.asset:
            raise SpecError("asset", "a basket picks its assets with `weights`; leave this out")

    def underlying(self, assets: int) -> np.ndarray:
        if len(self.weights) != assets:
            raise SpecError(
                "weights", f"give one for each asset; the market has {assets}, got "
                f"{len(self.weights)}",
            )  # fmt: skip
        return np.array(self.weights)

    def settle(self, memory: Any, now: Conditions) -> Array:
        return jnp.maximum(sign_of(self.option) * (now.spot - self.strike), 0)

    def features(self, memory: Any, now: Conditions) -> list[Array]:
        return [now.spot - self.strike]

    def valuer(self, setting: Setting) -> Valuer | None:
        return self

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        return vanilla(sign_of(self.option), self.strike, now)
