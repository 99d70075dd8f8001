"""A dataset's contents in the store. Its version is the hash of its list of files."""

import hashlib
import json
from dataclasses import dataclass

from approvals.files.chunks import Damaged
from approvals.files.store import SharedFiles
from sandbox.manifest import Entry, InvalidManifest

LIST_VERSION = 1


@dataclass(frozen=True)
class Contents:
    """Both are in the order of their paths. It has no times, owners or execute bits."""

    files: tuple[Entry, ...]
    folders: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.files)

    @property
    def stored(self) -> bytes:
        files = [{"path": e.path, "sha256": e.sha256, "size": e.size} for e in self.files]
        listed = {"files": files, "folders": self.folders, "version": LIST_VERSION}
        # With ASCII keys and whole numbers this is RFC 8785's form, and many times quicker to make.
        return json.dumps(listed, ensure_ascii=False, separators=(",", ":")).encode()


def store() -> SharedFiles:
    return SharedFiles()


def contents_of(version: str) -> Contents:
    """It is checked against the version, which is all that an approval covers."""
    try:
        stored = store().read(version)
    except Damaged:
        stored = b""
    if hashlib.sha256(stored).hexdigest() != version:
        raise InvalidManifest(f"The list of files of the dataset version {version} was altered.")
    listed = json.loads(stored)
    return Contents(tuple(Entry(**each) for each in listed["files"]), tuple(listed["folders"]))
