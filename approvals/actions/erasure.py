"""Deletes content and its salts. Events stay, so every proof still holds."""

from collections.abc import Sequence
from typing import Any

from approvals import limits
from approvals.actions import chunks, indexing, scrubbing, standing, tasks, usage
from approvals.actions.writing import wake, writing
from approvals.audit.log import Entry, record
from approvals.db.bulk import batched
from approvals.errors import Conflict, Invalid
from approvals.models import (
    Content,
    Delivery,
    Erasure,
    Event,
    EventKind,
    FilePreview,
    MadeFile,
    ReleasedFile,
    Request,
    Session,
    Snapshot,
    Verdict,
)
from approvals.queries import erasable, obstacles
from approvals.queries.access import Administrator, Permission, ensure
from approvals.text import checked_text
from mayrun_verify.manifests import nodes_of
from mayrun_verify.receipt import NEVER_ERASED


def erase(session: Session, request: Request | None, reason: str, by: Administrator) -> None:
    """One request or, with none, all of them. A session's own content goes with its last."""
    ensure(by, Permission.ADMINISTER, session.team_id)
    if not (reason := checked_text(reason, "reason", limits.REASON_LENGTH)):
        raise Invalid("Say why it is erased. The reason stays on the record.")
    with writing():
        if cause := obstacles.to_erasure(session, request):
            raise Conflict(cause)
        store_erasure(session, request, reason, by)
    scrubbing.delete_released_files()


def store_erasure(
    session: Session, request: Request | None, reason: str, by: Administrator
) -> None:
    """Call it inside `writing()`, once there is no obstacle."""
    kept = list(session.requests.filter(erasure=None).order_by("submitted_at"))
    requests = [request] if request else kept
    snapshots = erasable.snapshot_ids(requests) | {session.workspace_id}
    empty = Snapshot.empty(session.id)
    standing.end_outranked_by(requests)
    for place in erasable.PLACES:
        place.rows(requests).update(**place.blanks)
    Verdict.objects.filter(revision__request__in=requests).update(workspace=empty)
    Delivery.objects.filter(request__in=requests).delete()
    MadeFile.objects.filter(request__in=requests).delete()
    FilePreview.objects.filter(request__in=requests).delete()
    tasks.delete_packs_of(session.team_id)
    changes: dict[str, Any] = {"workspace": empty}
    subjects: list[Request | None] = [*requests]
    if len(requests) == len(kept):
        changes |= erasable.SESSION_BLANKS
        subjects.append(None)
        snapshots |= erasable.own_snapshot_ids(session)
        session.updates.update(workspace=None)
    Session.objects.filter(id=session.id).update(**changes)
    session.refresh_from_db()
    _erase_events(session, subjects, reason, by)
    standing.end_void(session.team_id)
    in_use = erasable.snapshot_ids(session.requests.all()) | erasable.own_snapshot_ids(session)
    Snapshot.objects.filter(id__in=snapshots - in_use).delete()
    _delete_nodes(session, in_use)
    _release_files(session)
    usage.refund_rows(session.token_id, [(each or session).id for each in subjects])
    # The title is in the index of each request, even of one that was erased earlier.
    stale = session.requests.all() if None in subjects else requests
    indexing.refresh([each.id for each in stale])
    for each in requests:
        wake(each)


def _erase_events(
    session: Session, subjects: Sequence[Request | None], reason: str, by: Administrator
) -> None:
    events = list(Event.objects.filter(session_id=session.id).values_list("number", "request_id"))
    for request in subjects:
        request_id = request.id if request else None
        numbers = [number for number, about in events if about == request_id]
        Content.objects.filter(event_id__in=numbers).exclude(name=NEVER_ERASED).delete()
        entry = Entry(
            kind=EventKind.CONTENT_ERASED,
            by=by,
            team=session.team_id,
            session=session.id,
            request=request_id,
            data={"events": numbers},
            content={"reason": reason},
        )
        Erasure.objects.create(event=record(entry), session=session, request=request)


def _delete_nodes(session: Session, in_use: set[int]) -> None:
    """They hold names of files, so each goes unless a snapshot that stays is made of it."""
    needed: set[str] = set()
    for snapshot in Snapshot.objects.filter(id__in=in_use).iterator(4):
        needed.update(nodes_of(snapshot.stored, snapshot.fetch))
    for node in list(session.nodes.only("session", "sha256")):
        if node.sha256 not in needed:
            node.delete()


def _release_files(session: Session) -> None:
    held = erasable.files_held_by(session)
    released = chunks.let_go(session, held)
    for references in (session.files, session.withheld_files):
        unheld = set(references.values_list("sha256", flat=True)) - held.keys()
        for hashes in batched(unheld):
            references.filter(sha256__in=hashes).delete()
        released |= unheld
    last_used_at = session.ended_at or session.active_at
    ReleasedFile.objects.bulk_create(
        (
            ReleasedFile(team_id=session.team_id, sha256=sha256, last_used_at=last_used_at)
            for sha256 in released
        ),
        batch_size=500,
    )
    usage.refund(session.token_id, released)
