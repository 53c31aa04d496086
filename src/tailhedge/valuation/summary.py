"""What is kept of a path when its payoff names no state of its own."""

from typing import Any, NamedTuple, Self


class Summary(NamedTuple):
    """Each has shape (paths,), in NumPy or JAX."""

    spot: Any
    high: Any
    low: Any
    squares: Any
    """The sum of squared returns."""
    linear: Any
    """The price moves so far, each weighted by its mean effect on the payoff. For an Asian this is
    the expected average; for a forward start, the move since the start."""

    @classmethod
    def first(cls, spot: Any) -> Self:
        return cls(spot, spot, spot, 0 * spot, 0 * spot)

    def after(self, spot: Any, loading: Any) -> Summary:
        xp, move = spot.__array_namespace__(), spot - self.spot
        # Unlike a log return, this one stays finite when a rate crosses zero.
        change = 2 * move / (abs(spot) + abs(self.spot) + 1e-30)
        high, low = xp.maximum(self.high, spot), xp.minimum(self.low, spot)
        return Summary(spot, high, low, self.squares + change**2, self.linear + loading * move)

    @property
    def features(self) -> list[Any]:
        return [self.linear, self.high - self.spot, self.spot - self.low, self.squares]
