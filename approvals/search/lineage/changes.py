"""Who made, changed or deleted a file: runs, and a session's uploads and undos."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from approvals.db.bulk import batched
from approvals.models import Answer, Execution, Session, Snapshot, WorkspaceUpdate
from approvals.queries.past_files import Changed, changed_files
from approvals.search.lineage.sightings import Sighting, Use
from approvals.search.lineage.versions import EMPTY, Spans, Version, among

RUNS_COMPARED = 1_000
UPDATES_COMPARED = 200


@dataclass(frozen=True)
class Edit:
    at: datetime
    change: Changed
    # Of the two sides, one that was asked for. Its name is masked.
    version: Version
    # One of the two.
    request_id: UUID | None = None
    update: WorkspaceUpdate | None = None
    # For a deletion, a path at which the same bytes then appeared.
    moved_to: str = ""


def by_runs(sightings: Sequence[Sighting], spans: Spans) -> tuple[list[Edit], bool]:
    """And whether some were not compared. It also marks the runs that made the file."""
    runs = [each for each in sightings if each.workspaces]
    # Those at whose turn a version appeared are the likeliest.
    runs.sort(key=lambda each: not spans.starts_at(each.entry.session_id, each.entry.turn or 0))
    edits: list[Edit] = []
    for few in batched(runs[:RUNS_COMPARED], 100):
        snapshots = Snapshot.objects.in_bulk({i for each in few for i in each.workspaces or ()})
        for seen in few:
            assert seen.workspaces
            assert seen.started_at
            changes = changed_files(*(snapshots[each] for each in seen.workspaces))
            own = dict(_of_the_file(changes, spans, seen.entry.session_id))
            arrived = {each.after: each.path for each in changes if each.after}
            for each, version in own.items():
                moved_to = (
                    "" if each.after or each.before == EMPTY else arrived.get(each.before, "")
                )
                edits.append(
                    Edit(seen.started_at, each, version, seen.request_id, moved_to=moved_to)
                )
            written = set(among(seen.versions, [(each.path, each.after) for each in own]))
            # Two paths can be masked alike, so an open outweighs the rest.
            if all(each in written for each in seen.versions) and not seen.opened:
                seen.use = Use.MADE
    return edits, len(runs) > RUNS_COMPARED


def by_updates(session_ids: Collection[UUID], spans: Spans) -> tuple[list[Edit], bool]:
    """An erasure can take the workspace that one changed, so such a session has none."""
    rows = WorkspaceUpdate.objects.exclude(workspace=None).filter(session__erasures=None)
    ids = sorted(
        each
        for few in batched(session_ids)
        for each in rows.filter(session__in=few).values_list("id", flat=True)
    )
    newest = rows.filter(id__in=ids[-UPDATES_COMPARED:])
    updates = list(newest.select_related("by", "session__token__owner", "workspace"))
    kept, edits = _kept_in({each.session_id for each in updates}), list[Edit]()
    for update in updates:
        assert update.workspace
        earlier = kept[update.session_id]
        place = bisect_left(earlier, update.workspace.id)
        if place:
            changes = changed_files(Snapshot.with_id(earlier[place - 1]), update.workspace)
        else:
            changes = [Changed(e.path, "", e.sha256) for e in update.workspace.manifest.files]
        own = _of_the_file(changes, spans, update.session_id)
        edits += (Edit(update.at, each, version, update=update) for each, version in own)
    return edits, len(ids) > UPDATES_COMPARED


def _of_the_file(
    changes: Sequence[Changed], spans: Spans, session_id: UUID
) -> Iterator[tuple[Changed, Version]]:
    for each in changes:
        sides = (spans.find(session_id, each.path, sha256) for sha256 in (each.after, each.before))
        if version := next(filter(None, sides), None):
            yield each, version


def _kept_in(session_ids: Collection[UUID]) -> defaultdict[UUID, list[int]]:
    """The ids of the snapshots that have been each one's workspace, in order."""
    own = {"request__session__in": session_ids, "workspace__is_kept": True}
    pairs = {
        *Session.objects.filter(id__in=session_ids).values_list("id", "inputs"),
        *WorkspaceUpdate.objects.filter(session__in=session_ids).values_list(
            "session", "workspace"
        ),
        *Execution.objects.filter(**own).values_list("request__session", "workspace"),
        *Answer.objects.filter(**own).values_list("request__session", "workspace"),
    }
    kept = defaultdict(list)
    for snapshot_id, session_id in sorted((i, session_id) for session_id, i in pairs if i):
        kept[session_id].append(snapshot_id)
    return kept
