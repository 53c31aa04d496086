"""The shares and futures that a book file lists beside its options."""

from collections.abc import Iterable

from tailhedge.contracts.hedges import Spot
from tailhedge.desk.inputs import tidy
from tailhedge.desk.terms import Terms
lazy from tailhedge.desk.legs import Positions


def hedge_held(
    terms: Terms, legs: Iterable[object], key: str
) -> tuple[float | None, list[tuple[str, str]]]:
    """Give the file's position in the desk's hedge, if any, and doubts about what else it holds."""
    if not isinstance(legs, Positions):
        return None, []
    others = {name: size for name, size in legs.futures.items() if size}
    held = None
    if isinstance(terms.hedge, Spot):
        held = None if legs.shares is None else tidy(legs.shares / terms.hedge.multiplier)
    else:
        held = tidy(others.popitem()[1]) if len(others) == 1 else None
        others |= {"shares": legs.shares} if legs.shares else {}
    if not others:
        return held, []
    listed = ", ".join(f"{size:,.12g} {name[:30]}" for name, size in list(others.items())[:5])
    problem = f"the file also holds {listed!r}, whose delta a desk with this one hedge leaves out"
    return held, [(key, problem)]
