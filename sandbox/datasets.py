"""Datasets as a backend knows them: it keeps one copy of each version, which sandboxes share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sandbox.jobs import SandboxUnavailable
from sandbox.manifest import Entry, Kind, Manifest

# In the workspace.
FOLDER = "datasets"


class CopyMissing(SandboxUnavailable):
    """The backend has no whole copy of a version: none was made yet, or someone removed it."""


@dataclass(frozen=True)
class Source:
    """What a copy is made from."""

    # Parents first.
    folders: Sequence[str]
    files: Sequence[Entry]
    # The bytes that have this SHA-256.
    chunks: Callable[[str], Iterable[bytes]]


def in_the_way(manifest: Manifest, names: Iterable[str]) -> str | None:
    """A path of the workspace's that one of these datasets would hide."""
    for name in names:
        if (folder := manifest.get(FOLDER)) and folder.kind is not Kind.FOLDER:
            return FOLDER
        if entry := manifest.get(f"{FOLDER}/{name}"):
            return entry.path
    return None
