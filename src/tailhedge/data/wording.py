"""Pieces of messages that the readers share."""

import json
from collections.abc import Iterable


def option(name: str, value: str | bool) -> str:
    """A setting as a spec key and as a flag, since a message cannot know which its reader uses."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"{name} = {json.dumps(value)} (--{'' if value else 'no-'}{flag})"
    quoted = json.dumps(value, ensure_ascii=False)
    return f"{name} = {quoted} (--{flag} {value if value.isalnum() else quoted})"


def quote(cell: object) -> str:
    """A user's text, cut short and with control characters escaped."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[object], limit: int = 12) -> str:
    items = list(names)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quote, items[:limit])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
