"""Hedge instruments."""

from typing import ClassVar

from tailhedge.spec.part import Part


class Hedge(Part):
    """Something that may be traded on every date."""

    selector: ClassVar[str] = "type"


class Spot(Hedge):
    """The underlying itself. It earns its dividend and is financed at the interest rate."""

    tag: ClassVar[str] = "spot"
