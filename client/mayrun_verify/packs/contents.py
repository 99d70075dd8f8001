"""A pack's events and lists of files, kept in a temporary database so that memory stays flat.

The console fills one as it writes a pack, and the verifier as it reads one. Both then work out
the table from it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mayrun_verify import table
from mayrun_verify.manifests import entries_in
from mayrun_verify.receipt import NEVER_ERASED, UPDATES, Event

REMEMBERED = 256
# Those of a folder of 30,000 files.
NODES_REMEMBERED = 1024

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE events (number INTEGER PRIMARY KEY, team, kind, at, leaf);
    CREATE INDEX by_kind ON events (kind, number);
    CREATE TABLE lines (number INTEGER PRIMARY KEY, line);
    CREATE TABLE subjects (subject, number, PRIMARY KEY (subject, number)) WITHOUT ROWID;
    CREATE TABLE lists (sha256 PRIMARY KEY, text);
    CREATE TABLE withheld (sha256 PRIMARY KEY);
"""


@dataclass(frozen=True)
class Item:
    proven: Event
    # With placeholders, which nothing proves.
    shown: Event

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> "Item":
        fields, content, masked = item["event"], item.get("content", {}), item.get("masked", {})
        return cls(Event(fields, content, frozenset(masked)), Event(fields, content | masked))


class Lists(Mapping[str, Any]):
    """Manifests, their nodes and datasets' lists of files, by hash."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._read = lru_cache(NODES_REMEMBERED)(self._load)

    def add(self, sha256: str, text: bytes) -> None:
        self._database.execute("INSERT OR IGNORE INTO lists VALUES (?, ?)", (sha256, text))

    def withhold(self, sha256: str) -> None:
        self._database.execute("INSERT OR IGNORE INTO withheld VALUES (?)", (sha256,))

    def is_withheld(self, sha256: str) -> bool:
        return bool(self._one("SELECT 1 FROM withheld WHERE sha256 = ?", sha256))

    def fetch(self, hashes: Iterable[str]) -> dict[str, Any]:
        return {each: self[each] for each in hashes}

    def files_in(self, manifest: str, besides: str | None) -> Iterator[dict[str, Any]] | None:
        if manifest not in self:
            return None
        entries = entries_in(self[manifest], self.fetch, self.get(besides or ""))
        return (each for each in entries if each["kind"] == "file")

    def __getitem__(self, sha256: str) -> Any:
        return self._read(sha256)

    def __contains__(self, sha256: object) -> bool:
        return bool(self._one("SELECT 1 FROM lists WHERE sha256 = ?", sha256))

    def __iter__(self) -> Iterator[str]:
        return (sha256 for (sha256,) in self._database.execute("SELECT sha256 FROM lists"))

    def __len__(self) -> int:
        return int(self._one("SELECT count(*) FROM lists"))

    def _load(self, sha256: str) -> Any:
        if (text := self._one("SELECT text FROM lists WHERE sha256 = ?", sha256)) is None:
            raise KeyError(sha256)
        return json.loads(text)

    def _one(self, query: str, *values: object) -> Any:
        return (self._database.execute(query, values).fetchone() or [None])[0]


class Contents:
    def __init__(self) -> None:
        # With no name, SQLite uses a file that only this process can open, and deletes it.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self.lists = Lists(self._database)
        self._shared = lru_cache(REMEMBERED)(self.about)

    def close(self) -> None:
        self._database.close()

    def add(self, fields: Mapping[str, Any], leaf_hash: bytes, line: bytes) -> None:
        number, run = fields["number"], self._database.execute
        facts = (number, fields["team"], fields["kind"], fields["at"], leaf_hash)
        run("INSERT INTO events VALUES (?, ?, ?, ?, ?)", facts)
        run("INSERT INTO lines VALUES (?, ?)", (number, line))
        for subject in _subjects_of(fields):
            run("INSERT OR IGNORE INTO subjects VALUES (?, ?)", (subject, number))

    def counted(self, team: int, after: int, through: int) -> Iterator[tuple[str, str, bytes]]:
        """The kind, time and leaf hash of each of a team's events in that span."""
        query = "SELECT kind, at, leaf FROM events WHERE number > ? AND number <= ? AND team = ?"
        return self._database.execute(f"{query} ORDER BY number", (after, through, team))

    def times(self, first: int) -> Iterator[tuple[int, str]]:
        return self._database.execute("SELECT number, at FROM events WHERE number >= ?", [first])

    def of_kind(self, *kinds: str) -> Iterator[Event]:
        numbers = f"SELECT number FROM events WHERE kind IN ({', '.join('?' * len(kinds))})"
        return (item.proven for item in self._items(numbers, kinds))

    def about(self, subject: str) -> list[Item]:
        return list(self._items("SELECT number FROM subjects WHERE subject = ?", [subject]))

    def story_of(self, submitted: Event) -> list[Item]:
        """A request's events, its session's own, and those that they rely on, in order."""
        story = [
            *self.about(submitted.fields["request"]),
            *self._shared(submitted.fields["session"]),
        ]
        relied_on = table.relied_on([item.proven for item in story], self._first)
        story += [Item(event, event) for event in relied_on]
        return sorted(story, key=lambda item: item.proven.number)

    def row_of(self, story: Sequence[Item]) -> table.Row:
        return table.row_of([item.shown for item in story], self.lists.files_in)

    def _first(self, subject: table.Subject) -> Event | None:
        return next((item.proven for item in self._shared(str(subject))), None)

    def _items(self, numbers: str, values: Sequence[object]) -> Iterator[Item]:
        query = f"SELECT line FROM lines WHERE number IN ({numbers}) ORDER BY number"
        return (Item.of(json.loads(line)) for (line,) in self._database.execute(query, values))


def is_listed(submitted: Event) -> bool:
    """Any other request is there only to be counted, or to show that it did not have a file."""
    return NEVER_ERASED in submitted.content


def _subjects_of(fields: Mapping[str, Any]) -> list[str]:
    kind, data = fields["kind"], fields["data"]
    if kind in UPDATES:
        return [*data.get("undone", ()), *data.get("refused", ())]
    if subject := fields["request"] or fields["session"]:
        return [subject]
    return [str(table.subject_of(fields))] if kind in table.RELIED_ON else []
