"""Whatever is taken out of the console goes on the record first."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.core.cache import cache

from approvals.actions import checkpoints, indexing
from approvals.actions.writing import writing
from approvals.audit import export, receipts, request_table
from approvals.audit.log import Entry, record
from approvals.audit.masked import Masks
from approvals.audit.proofs import record_size
from approvals.audit.stored import Stored, in_order, merged
from approvals.errors import Forbidden, Invalid
from approvals.models import Event, EventKind, Request, Session, User
from approvals.policy.sensitive.kinds import TAG_LENGTH
from approvals.queries import notebooks, reveals
from approvals.queries.access import Actor
from approvals.queries.masks import Mask
from approvals.search.events import EventSearch
from approvals.search.lookup import Search

# A page asks for its pictures again each time that it is drawn.
REPEAT_SECONDS = 3600
CHUNK_LENGTH = 64 * 1024
_NO_RIGHT = "Your role may not reveal masked values. The team's policy says who may: `may_reveal`."


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class Rows(StrEnum):
    EVENTS = "events"
    REQUESTS = "requests"


_EVENT_LINES = {Format.JSONL: export.json_lines, Format.CSV: export.csv_lines}


def issue_receipt(
    session: Session, request: Request | None, by: Actor, *, whole: bool = False
) -> Iterator[bytes]:
    """Its event lists what the receipt holds, so that nobody can later leave a part out.

    Unless it is `whole`, it lacks each part that has a masked value.
    """
    if whole and not reveals.may_reveal(by, session.team_id):
        raise Forbidden(_NO_RIGHT)
    # Refuses before anything is added to a record that cannot be signed.
    checkpoints.sign()
    omissions = receipts.Omissions(session, request)
    if not whole:
        omissions.read(receipts.events_of(session, request))
    with writing():
        events = receipts.events_of(session, request)
        about = {"session": str(session.id), "request": request and str(request.id)}
        if whole:
            _note_reveal(session.team_id, by, about | {"part": "receipt"})
        else:
            omissions.read(events)
        left_out = {"left_out": omissions.data} if any(omissions.data.values()) else {}
        data = about | {"events": events} | left_out
        issue = record(Entry(kind=EventKind.RECEIPT_ISSUED, by=by, team=session.team_id, data=data))
    return receipts.chunks(issue, checkpoints.stamp(checkpoints.sign()))


@writing()
def export_notebook(session: Session, by: Actor) -> Iterator[bytes]:
    data = {"session": str(session.id)}
    record(Entry(kind=EventKind.FILE_NOTEBOOK_EXPORTED, by=by, team=session.team_id, data=data))
    return notebooks.chunks(session)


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


def reveal_value(request: Request, by: User, placeholder: str) -> str:
    _ensure_may_reveal(by, request)
    placeholder = placeholder.strip()
    if not (found := reveals.masked_values(request, Mask(request.session)).get(placeholder)):
        raise Invalid(
            "This request's pages have no such placeholder. "
            "For a value in a file, download the file with its real values."
        )
    # The event outlasts erasure. Half a tag tells values apart, and cannot confirm a guess.
    start = f"{placeholder[: -TAG_LENGTH // 2 - 1]}…]"
    data = {"request": str(request.id), "part": "value", "placeholder": start}
    _note_reveal(request.team_id, by, data)
    return found[1].text


def reveal_file(
    request: Request, by: User, part: str, index: int | None, rehearsal_id: UUID | None
) -> None:
    _ensure_may_reveal(by, request)
    rehearsal = rehearsal_id and str(rehearsal_id)
    data = {"request": str(request.id), "rehearsal": rehearsal, "part": part, "index": index}
    _note_reveal(request.team_id, by, data)


def _ensure_may_reveal(user: User, request: Request) -> None:
    if not reveals.may_reveal_in(user, request):
        raise Forbidden(_NO_RIGHT)


@writing()
def _note_reveal(team_id: int, by: Actor, data: dict[str, Any]) -> None:
    record(Entry(kind=EventKind.VALUES_REVEALED, by=by, team=team_id, data=data))


def export_record(
    search: Search,
    file_format: Format,
    rows: Rows,
    by: Actor,
    *,
    whole_console: bool = False,
    whole: bool = False,
) -> Iterator[bytes]:
    """The requests that match or, with no filter, every event of the teams or of the console.

    Unless it is `whole`, its values are masked.
    """
    if whole and rows is Rows.REQUESTS:
        raise Invalid("Only an export of events can be whole. Leave out `rows`.")
    if whole and not all(reveals.may_reveal(by, team_id) for team_id in search.team_ids):
        raise Forbidden(_NO_RIGHT)
    for team_id in search.team_ids if whole else ():
        _note_reveal(team_id, by, {"part": "export"})
    masks = Masks(are_lifted=whole)
    if search.filters or rows is Rows.REQUESTS:
        return export_search(search, file_format, rows, by, masks)
    team_ids = None if whole_console else search.team_ids
    return export_events(EventSearch(team_ids=team_ids), file_format, by, masks)


def export_events(
    search: EventSearch, file_format: Format, by: Actor, masks: Masks | None = None
) -> Iterator[bytes]:
    last = record_size()
    so_far = merged(search.parts(), 0, last)
    noted: Sequence[int | None] = (None,) if search.team_ids is None else search.team_ids
    _note_export(noted, by, file_format.value, Rows.EVENTS.value, search.filters)
    return _chunks(_EVENT_LINES[file_format](so_far, masks or Masks()))


def export_search(
    search: Search, file_format: Format, rows: Rows, by: Actor, masks: Masks | None = None
) -> Iterator[bytes]:
    if (file_format, rows) == (Format.JSONL, Rows.REQUESTS):
        raise Invalid("JSON Lines has a line for each event. Choose CSV to get one a request.")
    indexing.catch_up()
    _note_export(search.team_ids, by, file_format.value, rows.value, search.filters)
    if rows is Rows.REQUESTS:
        return _chunks(request_table.csv_lines(search.batches()))
    return _chunks(_EVENT_LINES[file_format](_events_of(search), masks or Masks()))


def export_table(
    lines: Iterable[str], name: str, team_ids: Iterable[int], filters: Iterable[str], by: Actor
) -> Iterator[bytes]:
    """For CSV of anything but events and requests."""
    _note_export(team_ids, by, Format.CSV.value, name, filters)
    return _chunks(lines)


@writing()
def _note_export(
    team_ids: Iterable[int | None], by: Actor, file_format: str, rows: str, filters: Iterable[str]
) -> None:
    # Only the filters' names: what was typed may be another team's content, or need erasing.
    data = {"format": file_format, "rows": rows, "filters": sorted(filters)}
    for team_id in team_ids:
        record(Entry(kind=EventKind.RECORD_EXPORTED, by=by, team=team_id, data=data))


def _events_of(search: Search) -> Iterator[Stored]:
    for batch in search.batches():
        yield from in_order(Event.objects.filter(request_id__in=batch))


def _chunks(lines: Iterable[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line.encode()
        if len(chunk) >= CHUNK_LENGTH:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
