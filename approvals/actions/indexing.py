"""Keeps the search index in step with the record, by following its events."""

import time
from collections.abc import Collection
from uuid import UUID

from approvals.actions.writing import writing
from approvals.audit.proofs import record_size
from approvals.bundles import bundles_of
from approvals.models import Event, SearchEntry, SearchProgress
from approvals.search import text_index
from approvals.search.documents import Document, document_of

# Small, because agents and reviewers wait for the write lock meanwhile.
EVENTS_A_STEP = 60


def backlog() -> int:
    return max(0, record_size() - _indexed())


def catch_up(seconds: float = float("inf")) -> bool:
    """Whether the index now has every event that there was at the call."""
    deadline, wanted = time.monotonic() + seconds, record_size()
    while _indexed() < wanted and time.monotonic() < deadline:
        _step()
    return _indexed() >= wanted


def rebuild() -> None:
    with writing():
        text_index.clear()
        SearchEntry.objects.all().delete()
        SearchProgress.objects.all().delete()
    catch_up()


def refresh(request_ids: Collection[UUID]) -> None:
    """Call it inside `writing()`."""
    events = Event.objects.filter(request_id__in=request_ids).order_by("-number")
    first_events = dict(events.values_list("request_id", "number"))
    store({first_events[rows.request.id]: document_of(rows) for rows in bundles_of(request_ids)})


def store(documents: dict[int, Document]) -> None:
    SearchEntry.objects.filter(number__in=documents).delete()
    SearchEntry.objects.bulk_create(
        SearchEntry(number=number, **document.facets) for number, document in documents.items()
    )
    text_index.replace({number: document.texts for number, document in documents.items()})


def _indexed() -> int:
    return SearchProgress.objects.values_list("indexed", flat=True).first() or 0


@writing()
def _step() -> None:
    progress = SearchProgress.objects.first() or SearchProgress()
    newer = Event.objects.filter(number__gt=progress.indexed).values_list("number", "request_id")
    if events := list(newer[:EVENTS_A_STEP]):
        refresh({request_id for _, request_id in events if request_id})
        progress.indexed = events[-1][0]
        progress.save()
