"""Kinds of number that spec keys take, each with the range that catches a slip of units."""

from typing import Annotated

from pydantic import AfterValidator, Field


def fraction_below(limit: float, example: str) -> AfterValidator:
    """Refuse a number so large that it must have been written in percent or basis points."""

    def check(value: float) -> float:
        if abs(value) >= limit:
            raise ValueError(f"should be a fraction under {limit:g} ({example})")
        return value

    return AfterValidator(check)


# Simulation is in float32, whose squares overflow past 1e19.
Amount = Annotated[float, Field(ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(gt=0, le=1e12)]
NonNegative = Annotated[float, Field(ge=0, le=1e12)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0, le=10**15)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Widths = Annotated[tuple[Annotated[int, Field(gt=0, le=4096)], ...], Field(max_length=16)]
Volatility = Annotated[float, Field(gt=0), fraction_below(5, "write 0.20 for 20%")]
Rate = Annotated[float, fraction_below(1, "write 0.05 for 5% a year")]
