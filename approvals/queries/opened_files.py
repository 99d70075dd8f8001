"""What the record keeps of the files that a run opened. A sandbox's list of them may be hostile."""

from typing import Any

from approvals.models import Session
from approvals.queries import datasets
from sandbox.jobs import Opened
from sandbox.manifest import Kind, Manifest
from sandbox.supervisor.frames import MOST_OPENED

# A file's hash, and the JSON around it and its path.
_ENTRY_BYTES = 90
# A request's own charge covers a list of this size.
_SHORT_LIST_BYTES = 2048


def checked(session: Session, workspace: Manifest, opened: Opened | None) -> dict[str, Any] | None:
    """As `Execution.opened` holds it: only files that the run began with, with our own hashes."""
    if opened is None:
        return None
    in_a_dataset, files = datasets.hash_finder(session), []
    for path in sorted(opened.paths)[:MOST_OPENED]:
        entry = workspace.get(path)
        if sha256 := entry.sha256 if entry and entry.kind is Kind.FILE else in_a_dataset(path):
            files.append({"path": path, "sha256": sha256})
    return {"files": files, "complete": opened.is_complete and len(files) == len(opened.paths)}


def bytes_to_charge(opened: dict[str, Any] | None) -> int:
    """The row and the event each hold the list."""
    files = opened["files"] if opened else ()
    size = sum(len(each["path"].encode()) + _ENTRY_BYTES for each in files)
    return 2 * max(0, size - _SHORT_LIST_BYTES)
