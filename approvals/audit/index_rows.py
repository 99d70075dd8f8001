"""Compares the search index with the rows that it was made from."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q

from approvals.audit.checks import Damage, reading
from approvals.audit.proofs import record_size
from approvals.models import Event, EventKind, SearchEntry, SearchProgress
from approvals.models.search import SearchFile, SearchPassage
from approvals.queries.bundles import Bundle
from approvals.search import documents, files

_REMEDY = "`mayrun audit reindex` mends that."


def check_requests(bundles: Sequence[Bundle], last_events: Mapping[UUID, int]) -> None:
    indexed_to = SearchProgress.last_event()
    due = {rows.request.id: rows for rows in bundles if last_events[rows.request.id] <= indexed_to}
    numbers, stored = files.turns_of(due), documents.stored(due)
    for request_id, rows in due.items():
        with reading(f"Request {request_id}"):
            if stored.get(request_id) != documents.document_of(rows, *numbers[request_id]):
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
    faults = (SearchFile.objects.filter(stray), twice, SearchPassage.objects.exclude(Exists(entry)))
    if any(each.exists() for each in faults):
        raise Damage(f"The search index has a file or a text of no request. {_REMEDY}")


def _misstated(rows: Bundle) -> Damage:
    return Damage(f"The search index hides or misstates request {rows.request.id}. {_REMEDY}")
