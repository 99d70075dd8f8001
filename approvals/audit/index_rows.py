"""Compares the search index with the rows that it was made from."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q

from approvals.audit.checks import Damage, reading
from approvals.audit.proofs import record_size
from approvals.models import Event, EventKind, SearchEntry, SearchProgress
from approvals.models.search import (
    SearchDatasetFile,
    SearchFile,
    SearchOpenedFile,
    SearchPassage,
    SearchPin,
)
from approvals.queries.bundles import Bundle, bundles_of
from approvals.search import dataset_files, documents, files

_REMEDY = "`mayrun audit reindex` mends that."


def check_requests(bundles: Sequence[Bundle], last_events: Mapping[UUID, int]) -> None:
    indexed_to = SearchProgress.last_event()
    later = Event.objects.filter(kind__in=documents.ABOUT_EVERY_REQUEST, number__gt=indexed_to)
    stale = set(later.values_list("session_id", flat=True))
    due = {
        rows.request.id: rows
        for rows in bundles
        if last_events[rows.request.id] <= indexed_to and rows.request.session_id not in stale
    }
    numbers, stored = files.turns_of(due), documents.stored(due)
    for request_id, rows in due.items():
        with reading(f"Request {request_id}"):
            if not stored[request_id].is_same_as(documents.document_of(rows, *numbers[request_id])):
                raise _misstated(rows)
    erasures = Event.objects.filter(kind=EventKind.CONTENT_ERASED, number__gt=indexed_to)
    unlisted = set(erasures.values_list("session_id", flat=True))
    judged = {
        turn: rows
        for request_id, rows in due.items()
        if (turn := numbers[request_id][1]) and rows.request.session_id not in unlisted
    }
    listed = files.stored(judged)
    for turn, wanted in files.differences(judged):
        if wanted != listed[turn]:
            raise _misstated(judged[turn])


def check_the_rest() -> None:
    """What would change a search's answer, and yet is in no request's comparison."""
    if SearchProgress.objects.filter(indexed__gt=record_size()).exists():
        raise Damage(f"The search index would skip new events. {_REMEDY}")
    # An index that is being emptied is in no order, and searches say that it is behind.
    if not SearchProgress.last_event():
        return
    turns = SearchEntry.objects.filter(session_id=OuterRef("session_id"))
    stray = Q(until__lte=F("since")) | ~Q(Exists(turns.filter(turn=OuterRef("since"))))
    stray |= Q(until__isnull=False) & ~Q(Exists(turns.filter(turn=OuterRef("until"))))
    twice = SearchFile.objects.values("since", "key").annotate(n=Count("id")).filter(n__gt=1)
    entry = SearchEntry.objects.filter(number=OuterRef("entry_number"))
    passages = SearchPassage.objects.exclude(entry_number=SearchPassage.ERASED)
    parts = (passages, SearchOpenedFile.objects.all(), SearchPin.objects.all())
    faults = (SearchFile.objects.filter(stray), twice, *(p.exclude(Exists(entry)) for p in parts))
    if any(each.exists() for each in faults):
        raise Damage(f"The search index has a file or a text of no request. {_REMEDY}")
    _check_datasets()


def _check_datasets() -> None:
    later = Event.objects.filter(number__gt=SearchProgress.last_event())
    if later.filter(kind__in=dataset_files.CHANGES).exists():
        return
    checked = set()
    for request_id in dataset_files.a_request_of_each_listing():
        for key, listing in dataset_files.listings_of(bundles_of([request_id])).items():
            # A request that has been judged again may have a listing that is not begun.
            if key in checked or not SearchPin.objects.filter(listing=key).exists():
                continue
            checked.add(key)
            rows = SearchDatasetFile.objects.filter(listing=key).order_by("id")
            if list(rows.values_list(*dataset_files.COLUMNS)) != listing.files():
                name = listing.pin.name
                raise Damage(f"The search index misstates the dataset {name}'s files. {_REMEDY}")


def _misstated(rows: Bundle) -> Damage:
    return Damage(f"The search index hides or misstates request {rows.request.id}. {_REMEDY}")
