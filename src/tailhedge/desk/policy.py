"""A trained policy with the record of how it was validated, as the journal stores it."""

import dataclasses
from typing import Any, Self

import numpy as np

from tailhedge.compute.layers import Layer
from tailhedge.desk.state import Leg
from tailhedge.hedging.frictions import Envelope
from tailhedge.hedging.policies import Rule, Shared
from tailhedge.hedging.policies.shared import Scales


@dataclasses.dataclass(frozen=True)
class Validated:
    network: Shared
    envelope: Envelope
    revision: int
    """Of the book that it was trained for."""
    skews: dict[str, float]
    """Each leg's volatility over the market's in training, by name."""
    validation: dict[str, Any]

    def objections(self, revision: int, legs: list[Leg], volatility: float) -> list[str]:
        """What keeps it from deciding for a book, besides the envelope that the step checks."""
        causes = {
            "leg_volatility": self.strays(legs, volatility),
            "book_changed": revision != self.revision,
            "not_valid": not self.passed,
        }
        return [cause for cause, holds in causes.items() if holds]

    def strays(self, legs: list[Leg], volatility: float) -> list[str]:
        """The legs whose own volatility has left the range that they were trained over."""
        low, high = self.envelope.volatility
        if not low <= volatility <= high:
            return []  # the market's own is the cause
        ratios = (
            (leg["name"], leg["skew"] / self.skews.get(leg["name"], leg["skew"])) for leg in legs
        )
        return [name for name, x in ratios if not low <= x * volatility <= high]

    @property
    def passed(self) -> bool:
        return self.validation["passed"]

    def to_document(self) -> dict[str, Any]:
        network = self.network
        return {
            "network": network.to_table(),
            "rule": network.rule.to_table(),
            "scales": {name: _stored(x) for name, x in network.scales._asdict().items()},
            "layers": [[_stored(x) for x in layer] for layer in network.layers],
            "range": self.envelope._asdict(),
            "revision": self.revision,
            "skews": self.skews,
            "validation": self.validation,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        network = Shared.from_table(document["network"]).replace(
            rule=Rule.from_table(document["rule"]),
            scales=Scales(**{name: _array(x) for name, x in document["scales"].items()}),
            layers=tuple(Layer(*map(_array, layer)) for layer in document["layers"]),
        )
        envelope = Envelope(**{name: tuple(ends) for name, ends in document["range"].items()})
        return cls(
            network, envelope, *(document[key] for key in ("revision", "skews", "validation"))
        )


def _stored(array: Any) -> dict[str, Any]:
    return {"shape": np.shape(array), "values": np.ravel(array).tolist()}


def _array(stored: dict[str, Any]) -> np.ndarray:
    return np.array(stored["values"], float).reshape(stored["shape"])
