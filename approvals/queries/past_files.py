"""What each path of a workspace has held, so that a folder that is behind can be told from edits.

`between` reads only kept snapshots, each of which the session's agent may list anyway.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from approvals.db.bulk import batched
from approvals.models import Session, Snapshot
from approvals.models.answers import Answer
from approvals.models.executions import Execution

# By path, a file's or a folder's row in its tree.
_Rows = dict[str, dict[str, Any]]


@dataclass
class PastPath:
    """Hashes are in the order in which each last arrived. A folder's is empty."""

    uploaded: dict[str, None] = field(default_factory=dict)
    # By runs and undos.
    written: dict[str, None] = field(default_factory=dict)
    deleted_by: Literal["", "run", "upload"] = ""


@dataclass
class Past:
    paths: defaultdict[str, PastPath] = field(default_factory=lambda: defaultdict(PastPath))
    uploads: int = 0
    # Undos count too.
    runs: int = 0


class Changed(NamedTuple):
    """Two hashes. One is empty where the path had no file."""

    path: str
    before: str
    after: str


def changed_files(before: Snapshot, after: Snapshot) -> list[Changed]:
    """By path. It reads only the nodes that differ, and so suits a look at many runs."""
    if before.id == after.id:
        return []
    if before.session_id and after.session_id:
        rows = _differing(before, after)
        old, new = ({path: row.get("sha256", "") for path, row in each.items()} for each in rows)
    else:
        old, new = ({e.path: e.sha256 for e in each.manifest.files} for each in (before, after))
    every = (Changed(path, old.get(path, ""), new.get(path, "")) for path in sorted({*old, *new}))
    return [each for each in every if each.before != each.after]


def between(session: Session, since: Snapshot | None, until: Snapshot) -> Past:
    """Each step costs as much as it changed, since snapshots share the rest of their nodes."""
    updates = list(session.updates.values_list("workspace", "undone"))
    uploads = {session.inputs_id, *(version for version, undone in updates if not undone)}
    first = since.id if since else 0
    later = {"request__session": session, "workspace__gt": first}
    versions = {
        *uploads,
        *(version for version, _ in updates),
        *Execution.objects.filter(**later).values_list("workspace", flat=True),
        *Answer.objects.filter(**later).values_list("workspace", flat=True),
    }
    past, before = Past(), since
    kept = Snapshot.objects.filter(session_id=session.id, is_kept=True).order_by("id")
    for few in batched(sorted(each for each in versions if each and first < each <= until.id)):
        for after in kept.filter(id__in=few):
            _note(past, *_differing(before, after), is_upload=after.id in uploads)
            before = after
    return past


def _note(past: Past, old: _Rows, new: _Rows, *, is_upload: bool) -> None:
    # A new time alone shows that a file was sent again, but is no work of a run's.
    sign = dict if is_upload else _content
    arrived = [path for path in new if path not in old or sign(old[path]) != sign(new[path])]
    gone = old.keys() - new.keys()
    for path in gone:
        past.paths[path].deleted_by = "upload" if is_upload else "run"
    for path in arrived:
        found, sha256 = past.paths[path], new[path].get("sha256", "")
        hashes = found.uploaded if is_upload else found.written
        hashes.pop(sha256, None)
        hashes[sha256], found.deleted_by = None, ""
    if arrived or gone:
        past.uploads += is_upload
        past.runs += not is_upload


def _content(row: dict[str, Any]) -> tuple[object, ...]:
    return row.get("sha256"), row.get("executable")


def _differing(before: Snapshot | None, after: Snapshot) -> tuple[_Rows, _Rows]:
    """The rows of each, but for those in a node that both have at the same place."""
    old: _Rows = {}
    new: _Rows = {}
    left = [("", before.stored["root"])] if before else []
    right = [("", after.stored["root"])]
    while left or right:
        below_left, below_right = _read(left, old), _read(right, new)
        nodes = after.fetch({name for _, name in below_left ^ below_right})
        left = [(folder, nodes[name]) for folder, name in below_left - below_right]
        right = [(folder, nodes[name]) for folder, name in below_right - below_left]
    return old, new


def _read(level: list[tuple[str, Any]], rows: _Rows) -> set[tuple[str, str]]:
    """Adds to `rows`. Returns the nodes below, each with the folder that it lists."""
    below = set()
    for folder, node in level:
        below |= {(folder, part) for part in node.get("parts", ())}
        for row in node.get("entries", ()):
            path = folder + row["name"]
            rows[path] = {} if "node" in row else row
            if "node" in row:
                below.add((f"{path}/", row["node"]))
    return below
