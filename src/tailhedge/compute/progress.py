"""How a long job says where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Told the name of a stage and the share of it that is done."""


def quiet(stage: str, done: float) -> None:
    """Show no progress."""
