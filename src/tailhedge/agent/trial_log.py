"""The record of which agents were tried on which test bars, kept beside the runs."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jax
import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from tailhedge.agent.network import QNetwork
from tailhedge.checkpoints import Folder
from tailhedge.errors import InputError

FILE = "agent-trials.jsonl"
_MARKS = 32


def agent_id(network: QNetwork) -> str:
    """Name an agent by its weights, so that the same training run again is no new trial."""
    weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(network))
    return hashlib.sha256(weights).hexdigest()[:16]


@dataclass(frozen=True)
class Entry:
    """Some agents, and a sample of the moves of the test span that they were trained for."""

    agents: list[str]
    marks: dict[str, float]
    format: int = 1

    @classmethod
    def of(cls, agents: Iterable[str], moves: pd.Series) -> Self:
        """`moves` are indexed by the time at which they end."""
        moved = moves[moves != 0] if moves.any() else moves
        marks = moved.iloc[np.linspace(0, len(moved) - 1, _MARKS).astype(int)]
        times = pd.DatetimeIndex(marks.index)
        return cls(sorted(set(agents)), dict(zip(map(str, times), marks.tolist(), strict=True)))

    def shares_bars(self, moves: pd.Series) -> bool:
        """Another file name, a longer history or a shifted split leaves the bars the same."""
        theirs = moves.reindex(pd.DatetimeIndex(list(self.marks))).to_numpy()
        same = np.isclose(theirs, list(self.marks.values()), rtol=0.01, atol=1e-9)
        return bool(same.sum() > max(np.isfinite(theirs).sum() / 2, 1))


_ENTRY = TypeAdapter(Entry)
_THIS_PROCESS: list[Entry] = []


class TrialLog:
    """The log in a folder of runs. With no folder, it lasts as long as this process."""

    def __init__(self, folder: Folder) -> None:
        self.file = None if folder is None else Path(folder) / FILE

    @property
    def writable(self) -> bool:
        if self.file is None:
            return True
        nearest = next(path for path in (self.file, *self.file.resolve().parents) if path.exists())
        return os.access(nearest, os.W_OK)

    def entries(self) -> list[Entry]:
        if self.file is None:
            return list(_THIS_PROCESS)
        entries = []
        lines = self.file.read_bytes().splitlines() if self.file.is_file() else []
        for number, line in enumerate(lines, 1):
            try:
                entries += [_ENTRY.validate_json(line)] if line.strip() else []
            except ValidationError:
                problem = "this record of earlier trials is damaged; repair or delete the line"
                raise InputError(f"{self.file}, line {number}: {problem}") from None
        return entries

    def add(self, entry: Entry) -> None:
        """Append an entry, unless its agents are on record for the same bars."""
        known = {a for each in self.entries() if each.marks == entry.marks for a in each.agents}
        new = Entry(sorted(set(entry.agents) - known), entry.marks)
        if not new.agents or not self.writable:
            return
        if self.file is None:
            _THIS_PROCESS.append(new)
            return
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            # One appended write stays whole when several runs finish together.
            with self.file.open("ab", buffering=0) as file:
                file.write(_ENTRY.dump_json(new) + b"\n")
        except OSError as error:
            raise InputError(f"cannot write {self.file}: {error.strerror}") from None

    def tally(self, agents: Iterable[str], moves: pd.Series) -> list[str]:
        """Record these agents, and give all that have been tried on the same bars."""
        entry = Entry.of(agents, moves)
        self.add(entry)
        earlier = (a for each in self.entries() if each.shares_bars(moves) for a in each.agents)
        return sorted({*entry.agents, *earlier})
