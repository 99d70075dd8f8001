"""Keeps the search index in step with the record, by following its events.

It reads first, and then writes only what differs, in transactions so small that nobody waits long
for the write lock. Work that is cut short is simply found done, as far as it got, the next time.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.db.models import Model, QuerySet

from approvals.actions.writing import writing
from approvals.audit.proofs import record_size
from approvals.db.bulk import batched, one_moment
from approvals.db.prepared import Prepared, PreparedForIds, an_id
from approvals.db.writes import change, insert
from approvals.models import Erasure, Event, EventKind, Request, SearchEntry, SearchProgress
from approvals.models.search import (
    SearchDatasetFile,
    SearchFile,
    SearchOpenedFile,
    SearchPassage,
    SearchPin,
)
from approvals.policy.sensitive.masking import scanner_version
from approvals.queries.bundles import Bundle, bundles_of, in_batches
from approvals.search import dataset_files, documents, files, text_index
from approvals.search.documents import PART_COLUMNS, Document, StoredDocument, document_of

# So many that a request's events are nearly always in one step.
EVENTS_A_STEP = 600
# Characters indexed, or taken out, in one transaction.
LENGTH_A_WRITE = 32 * 1024
ROWS_A_WRITE = 100
PASSAGES_A_WRITE = 2
# Characters that wait in memory to be written. One request can have more.
LENGTH_HELD = 4 * 1024 * 1024
# An erasure deletes this many passages in its own transaction, and leaves the rest to `sweep`.
PASSAGES_AN_ERASURE = 8
ROW_LENGTH = 200
# The lock goes to whoever asks first, and this thread would ask before a waiting one woke.
PAUSE_SECONDS = 0.001

_ERASED_PASSAGES = SearchPassage.objects.filter(entry_number=SearchPassage.ERASED)
_PROGRESS = Prepared(SearchProgress.objects.all)
_ERASURES: PreparedForIds[Any] = PreparedForIds(
    lambda ids: Erasure.objects.filter(session__id__in=ids, event__number__gt=an_id()).values_list(
        "session"
    )
)


class Write(NamedTuple):
    length: int
    do: Callable[[], object]


class _Overtaken(Exception):
    """Another process wrote first, or what was read has been erased and must not be stored."""


def catch_up(seconds: float = float("inf")) -> bool:
    """Whether the index now has every event that there was at the call."""
    deadline, wanted = time.monotonic() + seconds, record_size()
    while True:
        progress = _PROGRESS.first()
        is_stale = progress and progress.scanner != scanner_version()
        if not is_stale and (progress.indexed if progress else 0) >= wanted:
            return True
        if time.monotonic() >= deadline:
            return False
        with suppress(_Overtaken):
            if is_stale:
                _clear_a_little()
            else:
                _Step(progress).take(deadline)
        time.sleep(PAUSE_SECONDS)


def rebuild() -> None:
    with writing():
        SearchProgress.objects.all().delete()
        SearchProgress.objects.create(scanner="")
    catch_up()


def refresh(request_ids: Collection[UUID]) -> None:
    """For an erasure, inside its `writing()`. Its event then brings back the files that stay."""
    for few in batched(request_ids):
        entries = SearchEntry.objects.filter(request_id__in=few).values("number")
        passages = SearchPassage.objects.filter(entry_number__in=entries)
        # FTS5 takes as long to delete a text as to index it. PostgreSQL is slow to move one.
        if text_index.is_fts():
            passages.update(entry_number=SearchPassage.ERASED)
        else:
            passages.delete()
        sessions = Request.objects.filter(id__in=few).values("session_id")
        SearchFile.objects.filter(session_id__in=sessions).delete()
        numbers = files.turns_of(few)
        for batch in in_batches(few):
            store([document_of(rows, *numbers[rows.request.id]) for rows in bundles_of(batch)])
    _delete_some(_ERASED_PASSAGES, PASSAGES_AN_ERASURE)


def sweep() -> None:
    """Deletes the long texts that erasures took out of the index's reach."""
    while _ERASED_PASSAGES.exists():
        with writing():
            _delete_some(_ERASED_PASSAGES, PASSAGES_A_WRITE)
        time.sleep(PAUSE_SECONDS)


def store(new: Collection[Document]) -> None:
    """Call it inside `writing()`."""
    stored = documents.stored([each.facets["request_id"] for each in new])
    for write in _to_store([(each, stored[each.facets["request_id"]]) for each in new]):
        write.do()


