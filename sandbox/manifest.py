"""A workspace as a value: which paths exist, and the hash of each file."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255
# The largest whole number that every reader of JSON holds exactly. It is in the year 2255.
MAX_TIME = 2**53 - 1


class InvalidManifest(ValueError):
    """A path, or a set of paths, that no workspace may hold."""


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "folder"


class Owner(StrEnum):
    """Whose a file is. The console decides that, and a sandbox has no say."""

    SESSION = "session"
    USER = "user"
    # The user's, who has said that the task is meant to change it.
    WRITABLE = "writable"


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Kind = Kind.FILE
    executable: bool = False
    size: int = 0
    sha256: str = ""
    # When a file was last written, in microseconds since 1970. 0 if that is not known.
    modified: int = 0
    owner: Owner = Owner.SESSION

    @property
    def content(self) -> tuple[Kind, bool, int, str]:
        """A file has changed when this has. A new time alone is no change."""
        return self.kind, self.executable, self.size, self.sha256


class ChangeKind(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    DELETED = "deleted"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    entry: Entry
    # What was at that path. For a deletion it is `entry` itself.
    before: Entry | None = None


@dataclass(frozen=True)
class Manifest:
    entries: tuple[Entry, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        """Check and sort entries, and add the folders that they imply."""
        by_path: dict[str, Entry] = {}
        for entry in entries:
            check_path(entry.path)
            if by_path.setdefault(entry.path, entry) != entry:
                raise InvalidManifest(f"Two different files are named {entry.path!r}.")
        for path in list(by_path):
            parent = path
            while (parent := parent.rpartition("/")[0]) and parent not in by_path:
                by_path[parent] = Entry(parent, Kind.FOLDER)
            if parent and by_path[parent].kind is Kind.FILE:
                raise InvalidManifest(f"{parent!r} is both a file and a folder.")
        return cls(tuple(by_path[path] for path in sorted(by_path)))

    @property
    def files(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.kind is Kind.FILE)

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    def changes_since(self, before: "Manifest") -> tuple[Change, ...]:
        """Deletions come first, deepest first, so the changes can be applied in order."""
        old = {(entry.path, entry.kind): entry for entry in before.entries}
        new = {(entry.path, entry.kind): entry for entry in self.entries}
        deleted = [
            Change(ChangeKind.DELETED, old[key], old[key])
            for key in reversed(old)
            if key not in new
        ]
        written = [
            Change(ChangeKind.CHANGED if key in old else ChangeKind.NEW, entry, old.get(key))
            for key, entry in new.items()
            if key not in old or old[key].content != entry.content
        ]
        return (*deleted, *written)


def check_path(path: str) -> None:
    """Accept only a relative, normal path that stays inside the workspace."""
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        raise InvalidManifest(f"The file name {path!r} is not valid UTF-8.") from None
    names = encoded.split(b"/")
    if len(encoded) > MAX_PATH_BYTES or any(len(name) > MAX_NAME_BYTES for name in names):
        raise InvalidManifest(
            f"The path {path[:60]!r}… is too long. The limits are {MAX_PATH_BYTES} bytes "
            f"for a path and {MAX_NAME_BYTES} for a name."
        )
    if b"\0" in encoded or any(name in (b"", b".", b"..") for name in names):
        raise InvalidManifest(f"{path!r} is not a plain path inside the workspace.")
