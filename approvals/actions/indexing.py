"""Keeps the search index in step with the record, by following its events."""

import time
from collections.abc import Collection
from uuid import UUID

from approvals.actions.writing import writing
from approvals.audit.proofs import record_size
from approvals.db.bulk import one_moment
from approvals.models import Event, EventKind, SearchEntry, SearchProgress
from approvals.policy.sensitive.masking import scanner_version
from approvals.queries.bundles import bundles_of, in_batches
from approvals.search import text_index
from approvals.search.documents import Document, document_of

# Small, because agents and reviewers wait for the write lock meanwhile.
EVENTS_A_STEP = 60


def catch_up(seconds: float = float("inf")) -> bool:
    """Whether the index now has every event that there was at the call."""
    if SearchProgress.objects.exclude(scanner=scanner_version()).exists():
        _clear()
    deadline, wanted = time.monotonic() + seconds, record_size()
    while SearchProgress.last_event() < wanted and time.monotonic() < deadline:
        _step()
    return SearchProgress.last_event() >= wanted


def rebuild() -> None:
    _clear()
    catch_up()


@writing()
def _clear() -> None:
    text_index.clear()
    SearchEntry.objects.all().delete()
    SearchProgress.objects.all().delete()


def refresh(request_ids: Collection[UUID]) -> None:
    """Call it inside `writing()`."""
    for batch in in_batches(list(request_ids)):
        store(_documents(batch))


def store(documents: dict[int, Document], same_text: Collection[int] = ()) -> None:
    SearchEntry.objects.filter(number__in=documents).delete()
    SearchEntry.objects.bulk_create(
        SearchEntry(number=number, **document.facets) for number, document in documents.items()
    )
    if texts := {n: document.texts for n, document in documents.items() if n not in same_text}:
        text_index.replace(texts)


def _step() -> None:
    """Reads first, so that the write lock is held only while the index itself changes."""
    with one_moment():
        start, seen = SearchProgress.last_event(), record_size()
        end, request_ids = _next_events(start)
        documents = _documents(request_ids)
        same_text = text_index.unchanged({n: each.texts for n, each in documents.items()})
    sessions = {document.facets["session_id"] for document in documents.values()}
    erasures = Event.objects.filter(kind=EventKind.CONTENT_ERASED, number__gt=seen)
    with writing():
        progress = SearchProgress.objects.first() or SearchProgress()
        # Another process was first, or what was read must not be stored any more.
        if progress.indexed != start or sessions & {*erasures.values_list("session_id", flat=True)}:
            return
        store(documents, same_text)
        progress.indexed = end
        progress.save()


def _next_events(start: int) -> tuple[int, list[UUID]]:
    """The last event of a step, and the requests that its events are about."""
    newer = Event.objects.filter(number__gt=start).values_list("number", "request_id")
    events = list(newer[:EVENTS_A_STEP])
    request_ids = list(dict.fromkeys(request_id for _, request_id in events if request_id))
    batch, end = next(in_batches(request_ids), []), start
    for number, request_id in events:
        if request_id and request_id not in batch:
            break
        end = number
    return end, batch


def _documents(request_ids: Collection[UUID]) -> dict[int, Document]:
    events = Event.objects.filter(request_id__in=request_ids).order_by("-number")
    first_events = dict(events.values_list("request_id", "number"))
    return {first_events[rows.request.id]: document_of(rows) for rows in bundles_of(request_ids)}
