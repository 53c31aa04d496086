"""Bringing a spec that an earlier release saved to today's form, with the meaning that it had."""

from collections.abc import Mapping
from typing import Any

type Table = dict[str, Any]


def upgraded(table: Table, versions: Mapping[str, str]) -> Table:
    """`versions` are those that the run's summary records."""
    if versions["tailhedge"] == "0.1.0":
        table = table | {"book": [_cut_at_comment(leg) for leg in table["book"]]}
    if "sort_book" not in table and "class" in {*table["market"]}.union(*table["book"]):
        # A subclass then kept all its parent's formulas, and the network was trained on those.
        table = table | {"trust_subclasses": True}
    # Before this key, a network saw the path state of the legs in the order that they were listed.
    return {"sort_book": False} | table


def _cut_at_comment(leg: Table) -> Table:
    """Release 0.1.0 joined a formula's lines first, so a comment hid all the lines after it."""
    read, _, comment = leg.get("formula", "").partition("#")
    return leg | {"formula": read.strip()} if "\n" in comment.strip() else leg