def _clear_a_little() -> None:
    with writing():
        stale = SearchProgress.objects.exclude(scanner=scanner_version())
        if not stale.update(stamp=uuid4()) or text_index.delete_some(ROWS_A_WRITE):
            return
        if _delete_some(SearchPassage.objects.all(), PASSAGES_A_WRITE):
            return
        for model in (SearchFile, SearchOpenedFile, SearchDatasetFile, SearchPin, SearchEntry):
            if _delete_some(model._meta.base_manager.all(), ROWS_A_WRITE):
                return
        SearchProgress.objects.all().delete()


def _delete_some(rows: QuerySet[Any], count: int) -> int:
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:count])).delete()[0]


class _Step:
    """Indexes the requests that the next events are about, each once."""

    def __init__(self, progress: SearchProgress | None) -> None:
        self._stamp = progress.stamp if progress else None
        self._start = progress.indexed if progress else 0
        newer = Event.objects.filter(number__gt=self._start)
        events = newer.values_list("number", "request_id", "kind", "session_id")[:EVENTS_A_STEP]
        self._events = [(number, request_id) for number, request_id, _, _ in events]
        self._erased = {its for *_, kind, its in events if its and kind == EventKind.CONTENT_ERASED}
        self._marked = {its for *_, kind, its in events if kind in documents.ABOUT_EVERY_REQUEST}
        self._has_datasets = any(kind in dataset_files.CHANGES for _, _, kind, _ in events)
        self._end = self._events[-1][0]
        self._sessions: set[UUID] = set()
        self._seen = self._end

    def take(self, deadline: float) -> None:
        request_ids = {request_id for _, request_id in self._events if request_id}
        # An erasure takes all of a session's files out. Its last event has them listed again.
        erased = self._erased - _erased(self._erased, self._end)
        more = [
            *Request.objects.filter(session__in=erased | self._marked).values_list("id", flat=True),
            *(dataset_files.a_request_of_each_listing() if self._has_datasets else ()),
        ]
        request_ids.update(more)
        numbers = {k: v for few in batched(request_ids) for k, v in files.turns_of(few).items()}
        # By turn, since a request's files are stored as their difference from the last one's.
        in_order = sorted(numbers, key=lambda each: numbers[each][1] or numbers[each][0])
        left, writes = set(numbers), list[Write]()
        batches = deque(few for many in batched(in_order) for few in in_batches(many))
        while batches:
            if writes:
                self._write(writes, self._start)
            batch = batches.popleft()
            done, writes = self._writes_for(batch)
            if done < len(batch):
                batches.appendleft(batch[done:])
            left.difference_update(batch[:done])
            if time.monotonic() > deadline and not more and self._reached(left) > self._start:
                break
        self._write(writes, self._reached(left))

    def _reached(self, left: set[UUID]) -> int:
        done = takewhile(lambda event: event[1] not in left, self._events)
        return max((number for number, _ in done), default=self._start)

    def _writes_for(self, request_ids: list[UUID]) -> tuple[int, list[Write]]:
        """For the first so many of them: as many as fit in memory."""
        with one_moment():
            self._seen = record_size()
            numbers, was = files.turns_of(request_ids), documents.stored(request_ids)
            bundles, pairs, length = [], [], 0
            for rows in sorted(
                bundles_of(request_ids), key=lambda b: request_ids.index(b.request.id)
            ):
                document = document_of(rows, *numbers[rows.request.id])
                bundles.append(rows)
                pairs.append((document, was[rows.request.id]))
                if (length := length + sum(part.length for part in document.parts)) > LENGTH_HELD:
                    break
            self._sessions = {rows.request.session_id for rows in bundles}
            erased_later = _erased(self._sessions, self._end)
            writes = [*_to_list_datasets(bundles), *_to_store(pairs)]
            judged = {
                turn: rows
                for rows in bundles
                if (turn := numbers[rows.request.id][1]) and turn <= self._end
                if rows.request.session_id not in erased_later
            }
            stored = files.stored(judged)
            for turn, wanted in files.differences(judged):
                if wanted != stored[turn]:
                    writes += _to_list(judged[turn].request.session_id, turn, wanted, stored[turn])
            return len(bundles), writes

    def _write(self, writes: list[Write], indexed: int) -> None:
        *earlier, last = _in_lots(writes)
        for lot in earlier:
            self._commit(lot, self._start)
            time.sleep(PAUSE_SECONDS)
        self._commit(last, indexed)

    @writing()
    def _commit(self, writes: list[Write], indexed: int) -> None:
        now, stamp = _PROGRESS.first(), uuid4()
        if (now and now.stamp) != self._stamp or _erased(self._sessions, self._seen):
            raise _Overtaken
        for write in writes:
            write.do()
        if now:
            change(now, indexed=indexed, stamp=stamp)
        else:
            SearchProgress.objects.create(indexed=indexed, stamp=stamp)
        self._stamp = stamp


