"""Refusing a job that cannot fit in memory, before it starts."""

from collections.abc import Mapping

import psutil

from tailhedge.errors import SpecError


def require_memory(needs: Mapping[str, float]) -> None:
    """`needs` gives bytes by the spec key that sets them. The error names the largest."""
    total, available = sum(needs.values()), psutil.virtual_memory().available
    if total > available:
        raise SpecError(
            max(needs, key=needs.__getitem__),
            f"this size needs about {total / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            "is free; choose a smaller one",
        )
