"""Whatever is taken out of the console goes on the record first."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from django.core.cache import cache

from approvals.actions import checkpoints
from approvals.actions.writing import writing
from approvals.audit import receipts
from approvals.audit.log import Entry, record
from approvals.models import EventKind, Request, Session, User
from approvals.queries import notebooks
from approvals.queries.access import Actor

# A page asks for its pictures again each time that it is drawn.
REPEAT_SECONDS = 3600


def issue_receipt(session: Session, request: Request | None, by: Actor) -> Iterator[bytes]:
    """Its event lists what the receipt holds, so that nobody can later leave a part out."""
    # Refuses before anything is added to a record that cannot be signed.
    checkpoints.sign()
    with writing():
        data = {
            "session": str(session.id),
            "request": request and str(request.id),
            "events": receipts.events_of(session, request),
        }
        issue = record(Entry(kind=EventKind.RECEIPT_ISSUED, by=by, team=session.team_id, data=data))
    return receipts.chunks(issue, checkpoints.sign())


@writing()
def export_notebook(session: Session, by: Actor) -> Iterator[bytes]:
    data = {"session": str(session.id)}
    record(Entry(kind=EventKind.FILE_NOTEBOOK_EXPORTED, by=by, team=session.team_id, data=data))
    return notebooks.chunks(session)


@writing()
def note_export(
    team_ids: Iterable[int | None], by: Actor, file_format: str, rows: str, filters: Iterable[str]
) -> None:
    # Only the filters' names: what was typed may be another team's content, or need erasing.
    data = {"format": file_format, "rows": rows, "filters": sorted(filters)}
    for team_id in team_ids:
        record(Entry(kind=EventKind.RECORD_EXPORTED, by=by, team=team_id, data=data))


def note_download(
    request: Request, by: User, part: str, index: int | None, rehearsal_id: UUID | None
) -> None:
    """A file is named by its position, which tells nothing once the request is erased."""
    repeat = f"download.{by.id}.{rehearsal_id or request.id}.{part}.{index}"
    if cache.get(repeat):
        return
    rehearsal = rehearsal_id and str(rehearsal_id)
    data = {"request": str(request.id), "rehearsal": rehearsal, "part": part, "index": index}
    with writing():
        record(Entry(kind=EventKind.FILE_DOWNLOADED, by=by, team=request.team_id, data=data))
    cache.set(repeat, True, REPEAT_SECONDS)