def _erased(session_ids: Collection[UUID], after: int) -> set[UUID]:
    """Those that have had an erasure since that event."""
    return {each for few in batched(session_ids) for (each,) in _ERASURES.all(few, after)}


def _in_lots(writes: Iterable[Write]) -> list[list[Write]]:
    lots: list[list[Write]] = [[]]
    length = 0
    for write in writes:
        if lots[-1] and length + write.length > LENGTH_A_WRITE:
            lots.append([])
            length = 0
        lots[-1].append(write)
        length += write.length
    return lots


def _to_store(pairs: Collection[tuple[Document, StoredDocument]]) -> list[Write]:
    entries = (SearchEntry(**each.facets) for each, was in pairs if each.facets != was.facets)
    writes = [Write(len(few), partial(_replace, few)) for few in batched(entries, ROWS_A_WRITE)]
    for document, was in pairs:
        number = document.facets["number"]
        if document.texts != was.texts:
            length = sum(
                len(text or "") for each in (document, was) for text in each.texts.values()
            )
            writes.append(Write(length, partial(text_index.replace, {number: document.texts})))
        wanted = {part.digest: part for part in document.parts}
        # Of two that are alike, the second goes.
        for old in (each for each in was.parts if not wanted.pop(each.digest, None)):
            row = old.table._meta.base_manager.filter(pk=old.id)
            writes.append(Write(ROW_LENGTH + old.length, row.delete))
        for table, columns in PART_COLUMNS.items():
            own = (part.values for part in wanted.values() if part.table is table)
            writes += _to_insert(table, {"entry_number": number}, columns, own)
    return writes


def _to_insert(
    table: type[Model], shared: dict[str, Any], columns: tuple[str, ...], rows: Iterable[Any]
) -> Iterator[Write]:
    def do(few: list[Any]) -> None:
        new = (table(**shared, **dict(zip(columns, each, strict=True))) for each in few)
        table._meta.base_manager.bulk_create(new)

    for few in batched(rows, 1 if table is SearchPassage else ROWS_A_WRITE):
        length = sum(ROW_LENGTH + sum(len(str(value)) for value in each) for each in few)
        yield Write(length, partial(do, few))


def _to_list_datasets(bundles: Iterable[Bundle]) -> Iterator[Write]:
    """A listing's files go in by order, so their count says how far it got."""
    for key, listing in dataset_files.listings_of(bundles).items():
        rows = SearchDatasetFile.objects.filter(listing=key)
        if (count := rows.count()) == (wanted := listing.file_count):
            continue
        if count < wanted:
            rest = listing.files()[count:]
            yield from _to_insert(SearchDatasetFile, {"listing": key}, dataset_files.COLUMNS, rest)
        else:
            for ids in batched(rows.order_by("-id").values_list("id", flat=True), ROWS_A_WRITE):
                yield Write(len(ids) * ROW_LENGTH, rows.filter(id__in=ids).delete)


def _replace(entries: list[SearchEntry]) -> None:
    SearchEntry.objects.filter(request_id__in=[entry.request_id for entry in entries]).delete()
    insert(*entries)


def _to_list(
    session_id: UUID, turn: int, wanted: files.Difference, stored: files.Difference
) -> Iterator[Write]:
    """Something is stored already if the request was listed before its run ended."""
    own = SearchFile.objects.filter(session_id=session_id)
    for keys in batched(stored.gone - wanted.gone, ROWS_A_WRITE):
        rows = own.filter(key__in=keys, until=turn)
        yield Write(len(keys) * ROW_LENGTH, partial(rows.update, until=None))
    for keys in batched((key for key, _ in stored.new.items() - wanted.new.items()), ROWS_A_WRITE):
        yield Write(len(keys) * ROW_LENGTH, own.filter(key__in=keys, since=turn).delete)
    for keys in batched(wanted.gone - stored.gone, ROWS_A_WRITE):
        rows = own.filter(key__in=keys, until=None).exclude(since=turn)
        yield Write(len(keys) * ROW_LENGTH, partial(rows.update, until=turn))
    new = (
        SearchFile(session_id=session_id, key=key, since=turn, name=name, sha256=sha256, path=path)
        for key, (name, sha256, path) in wanted.new.items()
        if stored.new.get(key) != (name, sha256, path)
    )
    for few in batched(new, ROWS_A_WRITE):
        length = sum(ROW_LENGTH + len(each.name) for each in few)
        yield Write(length, partial(SearchFile.objects.bulk_create, few))
