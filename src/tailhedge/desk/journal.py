"""The journal: one SQLite file that holds all of a desk, and is only ever added to."""

import contextlib
import datetime as dt
import hashlib
import json
import os
import sqlite3
import urllib.parse
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tailhedge.errors import InputError, TailhedgeError

NAME = "journal.sqlite"
FORMAT = 2
_APPLICATION = int.from_bytes(b"thdk")
_WAIT = 60.0
"""Seconds to wait for another process's write."""
_PAGE = 500
_SCHEMA = (
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, recorded TEXT NOT NULL, decided TEXT,
        inputs TEXT NOT NULL, outputs TEXT NOT NULL, state TEXT)""",
    "CREATE UNIQUE INDEX one_decision_at_a_time ON entries (decided) WHERE decided IS NOT NULL",
    "CREATE INDEX states ON entries (id) WHERE state IS NOT NULL",
    "CREATE INDEX kinds ON entries (kind)",
    "CREATE TABLE documents (hash TEXT PRIMARY KEY, body TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_ENTRY = "SELECT id, kind, recorded, inputs, outputs, {} FROM entries"


class JournalError(TailhedgeError):
    """The journal cannot be read or written, so nothing was decided."""


class Damaged(JournalError):
    """Something in the journal is not as it was written."""


class Entry(NamedTuple):
    id: int
    kind: str
    recorded: str
    """When it was written, in UTC."""
    inputs: Any
    outputs: Any
    state: Any


class Transaction:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._run, self._path = connection.execute, path

    def state(self) -> Any:
        query = "SELECT id, state FROM entries WHERE state IS NOT NULL ORDER BY id DESC LIMIT 1"
        if (row := self._run(query).fetchone()) is None:
            raise self._lost()
        return self._parsed(*row)

    def change_before(self, id: int) -> Entry:
        """The last earlier entry that has a state."""
        query = " WHERE state IS NOT NULL AND id < ? ORDER BY id DESC LIMIT 1"
        if not (found := self._entries(_ENTRY.format("state") + query, id)):
            raise self._lost()
        return found[0]

    def standing(self, before: int | None = None) -> Iterator[Entry]:
        """Yield the earlier entries that have a state and are not void, newest first."""
        before = before or self.last_id() + 1
        while True:
            entry = self.change_before(before)
            before = min(entry.inputs["entry"], entry.id) if entry.kind == "void" else entry.id
            if entry.kind != "void":
                yield entry
            if entry.kind == "open":
                return

    def since_decision(self, before: int | None = None) -> list[Entry]:
        """List what stands from the newest entry back to the last decision, or to the opening."""
        found = []
        for entry in self.standing(before):
            found.append(entry)
            if entry.kind == "decision":
                break
        return found

    def trades(self, key: str, value: str) -> list[Entry]:
        """List the fills and added trades that stand, and have this value among their inputs."""
        query = " WHERE kind IN ('fill', 'add') AND json_extract(inputs, ?) = ?"
        found, voided = (
            self._entries(_ENTRY.format("NULL") + query, f"$.{key}", value),
            self.voided(),
        )
        return [entry for entry in found if entry.id not in voided]

    def decision_at(self, time: str) -> Entry | None:
        """The one that stands, if any."""
        last = self._last_at(time)
        return None if last is None or last.id in self.voided(after=last.id) else last

    def voided(self, after: int = 0) -> dict[int, int]:
        """For each void entry, the later one that made it so."""
        voids = self._entries(_ENTRY.format("NULL") + " WHERE kind = 'void' AND id > ?", after)
        return {void.inputs["entry"]: void.id for void in voids}

    def entries(self, after: int, states: bool) -> list[Entry]:
        query = _ENTRY.format("state" if states else "NULL") + " WHERE id > ? ORDER BY id LIMIT ?"
        return self._entries(query, after, _PAGE)

    def last_id(self) -> int:
        return self._run("SELECT max(id) FROM entries").fetchone()[0] or 0

    def count(self, kind: str) -> int:
        return self._run("SELECT count(*) FROM entries WHERE kind = ?", (kind,)).fetchone()[0]

    def append(self, kind: str, inputs: Any, outputs: Any, state: Any = None) -> int:
        now = dt.datetime.now(dt.UTC).isoformat(timespec="milliseconds")
        decided = _instant(inputs["time"]) if kind == "decision" else None
        if decided and (last := self._last_at(inputs["time"])) and last.id in self.voided(last.id):
            decided += f" after {last.id}"  # The void one keeps its place in the unique index.
        if self._run("PRAGMA user_version").fetchone()[0] < FORMAT:
            self._run(f"PRAGMA user_version = {FORMAT}")  # An older release would misread this row.
        row = kind, now, decided, _json(inputs), _json(outputs), state and _json(state)
        return self._run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def store(self, document: Any) -> str:
        """Keep a spec, a calendar or a policy, and give the hash by which entries name it."""
        body = _json(document)
        self._run("INSERT OR IGNORE INTO documents VALUES (?, ?)", (_hash(body), body))
        return _hash(body)

    def document(self, name: str) -> Any:
        row = self._run("SELECT body FROM documents WHERE hash = ?", (name,)).fetchone()
        if row is None or _hash(str(row[0])) != name:
            raise Damaged(
                f"{self._path}: the stored document {name[:12]} is missing or has changed; "
                "restore the journal from a copy"
            )
        return json.loads(row[0])

    def _last_at(self, time: str) -> Entry | None:
        query = _ENTRY.format("NULL") + " WHERE decided BETWEEN ? AND ?"
        found = self._entries(query, _instant(time), _instant(time) + "~")
        return max(found, key=lambda entry: entry.id, default=None)

    def _lost(self) -> Damaged:
        return Damaged(f"{self._path} has lost its entries; restore it from a copy")

    def _entries(self, query: str, *values: Any) -> list[Entry]:
        return [
            Entry(id, kind, recorded, *(text and self._parsed(id, text) for text in texts))
            for id, kind, recorded, *texts in self._run(query, values)
        ]

    def _parsed(self, id: int, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError, TypeError:
            raise Damaged(f"{self._path}: entry {id} is damaged; restore it from a copy") from None


class Journal:
    """Each transaction has a connection of its own, so threads and forks can share a journal.

    SQLite's rollback journal is kept: a write-ahead log needs memory that all writers share, which
    the machines on a network drive do not.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder.absolute() / NAME

    def check_free(self) -> None:
        """An opening that was cut short leaves an empty database, which is free."""
        nearest = next(folder for folder in self.path.parents if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"cannot make {self.folder}: {nearest} is not a folder")
        if self.path.exists():
            with self._connected("rw") as connection:
                self._check_empty(connection)

    @contextlib.contextmanager
    def creating(self) -> Generator[Transaction]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {self.folder}: {error.strerror}") from None
        with self._connected("rwc", "IMMEDIATE") as connection:
            self._check_empty(connection)
            for statement in _SCHEMA:
                connection.execute(statement)
            yield Transaction(connection, self.path)

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Generator[Transaction]:
        """A writer waits for any other. What it adds is on disk once the block has ended."""
        missing = InputError(f"{self.folder} is not a desk; make one with `tailhedge desk open`")
        if not self.path.is_file():
            raise missing
        with self._connected("rw", "IMMEDIATE" if write else "DEFERRED") as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise missing
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise InputError(
                    f"{self.path} is in format {found}, and this tailhedge reads up to {FORMAT}; "
                    "upgrade tailhedge"
                )
            yield Transaction(connection, self.path)

    def entries(self, after: int = 0, states: bool = False) -> Iterator[Entry]:
        """Oldest first. They are read in pages, so that a long read never holds up a decision."""
        while True:
            with self.transaction() as journal:
                page = journal.entries(after, states)
            if not page:
                return
            yield from page
            after = page[-1].id

    def copy_to(self, other: Journal) -> None:
        with other.creating():
            pass
        with self._connected("rw") as source, other._connected("rw", None) as target:
            source.backup(target)

    @contextlib.contextmanager
    def _connected(self, mode: str, lock: str | None = "DEFERRED") -> Generator[sqlite3.Connection]:
        # With its separators escaped too, a Windows share's server is not read as the URI's host.
        uri = f"file:{urllib.parse.quote(os.fsencode(self.path), safe='')}?mode={mode}"
        try:
            connection = sqlite3.connect(uri, timeout=_WAIT, uri=True, isolation_level=None)
            with contextlib.closing(connection):  # Closing undoes whatever was not committed.
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.execute("PRAGMA synchronous = EXTRA")
                # On macOS, a plain fsync leaves the data in the drive's cache.
                connection.execute("PRAGMA fullfsync = ON")
                if lock:
                    connection.execute(f"BEGIN {lock}")
                yield connection
                connection.commit()
        except sqlite3.OperationalError as error:
            raise JournalError(
                f"cannot use {self.path}: {error}. Nothing was recorded or decided; check the "
                "disk's space and the file's permissions, and try again"
            ) from None
        except sqlite3.DatabaseError as error:
            raise Damaged(f"{self.path} is damaged ({error}); restore it from a copy") from None

    def _check_empty(self, connection: sqlite3.Connection) -> None:
        if connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise InputError(
                f"{self.folder} is already a desk, and a journal is never replaced; "
                "choose another folder"
            )


def plain(content: Any) -> Any:
    """As it will read back from the journal, with dates and paths as text."""
    return json.loads(json.dumps(content, default=str))


def _instant(time: str) -> str:
    return dt.datetime.fromisoformat(time).astimezone(dt.UTC).isoformat()


def _json(content: Any) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"))


def _hash(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()
